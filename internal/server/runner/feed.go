package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// A feed holds at most this much of previews, and reads this much of the history at once.
	mostPreviewBytes = 256 << 10
	mostBatchBytes   = 256 << 10
	mostBatchEvents  = 200
)

// Frame is one of a stream. A preview has no ID.
type Frame struct {
	ID, Type string
	Data     json.RawMessage
}

// Feed follows a session. It takes events from the store, so a reader that lags costs no memory and misses none.
type Feed struct {
	r    *Runner
	ref  store.Ref
	key  string
	sent int64
	// closed is the seq of the last event so far that has ended the previews before it.
	closed int64
	wake   chan struct{}

	// The rest is guarded by the lock of the feeds.
	queue []notice
	bytes int
	// previews are the types of event that the reader wants them of.
	previews []string
	// open is the message whose preview it has whole so far, and openedAt that preview's after.
	open     string
	openedAt int64
	deleted  *Frame
	// unsure is set when it may have missed another replica's news.
	unsure bool
}

// notice is a preview, or else says that the history has grown to a seq.
type notice struct {
	preview *Frame
	seq     int64
	// after is set for a preview from another replica, which its own event may overtake. It is the seq at which that began.
	after int64
}

type feeds struct {
	// shared is nil for a server that is alone.
	shared *store.DB
	// offers has each *preview that other replicas may still ask for, under its ID.
	offers sync.Map

	mu                 sync.Mutex
	bySession          map[store.Ref][]*Feed
	byKey, byWorkspace map[string]int
}

// Follow starts a feed after an event, or from the start for "0", or from now for "". Close it.
func (r *Runner) Follow(ctx context.Context, ref store.Ref, keyID, after string, previews []string) (*Feed, error) {
	f := &Feed{r: r, ref: ref, key: keyID, wake: make(chan struct{}, 1)}
	// It listens before it looks, so that nothing falls between the two.
	if err := r.feeds.add(f); err != nil {
		return nil, err
	}
	var last int64
	err := r.DB.Read(ctx, ref.Workspace, func(tx *store.Tx) error {
		s, err := r.open(tx, ref.ID)
		if err != nil {
			return err
		}
		switch last = s.Events; after {
		case "":
			f.sent = last
		case "0":
		default:
			if f.sent, err = tx.EventSeq(ref.ID, after); err == nil && f.sent == 0 {
				return wire.Invalid("Last-Event-ID: this session has no event %.100q; send 0 to have them all", after)
			}
		}
		return err
	})
	if err != nil {
		f.Close()
		return nil, err
	}
	r.feeds.mu.Lock()
	defer r.feeds.mu.Unlock()
	f.push(notice{seq: last})
	f.previews, f.closed = previews, last
	return f, nil
}

func (all *feeds) add(f *Feed) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	if most := f.r.StreamsPerKey; all.byKey[f.key] >= most {
		return wire.TooMany(time.Second, "a key may have %d streams open; close one", most)
	}
	if most := f.r.StreamsPerWorkspace; all.byWorkspace[f.ref.Workspace] >= most {
		return wire.TooMany(time.Second, "a workspace may have %d streams open; close one", most)
	}
	all.bySession[f.ref] = append(all.bySession[f.ref], f)
	all.byKey[f.key]++
	all.byWorkspace[f.ref.Workspace]++
	return nil
}

// Close ends the feed.
func (f *Feed) Close() {
	all := &f.r.feeds
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byKey[f.key]--
	all.byWorkspace[f.ref.Workspace]--
	all.bySession[f.ref] = slices.DeleteFunc(all.bySession[f.ref], func(other *Feed) bool { return other == f })
	if len(all.bySession[f.ref]) == 0 {
		delete(all.bySession, f.ref)
	}
}

func (all *feeds) each(ref store.Ref, do func(*Feed)) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, f := range all.bySession[ref] {
		do(f)
	}
}

