// Package errand has the replica that holds a session do what needs its sandbox or its connections.
//
// Replicas never dial each other. An errand is a row that names its replica, and signals only make it quick. An order is
// stored with the change that calls for it, and has no answer. A question has an answer of any length. Either is waited
// for until it is done, or until its replica has lost its lease, and with that its sandboxes.
//
// A server that is alone has a nil *Board, which posts nothing and waits for nothing.
package errand

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/store"
)

const (
	// postedTopic says that the errands of the replica with the signal's ID have changed.
	postedTopic = "errand.posted"
	// movedTopic says that the errand with the signal's ID has moved on.
	movedTopic = "errand.moved"
)

// Board is a replica's way to the others. Its methods may be called concurrently.
type Board struct {
	db      *store.DB
	replica *cluster.Replica
	log     *slog.Logger
	// handlers do not change after Start.
	handlers map[string]Handler
	posted   chan struct{}

	open    context.Context
	close   context.CancelFunc
	working sync.WaitGroup

	mu sync.Mutex
	// watchers has the ID of the errand that each waits for.
	watchers map[chan struct{}]string
}

// New returns a board that has yet to Start, or nil without a replica.
func New(db *store.DB, replica *cluster.Replica, log *slog.Logger) *Board {
	if replica == nil {
		return nil
	}
	b := &Board{db: db, replica: replica, log: log, handlers: map[string]Handler{}, posted: make(chan struct{}, 1), watchers: map[chan struct{}]string{}}
	b.open, b.close = context.WithCancel(context.Background())
	db.OnSignal(postedTopic, func(s store.Signal) {
		if s.ID == replica.ID() {
			ring(b.posted)
		}
	})
	db.OnSignal(movedTopic, func(s store.Signal) { b.wake(s.ID) })
	return b
}

// Start begins to do this replica's errands.
func (b *Board) Start() {
	if b != nil {
		b.working.Go(b.serve)
		b.working.Go(b.sweep)
	}
}

// Close ends those that are under way, and waits for that.
func (b *Board) Close() {
	if b != nil {
		b.close()
		b.working.Wait()
	}
}

// Elsewhere returns the session's holder, or "" if that is this replica or there is none.
func (b *Board) Elsewhere(tx *store.Tx, session string) (string, error) {
	if b == nil {
		return "", nil
	}
	holder, err := b.replica.Holder(tx, session)
	if holder == b.replica.ID() {
		return "", err
	}
	return holder, err
}

func (b *Board) post(tx *store.Tx, e store.Errand) error {
	tx.Signal(postedTopic, e.Replica, nil)
	return tx.AddErrand(e)
}

func ring(bell chan struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}

func (b *Board) wake(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for bell, watched := range b.watchers {
		if watched == id {
			ring(bell)
		}
	}
}

// watch reads an errand, for one who has had some parts of its answer, until enough is true of it. That gets nil once it is deleted.
func (b *Board) watch(ctx context.Context, workspace, id string, had int64, enough func(*store.Answering) bool) (a *store.Answering, err error) {
	bell := make(chan struct{}, 1)
	b.mu.Lock()
	b.watchers[bell] = id
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.watchers, bell)
	}()
	for {
		err := b.db.Read(ctx, workspace, func(tx *store.Tx) (err error) {
			a, err = tx.Answering(id, had)
			return err
		})
		// While this replica keeps its lease, the database is not gone for good.
		if err == nil && enough(a) || err != nil && b.replica.ID() == "" {
			return a, err
		}
		select {
		case <-bell:
		case <-time.After(b.replica.Beat()):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// persist tries a write that may be repeated, for as long as ctx and the lease of the replica with that ID last.
func (b *Board) persist(ctx context.Context, replica, workspace string, write func(*store.Tx) error) error {
	for {
		err := b.db.Write(ctx, workspace, write)
		if err == nil || b.replica.ID() != replica || !cluster.Pause(ctx, b.replica.Beat()) {
			return err
		}
	}
}
