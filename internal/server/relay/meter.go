package relay

import (
	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/server/model"
)

// meter follows an answer.
type meter struct {
	model.Usage
	// counted is set once the provider has given the final usage. Until then, written has the bytes of the output.
	counted bool
	written int
	// whole says that the reply is, and over that nothing more is to come.
	whole, over bool
	// reported is an error that the provider has put into the answer.
	reported []byte
}

func (m *meter) wrote(pieces ...gjson.Result) {
	for _, piece := range pieces {
		m.written += len(piece.String())
	}
}

func (m *meter) fail(report gjson.Result) {
	m.reported, m.over = append([]byte{}, report.Raw...), true
}

// count takes OpenAI's figures, whose prompt includes what was cached.
func (m *meter) count(prompt, output, cache gjson.Result) {
	if prompt.Int() > 0 || output.Int() > 0 {
		read, write := cache.Get("cached_tokens").Int(), cache.Get("cache_write_tokens").Int()
		m.Usage = model.Usage{Input: max(prompt.Int()-read-write, 0), Output: output.Int(), CacheRead: read, CacheWrite: write}
		m.counted = m.Output > 0
	}
}

// used estimates what has not been counted, so that hanging up makes no request free.
func (m *meter) used(prompt int64) model.Usage {
	usage := m.Usage
	if usage.Total() == usage.Output {
		usage.Input = prompt
	}
	if !m.counted {
		usage.Output = max(usage.Output, model.EstimateTokens(m.written, 0))
	}
	return usage
}