func (f *Feed) push(n notice) {
	if last := len(f.queue) - 1; n.preview == nil && last >= 0 && f.queue[last].preview == nil {
		f.queue[last].seq = max(f.queue[last].seq, n.seq)
	} else {
		f.queue = append(f.queue, n)
	}
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (all *feeds) announce(ref store.Ref, seq int64) { all.tell(ref, news{Seq: seq}) }

func (all *feeds) announceDeleted(ref store.Ref) {
	all.tell(ref, news{Deleted: true, ID: newEventID()})
}

func newFrame(kind string, value any) *Frame {
	data, _ := json.Marshal(value) // strings, numbers and the present time always encode
	return &Frame{Type: kind, Data: data}
}

type object = map[string]any

// hear needs the lock of the feeds. After a piece has been dropped the rest is too, so a preview never has a hole.
func (f *Feed) hear(n news, remote bool) {
	switch {
	case n.Deleted:
		e := wire.Event{ID: cmp.Or(n.ID, newEventID()), Type: wire.SessionDeleted, ProcessedAt: new(wire.Now())}
		f.deleted = newFrame(e.Type, e)
		f.deleted.ID = e.ID
		f.push(notice{})
	case n.ID == "":
		f.push(notice{seq: n.Seq})
	case slices.Contains(f.previews, n.Kind):
		var after int64
		if remote {
			after = n.Seq
			f.push(notice{seq: after})
		}
		if f.offer(newFrame("event_start", object{"type": "event_start", "event": object{"type": n.Kind, "id": n.ID}}), after) && n.Kind == wire.AgentMessage {
			f.open, f.openedAt = n.ID, after
		}
	case n.ID == f.open:
		delta := object{"type": "content_delta", "index": n.Index, "content": wire.Text(n.Text)}
		if !f.offer(newFrame("event_delta", object{"type": "event_delta", "event_id": n.ID, "delta": delta}), f.openedAt) {
			f.open = ""
		}
	}
}

func (f *Feed) offer(preview *Frame, after int64) bool {
	if f.bytes+len(preview.Data) > mostPreviewBytes {
		return false
	}
	f.bytes += len(preview.Data)
	f.push(notice{preview: preview, after: after})
	return true
}

// Wake yields when Next may have more.
func (f *Feed) Wake() <-chan struct{} { return f.wake }

// Next returns the frames that are due, or none, without waiting. The last come with io.EOF.
func (f *Feed) Next(ctx context.Context) ([]Frame, error) {
	if err := f.catchUp(ctx); err != nil {
		return nil, err
	}
	frames, upTo, err := f.take()
	if upTo == 0 {
		return frames, err
	}
	err = f.r.DB.Read(ctx, f.ref.Workspace, func(tx *store.Tx) error {
		q := store.Query{Parent: f.ref.ID, After: f.sent, OldestFirst: true, Limit: int(min(upTo-f.sent, mostBatchEvents))}
		events, _, err := tx.Events(store.EventQuery{Query: q, MostBytes: mostBatchBytes})
		for _, e := range events {
			frames, f.sent = append(frames, Frame{e.ID, e.Type, e.Body}), e.Seq
			if e.Type == wire.AgentMessage || e.Type == wire.RequestEnd {
				f.closed = max(f.closed, e.Seq)
			}
		}
		return err
	})
	return frames, err
}

// take returns the previews at the head of the queue, and the seq to read up to after them, or 0.
func (f *Feed) take() (frames []Frame, upTo int64, err error) {
	f.r.feeds.mu.Lock()
	defer f.r.feeds.mu.Unlock()
	if f.deleted != nil {
		return []Frame{*f.deleted}, 0, io.EOF
	}
	for ; len(f.queue) > 0; f.queue = f.queue[1:] {
		if head := f.queue[0]; head.preview != nil {
			if head.after == 0 || head.after >= f.closed {
				frames = append(frames, *head.preview)
			}
			f.bytes -= len(head.preview.Data)
		} else if head.seq > f.sent {
			return frames, head.seq, nil
		}
	}
	f.queue = nil
	return frames, 0, nil
}
