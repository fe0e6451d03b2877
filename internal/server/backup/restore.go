package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/store"
)

// Restored tells what Restore has done.
type Restored struct {
	Manifest
	// Earlier is the directory that now holds what was replaced, or "".
	Earlier string
}

// Restore fills a data directory that is not being served. Nothing there changes until the whole archive has been
// checked. What it replaces is moved aside, and the master key stays if the archive has none.
func Restore(ctx context.Context, archive io.Reader, dir datadir.Dir, replace bool) (result Restored, err error) {
	if err := cmp.Or(dir.Make(), dir.CheckOwner()); err != nil {
		return result, err
	}
	lock, err := dir.Lock()
	if errors.Is(err, datadir.ErrInUse) {
		return result, fmt.Errorf("%w\nrestore into another directory with --data, or stop the server and add --replace", err)
	} else if err != nil {
		return result, err
	}
	defer lock.Close()
	if !replace && slices.ContainsFunc(contents, func(name string) bool { return exists(dir.Join(name)) }) {
		return result, fmt.Errorf("%s has data\nrestore into another directory with --data, or add --replace to have that moved aside", dir)
	}
	for _, name := range contents {
		var top, part unix.Stat_t
		if unix.Stat(string(dir), &top) == nil && unix.Lstat(dir.Join(name), &part) == nil && part.Mode&unix.S_IFMT != unix.S_IFREG &&
			(part.Dev != top.Dev || part.Mode&unix.S_IFMT == unix.S_IFLNK) {
			return result, fmt.Errorf("%s is a mount or a link, and cannot be moved aside\nrestore into another directory with --data, and move its parts yourself", dir.Join(name))
		}
	}
	work, done, err := workIn(dir)
	if err != nil {
		return result, err
	}
	defer done()
	if result.Manifest, err = unpack(interrupt.Reader(ctx, archive), work); err == nil {
		err = verify(ctx, filepath.Join(work, datadir.Database))
	}
	if err != nil {
		return result, fmt.Errorf("cannot use the archive: %w\nnothing has been changed", err)
	}
	if err := hostfile.SyncAll(work); err != nil {
		return result, err
	}
	result.Earlier, err = swap(dir, work)
	return result, err
}

func verify(ctx context.Context, path string) error {
	if info, err := os.Lstat(path); err != nil || info.Size() == 0 {
		return errors.New("it holds no database")
	}
	db, err := store.OpenSQLite(path)
	if err != nil {
		return err
	}
	return cmp.Or(db.Verify(ctx), db.Close())
}

// swap takes several renames, so a mark keeps a server from starting on half of them.
func swap(dir datadir.Dir, work string) (earlier string, err error) {
	if err := cmp.Or(os.WriteFile(dir.Join(datadir.Restoring), nil, 0o600), hostfile.SyncDir(string(dir))); err != nil {
		return "", err
	}
	names := slices.Concat([]string{datadir.Database + "-wal", datadir.Database + "-shm"}, contents)
	if exists(filepath.Join(work, datadir.MasterKey)) {
		names = append(names, datadir.MasterKey)
	}
	for _, name := range names {
		if !exists(dir.Join(name)) {
			continue
		}
		if earlier == "" {
			if earlier, err = os.MkdirTemp(string(dir), "replaced-"+time.Now().UTC().Format(time.DateOnly)+"-"); err != nil {
				return "", err
			}
		}
		if err := os.Rename(dir.Join(name), filepath.Join(earlier, name)); err != nil {
			return earlier, err
		}
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(work, name), dir.Join(name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return earlier, err
		}
	}
	if err := hostfile.SyncDir(string(dir)); err != nil {
		return earlier, err
	}
	return earlier, os.Remove(dir.Join(datadir.Restoring))
}
