package objects

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"strconv"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// abandonedAfter is how long an upload may take. It only has to be generous: a later one fails, and nothing is lost.
const abandonedAfter = 6 * time.Hour

// Item is one object, or a series of them. Its JSON is a stored format.
type Item struct {
	// Key ends with an ID that is never used again.
	Key string `json:"key"`
	// Series means that the objects are its Parts, which are put in order from 0.
	Series bool `json:"series,omitempty"`
}

// Part returns the key of one object of a series.
func (i Item) Part(n int) string { return i.Key + "." + strconv.Itoa(n) }

func (i Item) id() string { return path.Base(i.Key) }

func indexOf(i *Item) store.Index { return store.Index{ID: i.id(), Created: wire.Now()} }

var (
	arriving  = store.Kind[Item]{Name: "arriving_object", Index: indexOf}
	discarded = store.Kind[Item]{Name: "discarded_object", Index: indexOf}
)

// Ledger leaves no object behind, and deletes none that is in use, however many replicas run or die.
//
// The database knows of an item before its first byte is sent. One transaction then either keeps it or discards it, and
// only what has been discarded is deleted. So nothing depends on a clock or a listing, and what is not ours is never touched.
type Ledger struct {
	Store
	db  *store.DB
	log *slog.Logger

	mu sync.Mutex
	// due are the workspaces in which this replica has discarded something.
	due  map[string]bool
	wake chan struct{}
}

// NewLedger returns one that deletes nothing before Run or Collect.
func NewLedger(s Store, db *store.DB, log *slog.Logger) *Ledger {
	return &Ledger{Store: s, db: db, log: log, due: map[string]bool{}, wake: make(chan struct{}, 1)}
}

// Announce comes before an item is put. Keep or Abandon follows.
func (l *Ledger) Announce(tx *store.Tx, item Item) error { return arriving.Put(tx, &item) }

// Keep belongs in the transaction that starts to use an item, which must return its error.
func (l *Ledger) Keep(tx *store.Tx, item Item) error {
	if found, err := arriving.Find(tx, item.id()); err != nil {
		return err
	} else if found == nil {
		// A collector may have come before the last bytes did, which Abandon then sees to.
		return errTooLate
	}
	return arriving.Delete(tx, item.id())
}

var errTooLate = wire.Unavailable("the upload to the storage has taken too long; try again")

// Abandon discards an item, unless a transaction has kept it. cause is why it is not known to have been kept, if that is known.
func (l *Ledger) Abandon(workspace string, item Item, cause error) {
	// If this fails, it is collected when it is old.
	_ = l.db.Write(context.Background(), workspace, func(tx *store.Tx) error {
		switch found, err := arriving.Find(tx, item.id()); {
		case err != nil:
			return err
		case found != nil:
			return errors.Join(arriving.Delete(tx, item.id()), l.Discard(tx, item))
		case errors.Is(cause, errTooLate):
			return l.Discard(tx, item)
		}
		return nil
	})
}

// Discard belongs in the transaction that ends the use of an item.
func (l *Ledger) Discard(tx *store.Tx, item Item) error {
	tx.AfterCommit(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.due[tx.Workspace] = true
		select {
		case l.wake <- struct{}{}:
		default:
		}
	})
	return DiscardLater(tx, item)
}

// DiscardLater is Discard for a command that has no storage. The next Collect of any replica deletes the item.
func DiscardLater(tx *store.Tx, item Item) error { return discarded.Put(tx, &item) }

// Run deletes what is discarded here at once, and each minute what any replica has left, until ctx ends.
func (l *Ledger) Run(ctx context.Context) {
	round := time.NewTimer(0)
	defer round.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-round.C:
			err = l.Collect(ctx, time.Now())
			round.Reset(time.Minute)
		case <-l.wake:
			l.mu.Lock()
			due := l.due
			l.due = map[string]bool{}
			l.mu.Unlock()
			for workspace := range due {
				err = errors.Join(err, l.deleteDiscarded(ctx, workspace))
			}
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrClosed) {
			l.log.Error("what is no longer needed cannot be deleted from the storage yet", "error", err)
		}
	}
}

// Collect deletes what has been discarded in any workspace, and the uploads that count as abandoned by then.
func (l *Ledger) Collect(ctx context.Context, then time.Time) error {
	workspaces, err := l.db.Workspaces(ctx)
	for _, workspace := range workspaces {
		var old []*Item
		err = errors.Join(err, l.db.Read(ctx, workspace, func(tx *store.Tx) (err error) {
			old, _, err = arriving.List(tx, store.Query{Until: then.Add(-abandonedAfter), Limit: 1000})
			return err
		}))
		for _, item := range old {
			l.Abandon(workspace, *item, nil)
		}
		err = errors.Join(err, l.deleteDiscarded(ctx, workspace))
	}
	return err
}

// deleteDiscarded may run on several replicas at once. It goes on past a few items that cannot be deleted.
func (l *Ledger) deleteDiscarded(ctx context.Context, workspace string) error {
	const mostFailures = 5
	var failures []error
	for q := (store.Query{Limit: 100}); ; {
		var items, gone []*Item
		err := l.db.Read(ctx, workspace, func(tx *store.Tx) (err error) {
			items, q.After, err = discarded.List(tx, q)
			return err
		})
		for i := 0; i < len(items) && len(failures) < mostFailures; i++ {
			if err := l.delete(ctx, *items[i]); err != nil {
				failures = append(failures, err)
			} else {
				gone = append(gone, items[i])
			}
		}
		if len(gone) > 0 {
			err = l.db.Write(ctx, workspace, func(tx *store.Tx) error { return strikeOut(tx, gone) })
		}
		if err != nil || q.After == 0 || len(failures) == mostFailures {
			return errors.Join(append(failures, err)...)
		}
	}
}

func strikeOut(tx *store.Tx, items []*Item) error {
	for _, item := range items {
		err := discarded.Delete(tx, item.id())
		if _, already := errors.AsType[*wire.Error](err); err != nil && !already {
			return err
		}
	}
	return nil
}

// delete takes a series from its end, so that what a failure leaves can be found again.
func (l *Ledger) delete(ctx context.Context, item Item) error {
	if !item.Series {
		return l.Delete(ctx, item.Key)
	}
	n := 0
	for ; ; n++ {
		if found, err := l.Has(ctx, item.Part(n)); err != nil {
			return err
		} else if !found {
			break
		}
	}
	for ; n >= 0; n-- {
		if err := l.Delete(ctx, item.Part(n)); err != nil {
			return err
		}
	}
	return nil
}
