package runner

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/wire"
)

func TestAFeedThatIsNotReadStaysSmall(t *testing.T) {
	r := New(Parts{Config: config.Default()})
	f := &Feed{r: r, previews: []string{wire.AgentMessage}, wake: make(chan struct{}, 1)}
	if err := r.feeds.add(f); err != nil {
		t.Fatal(err)
	}
	p := r.feeds.previewStart(f.ref, wire.AgentMessage, "id", 0)
	for seq := range int64(100_000) {
		p.add(0, strings.Repeat("x", 1000))
		r.feeds.announce(f.ref, seq)
	}
	held := len(f.queue)
	p.add(0, "x")
	if held < 100 || held > 1000 || len(f.queue) != held || f.queue[held-1].seq != 99_999 {
		t.Errorf("it holds %d notices, and then %d", held, len(f.queue))
	}
}
