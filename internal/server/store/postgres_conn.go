package store

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// newPool returns connections through pgx. pgx's own driver for database/sql waits for the answer to every
// statement. This one holds back those of a transaction until an answer is needed, and sends them together.
// limit bounds each wait for an answer.
func newPool(config *pgx.ConnConfig, limit time.Duration, most int) *sql.DB {
	pool := sql.OpenDB(&connector{config: config, limit: limit})
	pool.SetMaxOpenConns(most)
	pool.SetMaxIdleConns(most)
	pool.SetConnMaxIdleTime(5 * time.Minute)
	return pool
}

type connector struct {
	config *pgx.ConnConfig
	limit  time.Duration
	failed atomic.Pointer[failure]
}

type failure struct {
	err error
	at  time.Time
}

func (c *connector) Driver() driver.Driver { return nil }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	// All who have queued for a connection share one attempt that has timed out, or the last would wait for hours.
	if last := c.failed.Load(); last != nil && time.Since(last.at) < 250*time.Millisecond {
		return nil, last.err
	}
	began := time.Now()
	opened, err := pgx.ConnectConfig(ctx, c.config)
	if err != nil {
		if ctx.Err() == nil && time.Since(began) > time.Second {
			c.failed.Store(&failure{err, time.Now()})
		}
		return nil, err
	}
	return &conn{connector: c, pgx: opened}, nil
}

type conn struct {
	connector *connector
	pgx       *pgx.Conn
	// tx is the context of the open transaction, or nil, and begun says that the server knows of it.
	tx    context.Context
	begun bool
	held  []*held
	// failed fails every statement until a rollback. The server does the same, but not for one that never got there.
	failed error
}

// held is a statement that waits to be sent, and then its result.
type held struct {
	conn    *conn
	query   string
	args    []any
	sent    bool
	changed int64
}

func (h *held) LastInsertId() (int64, error) { return 0, errors.ErrUnsupported }

func (h *held) RowsAffected() (int64, error) {
	if !h.sent {
		if err := h.conn.flush(h.conn.tx); err != nil {
			return 0, err
		}
	}
	return h.changed, nil
}

func (c *conn) hold(query string, args []driver.NamedValue) *held {
	h := &held{conn: c, query: query, args: make([]any, len(args))}
	for i, arg := range args {
		switch value := arg.Value.(type) {
		case string:
			h.args[i] = escapeText(value)
		case []byte:
			h.args[i] = bytes.Clone(value) // the caller may use it again
		default:
			h.args[i] = value
		}
	}
	c.held = append(c.held, h)
	return h
}

// send sends what is held, and reads the results of all but the last statement, which it leaves to read.
func (c *conn) send(ctx context.Context, read func(pgx.BatchResults) error) error {
	all := c.held
	c.held = nil
	try := func() error {
		batch := new(pgx.Batch)
		for _, h := range all {
			batch.Queue(h.query, h.args...)
		}
		results := c.pgx.SendBatch(ctx, batch)
		for _, h := range all[:len(all)-1] {
			tag, err := results.Exec()
			if err != nil {
				_ = results.Close() // it has the same error
				return err
			}
			h.sent, h.changed = true, tag.RowsAffected()
		}
		return read(results)
	}
	err := try()
	// A connection may have died in the pool. What cannot have had an effect is sent again on a new one.
	harmless := c.tx != nil && !c.begun && all[len(all)-1].query != "COMMIT" || c.tx == nil && c.connector.config.RuntimeParams["default_transaction_read_only"] == "on"
	if err != nil && harmless && c.pgx.IsClosed() && ctx.Err() == nil {
		var fresh driver.Conn
		if fresh, err = c.connector.Connect(ctx); err == nil {
			c.pgx = fresh.(*conn).pgx
			err = try()
		}
	}
	c.begun = c.tx != nil
	return c.note(err)
}

func (c *conn) note(err error) error {
	if c.tx != nil && c.failed == nil {
		c.failed = err
	}
	return err
}

