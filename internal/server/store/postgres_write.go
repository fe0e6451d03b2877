package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// mostInLane bounds how many writes share one commit. Each has a savepoint, and with more than 64 in one
// transaction, every other on the server gets slower.
const mostInLane = 60

// writers are connections for writes. Whoever holds one of free may use one.
type writers struct {
	pool *sql.DB
	free chan *writer
}

// writer has a row in the table commits, in which each of its transactions leaves its number. So one whose answer
// is lost can be looked up. pg_xact_status would not do: after a crash, its ID may have gone to another.
type writer struct {
	name   string
	number int64
}

func newWriters(config *pgx.ConnConfig, limit time.Duration, n int) *writers {
	w := &writers{newPool(config, limit, n), make(chan *writer, n)}
	for range n {
		w.free <- &writer{name: rand.Text()}
	}
	return w
}

// writeInLane queues a write behind its workspace's others, and waits for its end.
func (p *postgres) writeInLane(ctx context.Context, w *write) error {
	p.mu.Lock()
	if p.closed() {
		p.mu.Unlock()
		return ErrClosed
	}
	waiting, running := p.lanes[w.Workspace]
	p.lanes[w.Workspace] = append(waiting, w)
	if !running {
		p.db.writing.Go(func() { p.runLane(w.Workspace) })
	}
	p.mu.Unlock()
	select {
	case <-w.done:
	case <-ctx.Done():
		if p.withdraw(w) {
			return ctx.Err()
		}
		<-w.done
	}
	return w.err
}

func (p *postgres) closed() bool {
	select {
	case <-p.db.closing:
		return true
	default:
		return false
	}
}

// withdraw reports whether the write was still waiting.
func (p *postgres) withdraw(w *write) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.lanes[w.Workspace], w)
	if i >= 0 {
		p.lanes[w.Workspace] = slices.Delete(p.lanes[w.Workspace], i, i+1)
	}
	return i >= 0
}

// take returns a lane's next write, or nil.
func (p *postgres) take(workspace string) *write {
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting := p.lanes[workspace]
	if len(waiting) == 0 {
		return nil
	}
	w := waiting[0]
	waiting[0], p.lanes[workspace] = nil, waiting[1:]
	return w
}

// retire ends a lane if nothing waits in it.
func (p *postgres) retire(workspace string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	empty := len(p.lanes[workspace]) == 0
	if empty {
		delete(p.lanes, workspace)
	}
	return empty
}

func (p *postgres) runLane(workspace string) {
	key, next := p.key("workspace", workspace), func() *write { return p.take(workspace) }
	for !p.retire(workspace) {
		p.db.finish(p.commit(context.Background(), p.writers, key, next))
	}
}

func (p *postgres) writeAside(ctx context.Context, name string, w *write) error {
	waiting := w
	p.db.finish(p.commit(ctx, p.aside, p.key("aside", name), func() (next *write) {
		next, waiting = waiting, nil
		return next
	}))
	return w.err
}

// commit runs the writes that next gives it in one transaction, under a lock.
func (p *postgres) commit(ctx context.Context, from *writers, key int64, next func() *write) (batch []*write, err error) {
	// Those that wait would each take as long to fail in the same way.
	refuse := func(err error) ([]*write, error) {
		for w := next(); w != nil; w = next() {
			batch = append(batch, w)
		}
		return batch, err
	}
	var by *writer
	select {
	case by = <-from.free:
		defer func() { from.free <- by }()
	case <-ctx.Done():
		return refuse(ctx.Err())
	}
	if p.closed() {
		return refuse(ErrClosed)
	}
	t, err := lock(ctx, from.pool, key)
	if err != nil {
		return refuse(err)
	}
	defer t.tx.Rollback() //nolint:errcheck // the cause is what is returned
	if batch, err = runBatch(t, next); err != nil || !slices.ContainsFunc(batch, func(w *write) bool { return w.err == nil }) {
		return batch, err
	}
	// A transaction that has changed nothing is spared the wait for the disk.
	by.number++
	if err := t.put(`INSERT INTO commits SELECT $1, $2, now() WHERE pg_current_xact_id_if_assigned() IS NOT NULL
		ON CONFLICT (writer) DO UPDATE SET number = excluded.number, made_at = excluded.made_at`, by.name, by.number); err != nil {
		return batch, err
	}
	err = t.tx.Commit()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); err == nil || ok && refusal.SeverityUnlocalized == "ERROR" {
		return batch, err
	}
	return batch, p.findOut(ctx, from.pool, key, by, err)
}

// lock begins a transaction, and returns once it holds the lock.
func lock(ctx context.Context, pool *sql.DB, key int64) (*Tx, error) {
	tx, err := pool.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	t := &Tx{ctx: ctx, tx: tx}
	if err = t.put("SELECT pg_advisory_xact_lock($1)", key); err == nil {
		_, err = t.exec("SAVEPOINT one")
	}
	if err != nil {
		_ = tx.Rollback() // the cause is what is returned
		return nil, err
	}
	return t, nil
}

// runBatch returns an error only if the whole batch is lost. The savepoint is always set before a write begins, not with
// its first statement: if that could not be sent, a rollback would go to the savepoint of the write before.
func runBatch(t *Tx, next func() *write) (batch []*write, err error) {
	for w := next(); w != nil; {
		batch = append(batch, w)
		w.call(t.tx)
		var following *write
		if len(batch) == 1 {
			// One that is alone has none to spare its failure, so its last statements can go with the commit.
			if following = next(); following == nil {
				return batch, nil
			}
		}
		if w.err == nil {
			_ = t.put("RELEASE SAVEPOINT one") // the next statement fails too
			if _, err := t.exec("SAVEPOINT one"); err != nil {
				w.err = fmt.Errorf("cannot write to the database: %w", err)
			}
		}
		if w.err != nil {
			if _, err = t.exec("ROLLBACK TO SAVEPOINT one"); err != nil {
				if following != nil {
					batch = append(batch, following)
				}
				return batch, err
			}
		}
		if w = following; w == nil && len(batch) < mostInLane {
			w = next()
		}
	}
	return batch, nil
}

// findOut returns nil if the writer's last transaction was committed, although it has ended with the error lost.
func (p *postgres) findOut(ctx context.Context, pool *sql.DB, key int64, by *writer, lost error) error {
	ctx, cancel := context.WithTimeout(ctx, p.doubt)
	defer cancel()
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		// With the lock, that transaction is over, one way or the other.
		t, err := lock(ctx, pool, key)
		if err == nil {
			var committed bool
			err = t.row("SELECT EXISTS (SELECT 1 FROM commits WHERE writer = $1 AND number = $2)", by.name, by.number).Scan(&committed)
			_ = t.tx.Rollback() // nothing was written
			if committed {
				return nil
			} else if err == nil {
				return lost
			}
		}
		select {
		case <-time.After(pause):
			continue
		case <-ctx.Done():
		case <-p.db.closing:
		}
		by.name = rand.Text() // that transaction may yet reach the row
		p.signals.lose()
		return fmt.Errorf("%w: %w", ErrInDoubt, lost)
	}
}
