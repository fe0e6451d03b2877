package runner

import (
	"context"
	"encoding/json"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const feedTopic = "feed"

// news is what a session's feeds are told, on every replica. Its JSON crosses between releases.
type news struct {
	// Seq is how far the history has come. The later pieces of a preview have none.
	Seq     int64 `json:"seq,omitempty"`
	Deleted bool  `json:"deleted,omitempty"`
	// ID is the event that is previewed, or that tells of the deletion. A preview's start has its Kind, and each later piece a Text.
	ID    string `json:"id,omitempty"`
	Kind  string `json:"kind,omitempty"`
	Index int    `json:"index,omitempty"`
	Text  string `json:"text,omitempty"`
}

// share has the feeds tell other replicas' feeds, and hear from them.
func (all *feeds) share(db *store.DB) {
	all.shared = db
	db.OnSignal(feedTopic, func(s store.Signal) {
		ref := store.Ref{Workspace: s.Workspace, ID: s.ID}
		if s.Local || !all.follow(ref) {
			return
		}
		var n news
		if json.Unmarshal(s.Data, &n) != nil {
			return
		}
		wanted := false
		all.each(ref, func(f *Feed) {
			f.hear(n, true)
			wanted = wanted || n.Kind != "" && f.open == n.ID
		})
		if wanted {
			db.Tell(wantedTopic, ref.Workspace, n.ID, nil)
		}
	})
	db.OnSignal(wantedTopic, func(s store.Signal) {
		if offer, ok := all.offers.Load(s.ID); ok {
			offer.(*preview).want()
		}
	})
	db.OnResync(all.resync)
}

func (all *feeds) follow(ref store.Ref) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.bySession[ref] != nil
}

func (all *feeds) tell(ref store.Ref, n news) {
	all.each(ref, func(f *Feed) { f.hear(n, false) })
	all.tellOthers(ref, n)
}

func (all *feeds) tellOthers(ref store.Ref, n news) {
	if all.shared != nil {
		data, _ := json.Marshal(n) // strings and numbers always encode
		all.shared.Tell(feedTopic, ref.Workspace, ref.ID, data)
	}
}

// resync follows a loss of signals. A preview may have lost a piece, so it gets no more.
func (all *feeds) resync() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, feeds := range all.bySession {
		for _, f := range feeds {
			f.open, f.unsure = "", true
			f.push(notice{})
		}
	}
}

// catchUp asks the store for what signals may have failed to tell.
func (f *Feed) catchUp(ctx context.Context) error {
	all := &f.r.feeds
	if all.shared == nil {
		return nil
	}
	all.mu.Lock()
	unsure := f.unsure
	f.unsure = false
	all.mu.Unlock()
	if !unsure {
		return nil
	}
	var n news
	err := f.r.DB.Read(ctx, f.ref.Workspace, func(tx *store.Tx) error {
		s, err := f.r.open(tx, f.ref.ID)
		if n.Deleted = wire.IsNotFound(err); n.Deleted {
			return nil
		} else if err == nil {
			n.Seq = s.Events
		}
		return err
	})
	all.mu.Lock()
	defer all.mu.Unlock()
	f.hear(n, true)
	return err
}
