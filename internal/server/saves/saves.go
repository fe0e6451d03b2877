// Package saves keeps a session's directory in the storage, so that any replica can go on with it.
//
// A save is a stream of package tree: the whole directory, or what has changed since the last. The session's record lists
// them, and names the one working copy, which is on the replica that last ran the session. The record is marked before that copy
// changes, and cleared by a save. So a replica that finds the mark, and has another copy or none, knows that changes are lost.
package saves

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// record is a stored format.
type record struct {
	Session string `json:"session_id"`
	// Chain starts with a whole save.
	Chain []save `json:"chain,omitempty"`
	// SavedAt is when the chain was last known to have everything.
	SavedAt time.Time `json:"saved_at,omitzero"`
	// Copy is the working copy's ID, and Unsaved is set while that may have more than the chain.
	Copy    string `json:"copy,omitempty"`
	Unsaved bool   `json:"unsaved,omitempty"`
	// Lost is set from a loss until the session is told, and Rewound with it if Rewind was the cause.
	Lost    bool `json:"lost,omitempty"`
	Rewound bool `json:"rewound,omitempty"`
	// Damaged is the key of the save on which the last CheckOut has failed.
	Damaged string `json:"damaged,omitempty"`
}

type save struct {
	objects.Item
	At    time.Time `json:"at"`
	Parts int       `json:"parts"`
	// Bytes is its size in the storage, and Plain that of its stream.
	Bytes int64 `json:"bytes"`
	Plain int64 `json:"plain_bytes"`
}

var records = store.Kind[record]{Name: "saved_session", Index: func(r *record) store.Index {
	return store.Index{ID: r.Session, Parent: r.Session, Created: wire.Now()}
}}

// recordOf returns an empty one if there is none.
func recordOf(tx *store.Tx, session string) (*record, error) {
	r, err := records.Find(tx, session)
	if r == nil {
		r = &record{Session: session}
	}
	return r, err
}

// latest is the key of the last save, or "".
func (r *record) latest() string {
	if len(r.Chain) == 0 {
		return ""
	}
	return r.Chain[len(r.Chain)-1].Key
}

// Config is what a Keeper works with.
type Config struct {
	// Dir has the copies, as WORKSPACE/SESSION, and nothing else.
	Dir     string
	DB      *store.DB
	Objects *objects.Ledger
	Log     *slog.Logger
	// Skip names what is not saved of a session's directory.
	Skip func(path string) bool
	// MostBytes bounds a session's files, and CacheBytes the copies that are not needed.
	MostBytes, CacheBytes int64
}

// Keeper has a replica's copies. Its methods may be called concurrently.
type Keeper struct {
	config Config
	// boot tells this run of the machine from others, since nothing in a copy is synced to the disk.
	boot string

	mu     sync.Mutex
	copies map[store.Ref]*local
}

// Fence is the check that a write is the holder's.
type Fence interface {
	Check(*store.Tx) error
}

// read returns a 404 if the session is gone.
func (k *Keeper) read(ctx context.Context, ref store.Ref) (r *record, err error) {
	err = k.config.DB.Read(ctx, ref.Workspace, func(tx *store.Tx) (err error) {
		if _, err = tx.Session(ref.ID); err == nil {
			r, err = recordOf(tx, ref.ID)
		}
		return err
	})
	return r, err
}

// amend changes the record of a session that exists, as its holder.
func (k *Keeper) amend(ctx context.Context, ref store.Ref, fence Fence, change func(*store.Tx, *record) error) error {
	return k.config.DB.Write(ctx, ref.Workspace, func(tx *store.Tx) error {
		if err := fence.Check(tx); err != nil {
			return err
		} else if _, err := tx.Session(ref.ID); err != nil {
			return err
		}
		r, err := recordOf(tx, ref.ID)
		if err != nil {
			return err
		} else if err := change(tx, r); err != nil {
			return err
		}
		return records.Put(tx, r)
	})
}

// adopt makes this replica's copy the working one, and reports whether that has changed the record. It needs the lock.
func (k *Keeper) adopt(ref store.Ref, r *record) (c *local, changed bool) {
	c = k.entry(ref)
	if c.used = time.Now(); c.id != "" && r.Copy == c.id {
		return c, false
	}
	// A new ID, so that a copy whose changes have been given up never counts again.
	c.id, c.tried = wire.NewID("copy"), c.marks
	k.claim(c)
	r.Copy, r.Lost, r.Unsaved = c.id, r.Lost || r.Unsaved, false
	return c, true
}

// Loss says that a session's files are as they were at SavedAt, or if that is zero, at its start.
type Loss struct {
	SavedAt time.Time
	// Rewound says that the operator has given up a damaged save.
	Rewound bool
}

// Arrive belongs in a holder's first transaction of a turn, after the fence. It returns a loss once, or else nil.
func (k *Keeper) Arrive(tx *store.Tx, session string) (*Loss, error) {
	r, err := recordOf(tx, session)
	if err != nil || !r.Unsaved && !r.Lost {
		return nil, err
	}
	k.mu.Lock()
	if c, _ := k.adopt(store.Ref{Workspace: tx.Workspace, ID: session}, r); r.Unsaved {
		c.marks++
	}
	k.mu.Unlock()
	if !r.Lost {
		return nil, nil
	}
	loss := &Loss{r.SavedAt, r.Rewound}
	r.Lost, r.Rewound = false, false
	return loss, records.Put(tx, r)
}

// Mark belongs in a holder's transaction that comes before the session's files may change, after the fence.
func (k *Keeper) Mark(tx *store.Tx, session string) error {
	r, err := recordOf(tx, session)
	if err != nil {
		return err
	}
	k.mu.Lock()
	c, changed := k.adopt(store.Ref{Workspace: tx.Workspace, ID: session}, r)
	c.marks++
	k.mu.Unlock()
	if r.Unsaved && !changed {
		return nil
	}
	r.Unsaved = true
	return records.Put(tx, r)
}

// Due reports whether a session has been marked since Save was last tried.
func (k *Keeper) Due(ref store.Ref) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	c := k.copies[ref]
	return c != nil && c.marks != c.tried
}

const deletedTopic = "saves deleted"

// Forget belongs in the transaction that deletes a session. Its saves go, and its copies on every replica.
func (k *Keeper) Forget(tx *store.Tx, session string) error {
	r, err := recordOf(tx, session)
	if err != nil {
		return err
	}
	tx.Signal(deletedTopic, session, nil)
	return errors.Join(k.discard(tx, r), records.DeleteAll(tx, session))
}

func (k *Keeper) discard(tx *store.Tx, r *record) error {
	for _, old := range r.Chain {
		if err := k.config.Objects.Discard(tx, old.Item); err != nil {
			return err
		}
	}
	r.Chain = nil
	return nil
}
