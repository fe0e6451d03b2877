package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	"modernc.org/sqlite"
)

// CopyTo writes the database, as it is at one moment, to a new file with an absolute path. still runs at that
// moment, while no process can commit, so it must be quick. Writes go on during the copy.
func (db *DB) CopyTo(ctx context.Context, path string, still func() error) error {
	conn, err := db.reader.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	view, err := conn.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer view.Rollback() //nolint:errcheck // nothing was written
	if err := db.Write(ctx, "", func(*Tx) error {
		// The first read fixes what the transaction sees.
		return errors.Join(view.QueryRow("SELECT COUNT(*) FROM migrations").Scan(new(int)), still())
	}); err != nil {
		return err
	}
	return conn.Raw(func(driver any) error {
		address := url.URL{Scheme: "file", Path: path}
		copying, err := driver.(interface {
			NewBackup(string) (*sqlite.Backup, error)
		}).NewBackup(address.String())
		if err != nil {
			return err
		}
		for more := true; more && err == nil; {
			more, err = copying.Step(4096)
			err = errors.Join(err, ctx.Err())
		}
		return errors.Join(err, copying.Finish())
	})
}

// Verify reads the whole database, and says what is damaged.
func (db *DB) Verify(ctx context.Context) error {
	var verdict string
	if err := db.reader.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict); err != nil || verdict == "ok" {
		return err
	}
	return fmt.Errorf("the database is damaged: %s", verdict)
}
