// Package store keeps the server's state, in SQLite or in PostgreSQL. Its queries are SQL that both take.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"
)

var (
	// ErrClosed is returned by a write that comes after Close.
	ErrClosed = errors.New("the store is closed")
	// ErrInDoubt is the only error of a write that may yet have been committed: PostgreSQL did not answer the commit,
	// and could not be asked about it for two leases. Its AfterCommit functions have not run.
	ErrInDoubt = errors.New("it is not known whether the write was committed")
)

// Options name a database.
type Options struct {
	// URL is that of a PostgreSQL database. It may hold a password, which no error repeats.
	URL string
	// Path is the SQLite file that is used if there is no URL.
	Path string
	// Lease is the replicas', 15 seconds if it is 0. One that stalls in a write holds up the others for about a third of it.
	Lease time.Duration
}

// Open opens a database, whose tables it makes or brings up to date. Other processes may have it open too.
func Open(ctx context.Context, options Options) (*DB, error) {
	if options.URL == "" {
		return OpenSQLite(options.Path)
	}
	return openPostgres(ctx, options)
}

// DB is an open database.
type DB struct {
	reader, writer *sql.DB
	// writes is SQLite's queue, and postgres is nil with it.
	writes   chan *write
	postgres *postgres

	closing chan struct{}
	close   sync.Once
	writing sync.WaitGroup
	// finishing is held while AfterCommit functions run.
	finishing sync.Mutex
	listeners listeners
}

// Shared reports whether the database is PostgreSQL, which other replicas may be serving.
func (db *DB) Shared() bool { return db.postgres != nil }

// Tx is a transaction that sees one workspace. Every query that is run on it names that workspace.
//
// On PostgreSQL a statement that fails, fails the whole write, even if its error is dropped.
type Tx struct {
	Workspace string
	db        *DB
	ctx       context.Context
	tx        *sql.Tx
	after     []func()
}

// AfterCommit has f run in this process once the write is on disk, before Write returns. Such functions run one at
// a time, a workspace's in the order of its commits, so they must be quick and must not write.
func (t *Tx) AfterCommit(f func()) { t.after = append(t.after, f) }

// put runs a statement whose result is of no interest. PostgreSQL gets it with the next one that is, which saves a
// round trip, and so its error may come from that one, or from the write.
func (t *Tx) put(query string, args ...any) error {
	_, err := t.tx.ExecContext(t.ctx, query, args...)
	return err
}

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

// each calls scan for every row. scan must run no query.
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

// Read runs f on one consistent view of a workspace. f must not start another transaction. It goes on when ctx ends,
// on PostgreSQL for a few seconds.
func (db *DB) Read(ctx context.Context, workspace string, f func(*Tx) error) error {
	if db.Shared() {
		return db.postgres.read(ctx, workspace, f)
	}
	// Cancelling a query costs a goroutine for each, and these are short.
	return db.read(context.WithoutCancel(ctx), workspace, f)
}

func (db *DB) read(ctx context.Context, workspace string, f func(*Tx) error) error {
	tx, err := db.reader.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // nothing was written
	return f(&Tx{Workspace: workspace, db: db, ctx: ctx, tx: tx})
}

type write struct {
	Tx
	f    func(*Tx) error
	err  error
	done chan struct{}
}

// Write runs f, and returns once all that it has done is on disk. If f fails, none of it is. A workspace's writes run
// one at a time, on whichever replica, so f must not wait for anything but the store. On PostgreSQL, those of
// different workspaces run side by side. ctx bounds only the wait for a turn.
func (db *DB) Write(ctx context.Context, workspace string, f func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := &write{Tx: Tx{Workspace: workspace, db: db, ctx: context.Background()}, f: f, done: make(chan struct{})}
	if db.Shared() {
		return db.postgres.writeInLane(ctx, w)
	}
	return db.writeInTurn(ctx, w)
}

// WriteAside is a Write to the workspace "" that must not queue behind others, such as the renewal of a lease. On
// PostgreSQL it has connections of its own, waits only for writes aside that have the same name, and ends with ctx,
// if need be with ErrInDoubt.
func (db *DB) WriteAside(ctx context.Context, name string, f func(*Tx) error) error {
	if !db.Shared() {
		return db.Write(ctx, "", f)
	}
	return db.postgres.writeAside(ctx, name, &write{Tx: Tx{db: db, ctx: ctx}, f: f, done: make(chan struct{})})
}

func (w *write) call(tx *sql.Tx) {
	// This is not the caller's goroutine, where a panic would end just one request.
	defer func() {
		if cause := recover(); cause != nil {
			w.err = fmt.Errorf("a write has panicked: %v", cause)
		}
	}()
	w.tx = tx
	w.err = w.f(&w.Tx)
}

// finish ends the writes that have shared a commit, or its failure.
func (db *DB) finish(batch []*write, err error) {
	for _, w := range batch {
		if w.err == nil && err != nil {
			w.err = fmt.Errorf("cannot write to the database: %w", err)
		}
		if w.err == nil && len(w.after) > 0 {
			db.finishing.Lock()
			for _, f := range w.after {
				f()
			}
			db.finishing.Unlock()
		}
		close(w.done)
	}
}

// Close waits for the writes that are under way, and sends their signals.
func (db *DB) Close() (err error) {
	db.close.Do(func() {
		if db.Shared() {
			err = db.postgres.close()
		} else {
			close(db.closing)
			db.writing.Wait()
		}
	})
	return errors.Join(err, db.reader.Close(), db.writer.Close())
}
