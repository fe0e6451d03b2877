package runner

import (
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// A reply comes in dozens of pieces a second, and every replica would get each. So only a preview's start
// goes to them unasked. One that has a reader for it asks for the text, and the pieces wait for that.
const (
	wantedTopic = "preview.wanted"
	// wantedWithin is how long they wait.
	wantedWithin = 10 * time.Second
)

// preview is that of one event, on the replica that makes it.
type preview struct {
	all *feeds
	ref store.Ref
	id  string

	mu sync.Mutex
	// offered is set while other replicas may ask for it, and wanted once one has.
	offered, wanted bool
	held            []news
	bytes           int
}

// previewStart tells of an event that is on its way, and will follow the stored one whose seq is after.
func (all *feeds) previewStart(ref store.Ref, kind, id string, after int64) *preview {
	p := &preview{all: all, ref: ref, id: id, offered: all.shared != nil && kind == wire.AgentMessage}
	if p.offered {
		all.offers.Store(id, p)
		time.AfterFunc(wantedWithin, func() {
			all.offers.Delete(id)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.offered, p.held = false, nil
		})
	}
	all.tell(ref, news{Seq: after, ID: id, Kind: kind})
	return p
}

// add goes on with a message's text.
func (p *preview) add(index int, text string) {
	n := news{ID: p.id, Index: index, Text: text}
	p.all.each(p.ref, func(f *Feed) { f.hear(n, false) })
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.bytes += len(text); {
	case p.wanted:
		p.all.tellOthers(p.ref, n)
	case p.offered && p.bytes <= mostPreviewBytes:
		p.held = append(p.held, n)
	default:
		p.offered, p.held = false, nil
	}
}

func (p *preview) want() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, n := range p.held {
		p.all.tellOthers(p.ref, n)
	}
	p.wanted, p.held = p.wanted || p.offered, nil
}
