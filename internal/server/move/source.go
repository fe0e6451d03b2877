package move

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/store"
)

// A server that was killed has left its last commits in the second.
var suffixes = []string{"", "-wal"}

// openCopy does not open the database itself, since that would bring it up to date, and an older paddockd could no longer serve it.
func openCopy(ctx context.Context, dir datadir.Dir, path string) (*store.DB, error) {
	for _, suffix := range suffixes {
		if err := hostfile.Copy(dir.Join(datadir.Database+suffix), path+suffix, 0o600); err != nil && (suffix == "" || !errors.Is(err, fs.ErrNotExist)) {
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

// stampOf changes when the database does. The directory's lock keeps out only servers.
func stampOf(dir datadir.Dir) (stamp string) {
	for _, suffix := range suffixes {
		if info, err := os.Stat(dir.Join(datadir.Database + suffix)); err == nil && info.Size() > 0 {
			stamp += fmt.Sprintln(suffix, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp
}
