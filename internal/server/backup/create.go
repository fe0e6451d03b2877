package backup

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/store"
)

// Options shape a backup.
type Options struct {
	// NoMasterKey leaves out the one in the directory.
	NoMasterKey bool
	Version     string
	// Warn is told of each file of a session's that is left out, or has changed while it was read.
	Warn func(message string)
}

// Create writes a new archive, which only its owner can read. It is there whole, or not at all.
func Create(ctx context.Context, dir datadir.Dir, path string, options Options) error {
	if exists(path) {
		return fmt.Errorf("%s exists\nname a new file", path)
	}
	partial, err := os.CreateTemp(filepath.Dir(path), ".paddockd-backup-")
	if err != nil {
		return fmt.Errorf("cannot write the archive in %s: %w\nname a file in a directory that exists, and that this user can write",
			filepath.Dir(path), cmp.Or(errors.Unwrap(err), err))
	}
	defer os.Remove(partial.Name()) //nolint:errcheck // it is gone if all went well
	defer partial.Close()
	if hostpath.Within(resolved(partial.Name()), resolved(string(dir))) {
		return fmt.Errorf("%s is in the data directory, and would be lost with it\nname a file elsewhere", path)
	}
	if err := cmp.Or(write(ctx, dir, partial, options), partial.Sync()); err != nil {
		return fmt.Errorf("cannot back up %s: %w", dir, err)
	}
	if exists(path) {
		return fmt.Errorf("%s has appeared meanwhile\nname a new file", path)
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return err
	}
	return hostfile.SyncDir(filepath.Dir(path))
}

func resolved(path string) string {
	path, _ = filepath.Abs(path)
	path, _ = filepath.EvalSymlinks(path) // "" is within nothing
	return path
}

func write(ctx context.Context, dir datadir.Dir, out io.Writer, options Options) error {
	work, done, err := workIn(dir)
	if err != nil {
		return err
	}
	defer done()
	manifest := Manifest{Format: format, CreatedAt: time.Now().UTC().Truncate(time.Second), Version: options.Version}
	description, _ := json.Marshal(manifest) // it always encodes
	if err := cmp.Or(os.WriteFile(filepath.Join(work, manifestName), description, 0o600), snapshot(ctx, dir, work)); err != nil {
		return err
	}
	paths := []string{filepath.Join(work, manifestName), filepath.Join(work, datadir.Database), filepath.Join(work, datadir.Blobs), dir.Join(datadir.Sessions)}
	if !options.NoMasterKey {
		paths = append(paths, dir.Join(datadir.MasterKey))
	}
	buffered := bufio.NewWriterSize(out, 1<<16)
	zipped, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
	p := &packer{ctx: ctx, out: tar.NewWriter(zipped), warn: options.Warn, linked: map[inode]string{}}
	for _, path := range paths {
		if err := p.addTop(path); err != nil {
			return err
		}
	}
	return cmp.Or(p.out.Close(), zipped.Close(), buffered.Flush())
}

// snapshot gives work the database and the blobs of one moment. A blob is written before the commit that names it,
// never changes, and is removed after the commit that drops it. So while nothing commits, all that are named are there.
func snapshot(ctx context.Context, dir datadir.Dir, work string) error {
	db, err := store.OpenSQLite(dir.Join(datadir.Database))
	if err != nil {
		return err
	}
	defer db.Close()
	// The first pass leaves the second, for which the server waits, only what is new.
	pinned := map[string]bool{}
	pinNew := func() error { return pin(ctx, dir.Join(datadir.Blobs), filepath.Join(work, datadir.Blobs), pinned) }
	if err := cmp.Or(pinNew(), os.WriteFile(filepath.Join(work, datadir.Database), nil, 0o600)); err != nil {
		return err
	}
	return db.CopyTo(ctx, filepath.Join(work, datadir.Database), pinNew)
}

// pin gives each file of a tree a second name, so that it outlasts its removal.
func pin(ctx context.Context, from, to string, pinned map[string]bool) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || pinned[name]:
		case entry.IsDir():
			err = os.Mkdir(filepath.Join(to, name), 0o700)
		default:
			err = linkOrCopy(filepath.Join(from, name), filepath.Join(to, name))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		pinned[name] = true
		return cmp.Or(err, ctx.Err())
	})
}

func linkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	return hostfile.Copy(from, to, 0o600)
}
