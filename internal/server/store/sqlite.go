package store

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver
)

const mostReaders = 4

// OpenSQLite opens a database, which it makes or brings up to date. Other processes may have it open too.
func OpenSQLite(path string) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// SQLite would make it readable to others. A file that is there is not opened, since closing it would drop this process's locks.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close() // nothing was written
	}
	open := func(options string, most int) *sql.DB {
		address := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(30000)&" + options}
		pool, _ := sql.Open("sqlite", address.String()) // it fails only for an unknown driver
		pool.SetMaxOpenConns(most)
		pool.SetMaxIdleConns(most)
		return pool
	}
	db := &DB{
		writer: open("_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=secure_delete(FAST)", 1),
		reader: open("_pragma=query_only(1)", mostReaders),
		writes: make(chan *write), closing: make(chan struct{}),
	}
	if err := migrate(db.writer, false, math.MaxInt); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use the database %s: %w", path, err), db.Close())
	}
	db.writing.Go(db.commitWrites)
	return db, nil
}
