// Package activity keeps the network side of sessions: what each has reached, which secrets it has
// used, and the questions that it has put to a person.
package activity

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// mostEntries is for each result, so that a flood of denials cannot hide what is reached after it.
	mostEntries = 500
	mostText    = 512
	// flushDelay is how long counts gather in memory, and so what a crash loses.
	flushDelay = time.Second

	hostKind, secretKind = "host", "secret"
)

// entry is a host's or a secret's. key has what makes two alike.
type entry struct {
	key
	reason, remedy string
	wire.Tally
}

type key struct {
	group
	name, source, target, decidedBy, rule string
}

type group struct{ kind, result string }

// rest is the entry that takes what does not fit. A sandbox chooses its targets, and not its secrets' names.
func (e entry) rest() entry {
	rest := entry{key: key{group: e.group}, Tally: e.Tally}
	if e.kind == secretKind {
		rest.name, rest.source = e.name, e.source
	}
	return rest
}

func (e entry) row() store.Tally {
	var shown any = wire.SecretUse{Name: e.name, Source: e.source, Target: e.target, Result: e.result, Reason: e.reason}
	if e.kind == hostKind {
		shown = wire.HostUse{Target: e.target, Result: e.result, Source: e.source, DecidedBy: e.decidedBy, Rule: e.rule, Reason: e.reason, Remedy: e.remedy}
	}
	body, _ := json.Marshal(shown) // it has no field that can fail
	sum := sha256.Sum256([]byte(strings.Join([]string{e.result, e.name, e.source, e.target, e.decidedBy, e.rule}, "\x00")))
	return store.Tally{Kind: e.kind, Digest: hex.EncodeToString(sum[:16]), Result: e.result, Body: body, Tally: e.Tally}
}

// batch is what a session has done since its last flush.
type batch struct {
	entries []*entry
	byKey   map[key]*entry
	sizes   map[group]int
}

func (b *batch) add(e entry) {
	if b.byKey[e.key] == nil && b.sizes[e.group] >= mostEntries {
		e = e.rest()
	}
	if held := b.byKey[e.key]; held != nil {
		held.Count += e.Count
		held.LastAt, held.reason, held.remedy = e.LastAt, e.reason, e.remedy
		return
	}
	b.entries, b.byKey[e.key] = append(b.entries, &e), &e
	b.sizes[e.group]++
}

// Recorder counts in memory, and adds that to the store, so that no connection waits for the disk.
// Its methods may be called concurrently.
type Recorder struct {
	db  *store.DB
	log *slog.Logger
	// flushing is held from taking a batch until it is stored.
	flushing sync.Mutex

	mu      sync.Mutex
	pending map[store.Ref]*batch
	// due is set while a flush is to come.
	due    *time.Timer
	closed bool
}

// NewRecorder returns one that the caller closes.
func NewRecorder(db *store.DB, log *slog.Logger) *Recorder {
	return &Recorder{db: db, log: log, pending: map[store.Ref]*batch{}}
}

// Host counts one connection, or one request that was refused.
func (r *Recorder) Host(session store.Ref, use wire.HostUse) {
	r.add(session, entry{
		key:    key{group: group{hostKind, use.Result}, source: use.Source, target: short(use.Target), decidedBy: use.DecidedBy, rule: short(use.Rule)},
		reason: short(use.Reason), remedy: short(use.Remedy), Tally: justNow(),
	})
}

// Secret counts one request that asked for a secret.
func (r *Recorder) Secret(session store.Ref, use wire.SecretUse) {
	r.add(session, entry{
		key:    key{group: group{secretKind, use.Result}, name: short(use.Name), source: use.Source, target: short(use.Target)},
		reason: short(use.Reason), Tally: justNow(),
	})
}

func justNow() wire.Tally {
	now := wire.Now()
	return wire.Tally{Count: 1, FirstAt: now, LastAt: now}
}

func short(text string) string {
	if len(text) <= mostText {
		return text
	}
	return strings.ToValidUTF8(text[:mostText], "") + "…"
}

