// Package store keeps the server's state. Its queries are SQL that PostgreSQL takes too; only
// sqlite.go and the migrations know the engine.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
)

// mostInBatch bounds how many writes share one commit.
const mostInBatch = 256

// ErrClosed is returned by a write that comes after Close.
var ErrClosed = errors.New("the store is closed")

// DB is an open database.
type DB struct {
	reader, writer *sql.DB
	writes         chan *write
	closing        chan struct{}
	close          sync.Once
	writing        sync.WaitGroup
}

// Tx is a transaction that sees one workspace. Every query that is run on it names that workspace.
type Tx struct {
	Workspace string
	ctx       context.Context
	tx        *sql.Tx
	after     []func()
}

// AfterCommit has f run once the write is on disk, before Write returns. Such functions run one at
// a time, in the order of the commits, so they must be quick and must not write.
func (t *Tx) AfterCommit(f func()) { t.after = append(t.after, f) }

func (t *Tx) exec(query string, args ...any) (changed int64, err error) {
	result, err := t.tx.ExecContext(t.ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (t *Tx) row(query string, args ...any) *sql.Row {
	return t.tx.QueryRowContext(t.ctx, query, args...)
}

// each calls scan for every row.
func (t *Tx) each(scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := t.tx.QueryContext(t.ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Read runs f on one consistent view of a workspace. f must not start another transaction.
func (db *DB) Read(ctx context.Context, workspace string, f func(*Tx) error) error {
	// Cancelling a query costs a goroutine for each, and these are short.
	ctx = context.WithoutCancel(ctx)
	tx, err := db.reader.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // nothing was written
	return f(&Tx{Workspace: workspace, ctx: ctx, tx: tx})
}

type write struct {
	Tx
	f    func(*Tx) error
	err  error
	done chan struct{}
}

// Write runs f, and returns once all that it has done is on disk. If f fails, none of it is.
// Writes run one at a time, so f must not wait for anything but the store. ctx bounds only the wait for a turn.
func (db *DB) Write(ctx context.Context, workspace string, f func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := &write{Tx: Tx{Workspace: workspace, ctx: context.Background()}, f: f, done: make(chan struct{})}
	select {
	case db.writes <- w:
	case <-ctx.Done():
		return ctx.Err()
	case <-db.closing:
		return ErrClosed
	}
	<-w.done
	return w.err
}

// commitWrites gives the writes that are waiting one commit, and so one wait for the disk.
func (db *DB) commitWrites() {
	for {
		select {
		case first := <-db.writes:
			batch, err := db.commit(first)
			for _, w := range batch {
				if w.err == nil && err != nil {
					w.err = fmt.Errorf("cannot write to the database: %w", err)
				}
				for i := 0; w.err == nil && i < len(w.after); i++ {
					w.after[i]()
				}
				close(w.done)
			}
		case <-db.closing:
			return
		}
	}
}

func (db *DB) commit(w *write) (batch []*write, err error) {
	batch = []*write{w}
	tx, err := db.writer.Begin()
	if err != nil {
		return batch, err
	}
	defer tx.Rollback() //nolint:errcheck // the cause is what is returned
	for {
		if err := w.run(tx); err != nil {
			return batch, err
		}
		if len(batch) == mostInBatch {
			return batch, tx.Commit()
		}
		select {
		case w = <-db.writes:
			batch = append(batch, w)
		default:
			return batch, tx.Commit()
		}
	}
}

// run returns an error only if the whole batch is lost.
func (w *write) run(tx *sql.Tx) error {
	w.tx = tx
	if _, err := tx.Exec("SAVEPOINT one"); err != nil {
		return err
	}
	func() {
		// This is not the caller's goroutine, where a panic would end just one request.
		defer func() {
			if cause := recover(); cause != nil {
				w.err = fmt.Errorf("a write has panicked: %v", cause)
			}
		}()
		w.err = w.f(&w.Tx)
	}()
	if w.err != nil {
		if _, err := tx.Exec("ROLLBACK TO SAVEPOINT one"); err != nil {
			return err
		}
	}
	_, err := tx.Exec("RELEASE SAVEPOINT one")
	return err
}

// Close waits for the write that is under way.
func (db *DB) Close() error {
	db.close.Do(func() { close(db.closing) })
	db.writing.Wait()
	return errors.Join(db.reader.Close(), db.writer.Close())
}