func (c *conn) flush(ctx context.Context) error {
	if c.failed != nil || len(c.held) == 0 {
		return c.failed
	}
	ctx, cancel := context.WithTimeout(ctx, c.connector.limit)
	defer cancel()
	last := c.held[len(c.held)-1]
	return c.send(ctx, func(results pgx.BatchResults) error {
		tag, err := results.Exec()
		if closing := results.Close(); err == nil {
			err = closing
		}
		last.sent, last.changed = err == nil, tag.RowsAffected()
		return err
	})
}

// plain sends statements that are not prepared. They may be several.
func (c *conn) plain(ctx context.Context, statements string) error {
	ctx, cancel := context.WithTimeout(ctx, c.connector.limit)
	defer cancel()
	return c.note(c.pgx.PgConn().Exec(ctx, statements).Close())
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if strings.HasPrefix(query, "ROLLBACK TO ") {
		c.held, c.failed = nil, nil
		return driver.RowsAffected(0), c.plain(ctx, query)
	} else if c.failed != nil {
		return nil, c.failed
	}
	if len(args) == 0 && strings.Contains(query, ";") {
		if err := c.flush(ctx); err != nil {
			return nil, err
		}
		return driver.RowsAffected(0), c.plain(ctx, query)
	}
	h := c.hold(query, args)
	if c.tx == nil {
		return h, c.flush(ctx)
	}
	return h, nil
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if c.failed != nil {
		return nil, c.failed
	}
	c.hold(query, args)
	ctx, cancel := context.WithTimeout(ctx, c.connector.limit)
	r := &rows{conn: c, cancel: cancel}
	if err := c.send(ctx, func(results pgx.BatchResults) (err error) {
		r.results = results
		if r.rows, err = results.Query(); err != nil {
			_ = results.Close() // it has the same error
		}
		return err
	}); err != nil {
		cancel()
		return nil, err
	}
	return r, nil
}

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	c.tx, c.begun = ctx, false
	if options.ReadOnly {
		c.hold("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", nil)
	} else {
		// What follows the wait for a lock must see what its last holder has committed.
		c.hold("BEGIN ISOLATION LEVEL READ COMMITTED", nil)
	}
	return c, nil
}

func (c *conn) Commit() error {
	c.hold("COMMIT", nil)
	err := c.flush(c.tx)
	_ = c.Rollback() // nothing is open unless the commit has failed
	return err
}

func (c *conn) Rollback() error {
	c.tx, c.held, c.failed = nil, nil, nil
	if c.pgx.IsClosed() || c.pgx.PgConn().TxStatus() == 'I' {
		return nil
	}
	return c.plain(context.Background(), "ROLLBACK")
}

// IsValid keeps a connection out of the pool that is closed, or still in a transaction.
func (c *conn) IsValid() bool { return !c.pgx.IsClosed() && c.pgx.PgConn().TxStatus() == 'I' }

func (c *conn) Close() error {
	hangUp(c.pgx.PgConn())
	return nil
}

func hangUp(c *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.Close(ctx) // it is closed all the same
}

func (c *conn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (c *conn) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }

type rows struct {
	conn    *conn
	results pgx.BatchResults
	rows    pgx.Rows
	cancel  func()
}

func (r *rows) Columns() (names []string) {
	for _, field := range r.rows.FieldDescriptions() {
		names = append(names, field.Name)
	}
	return names
}

func (r *rows) Next(into []driver.Value) error {
	if !r.rows.Next() {
		if err := r.rows.Err(); err != nil {
			return r.conn.note(err)
		}
		return io.EOF
	}
	values, err := r.rows.Values()
	for i := 0; err == nil && i < len(values); i++ {
		switch value := values[i].(type) {
		case string:
			into[i] = unescapeText(value)
		case int32:
			into[i] = int64(value)
		case driver.Valuer: // a sum is a numeric
			into[i], err = value.Value()
		default:
			into[i] = value
		}
	}
	return err
}

func (r *rows) Close() error {
	defer r.cancel()
	r.rows.Close()
	return r.conn.note(r.results.Close())
}