func (r *Recorder) add(session store.Ref, e entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batchOf(session).add(e)
}

// batchOf needs mu.
func (r *Recorder) batchOf(session store.Ref) *batch {
	if r.pending[session] == nil {
		r.pending[session] = &batch{byKey: map[key]*entry{}, sizes: map[group]int{}}
	}
	if r.due == nil && !r.closed {
		r.due = time.AfterFunc(flushDelay, r.flushAll)
	}
	return r.pending[session]
}

func (r *Recorder) flushAll() {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	r.mu.Lock()
	taken := r.pending
	r.pending, r.due = map[store.Ref]*batch{}, nil
	r.mu.Unlock()
	var all sync.WaitGroup // so that they share a commit
	for session, b := range taken {
		all.Go(func() { r.save(session, b) })
	}
	all.Wait()
}

// flush stores all that a session has done so far.
func (r *Recorder) flush(session store.Ref) {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	r.mu.Lock()
	b := r.pending[session]
	delete(r.pending, session)
	r.mu.Unlock()
	if b != nil {
		r.save(session, b)
	}
}

// save keeps a batch for the next flush if the store fails.
func (r *Recorder) save(session store.Ref, b *batch) {
	err := r.db.Write(context.Background(), session.Workspace, func(tx *store.Tx) error {
		if _, err := tx.Session(session.ID); err != nil {
			return err
		}
		return b.store(tx, session.ID)
	})
	if _, deleted := errors.AsType[*wire.Error](err); deleted || err == nil {
		return
	}
	r.log.Warn("a session's connections are not stored yet", "workspace", session.Workspace, "session", session.ID, "error", err)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, later := range r.batchOf(session).entries {
		b.add(*later)
	}
	r.pending[session] = b
}

func (b *batch) store(tx *store.Tx, session string) error {
	sizes := map[group]int{}
	for _, e := range b.entries {
		row := e.row()
		raised, err := tx.RaiseTally(session, row)
		if _, known := sizes[e.group]; err == nil && !raised && !known {
			sizes[e.group], err = tx.CountTallies(session, e.kind, e.result)
		}
		if err == nil && !raised && sizes[e.group] >= mostEntries {
			row = e.rest().row()
			raised, err = tx.RaiseTally(session, row)
		}
		if err == nil && !raised {
			sizes[e.group]++
			err = tx.AddTally(session, row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Close stores what is left.
func (r *Recorder) Close() {
	r.mu.Lock()
	if r.closed = true; r.due != nil {
		r.due.Stop()
	}
	r.mu.Unlock()
	r.flushAll()
}

// Hosts returns a page of the session q.Parent's, and the After of the next one, or 0.
func (r *Recorder) Hosts(ctx context.Context, workspace string, q store.Query) ([]wire.HostUse, int64, error) {
	return list(ctx, r, workspace, hostKind, q, func(use *wire.HostUse) *wire.Tally { return &use.Tally })
}

// Secrets is like Hosts.
func (r *Recorder) Secrets(ctx context.Context, workspace string, q store.Query) ([]wire.SecretUse, int64, error) {
	return list(ctx, r, workspace, secretKind, q, func(use *wire.SecretUse) *wire.Tally { return &use.Tally })
}

func list[T any](ctx context.Context, r *Recorder, workspace, kind string, q store.Query, tally func(*T) *wire.Tally) (uses []T, next int64, err error) {
	r.flush(store.Ref{Workspace: workspace, ID: q.Parent})
	var rows []store.Tally
	err = r.db.Read(ctx, workspace, func(tx *store.Tx) (err error) {
		if _, err = tx.Session(q.Parent); err == nil {
			rows, next, err = tx.Tallies(kind, q)
		}
		return err
	})
	uses = make([]T, len(rows))
	for i := 0; err == nil && i < len(rows); i++ {
		err = json.Unmarshal(rows[i].Body, &uses[i])
		*tally(&uses[i]) = rows[i].Tally
	}
	return uses, next, err
}
