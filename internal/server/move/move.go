// Package move takes an installation from a data directory to PostgreSQL and a storage.
//
// It works on a copy of the SQLite database. The files go to the storage first, and the copy notes where they are.
// Its tables then go over in one transaction, so the target has either all of it or nothing.
package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/vault"
)

// Moved counts what has been moved.
type Moved struct{ Rows, Files, Sessions int64 }

// Run moves what dir holds to the database and the storage that c names. It changes nothing in dir.
// warn is told of each session that has files which cannot be saved.
func Run(ctx context.Context, c *config.Config, dir datadir.Dir, warn func(message string)) (moved Moved, err error) {
	if err := cmp.Or(checkConfig(c, dir), dir.Check(), dir.CheckOwner()); err != nil {
		return moved, err
	}
	lock, err := dir.Lock()
	if errors.Is(err, datadir.ErrInUse) {
		return moved, fmt.Errorf("%w\nstop it first, or what it does from now on would be left behind", err)
	} else if err != nil {
		return moved, err
	}
	defer lock.Close()
	target, err := store.Open(ctx, c.Store(dir))
	if err != nil {
		return moved, err
	}
	defer target.Close()
	if err := target.CheckEmpty(ctx); err != nil {
		return moved, advise(err)
	}

	work, err := os.MkdirTemp("", "paddockd-migrate-")
	if err != nil {
		return moved, err
	}
	defer os.RemoveAll(work) //nolint:errcheck // it is in the temporary directory
	before := stampOf(dir)
	source, err := openCopy(ctx, dir, filepath.Join(work, datadir.Database))
	if err != nil {
		return moved, err
	}
	defer source.Close()
	// Without the directory's own key, as on a replica.
	if _, err := vault.LoadKeyring(ctx, source, string(c.Vault.KeyFile), ""); err != nil {
		if _, missing := os.Stat(dir.Join(datadir.MasterKey)); missing == nil {
			err = fmt.Errorf("%w\nthe data directory's own key is in %s", err, dir.Join(datadir.MasterKey))
		}
		return moved, err
	}
	opened, err := objects.Open(c.Storage.Objects())
	if err != nil {
		return moved, err
	}
	defer opened.Close()
	storage := &checked{Store: opened}

	if err = objects.Assign(ctx, source, storage); err == nil {
		moved, err = sendFiles(ctx, dir, source, storage, warn)
	}
	if err == nil && stampOf(dir) != before {
		err = errors.New("the SQLite database has been changed meanwhile, as by paddockd keys")
	}
	if err != nil {
		storage.takeBack()
	} else if moved.Rows, err = source.MoveTo(ctx, target); err == nil {
		return moved, nil
	}
	return moved, advise(err)
}

func checkConfig(c *config.Config, dir datadir.Dir) error {
	switch {
	case c.Database.URL == "":
		return errors.New("no database is named to move to\nname it with --database, PADDOCKD_DATABASE or database.url")
	case c.Vault.KeyFile == "":
		return fmt.Errorf("with PostgreSQL, every replica needs the master key\ncopy %s to a file of its own, and name that in vault.key_file", dir.Join(datadir.MasterKey))
	}
	return c.CheckShared()
}

func advise(err error) error {
	if errors.Is(err, store.ErrNotEmpty) {
		return fmt.Errorf("%w\nname a new one, on which no server has started; if an earlier run has filled this one, that run was complete", err)
	}
	return fmt.Errorf("%w\nthe data directory is as it was; put that right, and run this again", err)
}
