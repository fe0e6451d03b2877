package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// A replica's connections. Two more send and receive signals.
const (
	postgresReaders = 6
	postgresWriters = 8
	postgresAside   = 2
)

// postgres is what a DB has if it is Shared.
type postgres struct {
	db *DB
	// config has no limit on the time of a statement.
	config *pgx.ConnConfig
	// schema tells installations in one database apart.
	schema string
	// patience is how long a write may stall while others wait, and limit how long PostgreSQL may take to answer.
	patience, limit time.Duration
	// doubt is how long it asks about a commit that had no answer.
	doubt time.Duration
	// grace is how long a read outlasts its context.
	grace time.Duration

	writers, aside *writers
	signals        *signals

	mu sync.Mutex
	// lanes has the waiting writes of each workspace that a goroutine is committing for.
	lanes map[string][]*write
}

// CheckURL refuses what is not the URL of a PostgreSQL database. Its error repeats none of it.
func CheckURL(url string) error {
	_, err := parseURL(url)
	return err
}

func parseURL(url string) (*pgx.ConnConfig, error) {
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, errors.New("must be a URL such as postgres://paddock@db.example.com/paddock")
	}
	config, err := pgx.ParseConfig(url)
	// An @ anywhere but in the user is left over from a password that has been cut, and an error would show the pieces.
	if err != nil || strings.Contains(config.Host+config.Database, "@") {
		return nil, errors.New("is not a valid PostgreSQL URL, or names a file that cannot be read\n" +
			"check its port and parameters, and write / ? # @ and % in a password as %2F %3F %23 %40 and %25")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "paddockd")
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["jit"] = "off" // it takes longer than any of these queries
	return config, nil
}

// with returns a copy whose sessions have these settings, in names and values.
func with(config *pgx.ConnConfig, settings ...string) *pgx.ConnConfig {
	config = config.Copy()
	for i := 0; i < len(settings); i += 2 {
		config.RuntimeParams[settings[i]] = settings[i+1]
	}
	return config
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

func openPostgres(ctx context.Context, options Options) (*DB, error) {
	config, err := parseURL(options.URL)
	if err != nil {
		return nil, fmt.Errorf("the database's URL %w", err)
	}
	lease := cmp.Or(options.Lease, 15*time.Second)
	db := &DB{closing: make(chan struct{})}
	p := &postgres{db: db, patience: max(lease/3, time.Second), limit: max(2*lease, 30*time.Second), lanes: map[string][]*write{}}
	p.doubt, p.grace = p.limit, 5*time.Second
	// The server gives up on a replica that has vanished, or takes nothing.
	config = with(config, "tcp_user_timeout", milliseconds(p.limit), "tcp_keepalives_idle", "30", "idle_in_transaction_session_timeout", milliseconds(p.limit))
	if err := p.setUp(ctx, config); err != nil {
		return nil, fmt.Errorf("cannot use the database %s on %s: %w", config.Database, config.Host, err)
	}
	p.config, config = with(config, "statement_timeout", "0"), with(config, "statement_timeout", milliseconds(p.limit))
	if p.signals, err = startSignals(ctx, p, config); err != nil {
		return nil, fmt.Errorf("cannot listen to the database %s on %s: %w", config.Database, config.Host, err)
	}
	// A plan is kept, and one that reads all of a small table would go on doing so while it grows.
	config = with(config, "enable_seqscan", "off")
	writing := with(config, "idle_in_transaction_session_timeout", milliseconds(p.patience))
	p.writers, p.aside = newWriters(writing, p.limit, postgresWriters), newWriters(writing, p.limit, postgresAside)
	db.reader = newPool(with(config, "default_transaction_read_only", "on"), p.limit, postgresReaders)
	// A statement outside any write must not wait behind those that queue for a lock.
	db.writer, db.postgres = p.aside.pool, p
	return db, nil
}

// setUp checks the database, and brings its tables up to date, however long that takes.
func (p *postgres) setUp(ctx context.Context, config *pgx.ConnConfig) error {
	pool := newPool(with(config, "statement_timeout", "0"), math.MaxInt64, 1)
	defer pool.Close()
	var schema sql.NullString
	var encoding, synchronous string
	var version int
	first, cancel := context.WithTimeout(ctx, p.limit)
	defer cancel()
	switch err := pool.QueryRowContext(first, `SELECT current_schema(), current_setting('server_encoding'), current_setting('synchronous_commit'),
		current_setting('server_version_num')::int`).Scan(&schema, &encoding, &synchronous, &version); {
	case err != nil:
		return err
	case version < 140000:
		return errors.New("its PostgreSQL is too old\nuse version 14 or later")
	case encoding != "UTF8":
		return fmt.Errorf("its encoding is %s\nmake it with: CREATE DATABASE ... ENCODING 'UTF8' TEMPLATE template0", encoding)
	case !schema.Valid:
		return errors.New("its search_path names no schema that exists\nmake the schema, or leave search_path out of the URL")
	case synchronous == "off":
		config.RuntimeParams["synchronous_commit"] = "on" // what is acknowledged is on disk
	}
	p.schema = schema.String
	return migrate(pool, true, math.MaxInt)
}

// preparePostgres begins a migration. It waits for any other, and makes the table that SQLite has no need of.
func preparePostgres(t *Tx) error {
	_, err := t.exec(`SELECT pg_advisory_xact_lock(1885430884, 0);
		CREATE TABLE IF NOT EXISTS commits (writer TEXT COLLATE "C" PRIMARY KEY, number BIGINT NOT NULL, made_at TIMESTAMPTZ NOT NULL);
		DELETE FROM commits WHERE writer IN (SELECT writer FROM commits WHERE made_at < now() - interval '7 days' FOR UPDATE SKIP LOCKED);`)
	return err
}

// key is the advisory lock for a name. A transaction takes only one, so two names that share it cannot deadlock.
func (p *postgres) key(kind, name string) int64 {
	sum := fnv.New64a()
	_, _ = sum.Write([]byte(p.schema + "\x00" + kind + "\x00" + name)) // it never fails
	return int64(sum.Sum64())
}

// read is not cancelled at once, since that costs its connection, and a database that is well answers sooner than a new one is made.
func (p *postgres) read(ctx context.Context, workspace string, f func(*Tx) error) error {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	grace := p.grace
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	err := p.db.read(late, workspace, f)
	if err != nil && late.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (p *postgres) close() error {
	p.mu.Lock()
	close(p.db.closing)
	p.mu.Unlock()
	p.db.writing.Wait()
	p.signals.close()
	return p.writers.pool.Close()
}
