package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/store"
)

// A server that was killed has left its last commits in the second.
var suffixes = []string{"", "-wal"}

// openCopy does not open the database itself, since that would bring it up to date, and an older paddockd could no longer serve it.
func openCopy(ctx context.Context, dir datadir.Dir, path string) (*store.DB, error) {
	for _, suffix := range suffixes {
		if err := copyFile(dir.Join(datadir.Database+suffix), path+suffix); err != nil && (suffix == "" || !errors.Is(err, fs.ErrNotExist)) {
			return nil, fmt.Errorf("cannot copy the SQLite database: %w\nit needs that much room in TMPDIR", err)
		}
	}
	db, err := store.OpenSQLite(path)
	if err != nil {
		return nil, fmt.Errorf("in a copy of %s: %w", dir.Join(datadir.Database), err)
	} else if err := db.Verify(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Close())
}

// stampOf changes when the database does. The directory's lock keeps out only servers.
func stampOf(dir datadir.Dir) (stamp string) {
	for _, suffix := range suffixes {
		if info, err := os.Stat(dir.Join(datadir.Database + suffix)); err == nil && info.Size() > 0 {
			stamp += fmt.Sprintln(suffix, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp
}
