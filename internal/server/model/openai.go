package model

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/openai/openai-go/v3/option"

	"github.com/paddock/paddock/internal/server/wire"
)

// openAIOptions are for a service, which unlike a Client looks for no credentials of its own.
func (a *attempt) openAIOptions() []option.RequestOption {
	options := []option.RequestOption{option.WithBaseURL(a.provider.baseURL + "/"), option.WithHTTPClient(a), option.WithMaxRetries(0)}
	if a.key.secret != "" {
		options = append(options, option.WithAPIKey(string(a.key.secret)))
	}
	return options
}

// shortName fits a tool's name into OpenAI's 64 characters.
func shortName(name string) string {
	if len(name) <= 64 {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s_%x", name[:55], sum[:4])
}

// content is a block as OpenAI's APIs take it: an image's URL, a file's data, or else a text.
type content struct{ text, image, file, name string }

func (a *attempt) contents(blocks []wire.Block) (all []content) {
	for _, block := range blocks {
		if text, is := AsText(block); is {
			all = append(all, content{text: text})
			continue
		}
		source := sourceOf(block)
		data := "data:" + source.MediaType + ";base64," + source.Data
		switch {
		case source.Type == "base64" && block.Type == "image":
			all = append(all, content{image: data})
		case source.Type == "base64":
			all = append(all, content{file: data, name: cmp.Or(block.Title, "document") + ".pdf"})
		case block.Type == "image" && a.provider.public:
			all = append(all, content{image: source.URL})
		default:
			// An endpoint of the operator's would fetch it from inside their network.
			all = append(all, content{text: fmt.Sprintf("[The %s at %s has not been fetched.]", block.Type, source.URL)})
		}
	}
	return all
}

// resultContents marks an error in words, since these APIs have no field for it.
func (a *attempt) resultContents(result Result) []content {
	all := a.contents(result.Content)
	if result.IsError {
		return append([]content{{text: "Error:"}}, all...)
	} else if all == nil {
		return []content{{text: nothing}}
	}
	return all
}

// tokenDetails is the part of a prompt that went through the cache.
type tokenDetails struct {
	Read  int64 `json:"cached_tokens"`
	Write int64 `json:"cache_write_tokens"`
}

func (e *exchange) count(prompt, output int64, cache tokenDetails) {
	if prompt > 0 || output > 0 {
		e.usage, e.counted = Usage{prompt - cache.Read - cache.Write, output, cache.Read, cache.Write}, output > 0
	}
}
