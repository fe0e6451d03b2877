// Package backup copies a data directory into an archive while it is served, and back.
//
// An archive is a gzipped tar. It starts with a Manifest, and then has the directory's files under their own names.
package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/volume"
)

const (
	format       = 1
	manifestName = "backup.json"

	// A file with large holes is an empty entry with its true size, and then an entry for each piece of its data.
	sizeRecord   = "PADDOCK.size"
	offsetRecord = "PADDOCK.offset"
)

// contents are always in an archive. The master key may be too.
var contents = []string{datadir.Database, datadir.Blobs, datadir.Sessions}

// Manifest describes an archive.
type Manifest struct {
	Format    int       `json:"format"`
	CreatedAt time.Time `json:"created_at"`
	// Version is that of the paddockd that made it.
	Version string `json:"version"`
}

// workIn keeps other backups and restores out of a data directory, and gives an empty directory inside it.
func workIn(dir datadir.Dir) (work string, done func(), err error) {
	lock, err := hostpath.Lock(string(dir), os.O_RDONLY, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return "", nil, fmt.Errorf("another backup or restore is using %s\nwait for it to end", dir)
	} else if err != nil {
		return "", nil, err
	}
	work = dir.Join("backup.tmp")
	if err := errors.Join(volume.RemoveTree(work), os.Mkdir(work, 0o700)); err != nil {
		return "", nil, errors.Join(err, lock.Close())
	}
	return work, func() {
		_ = volume.RemoveTree(work) // or the next one will
		_ = lock.Close()
	}, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
