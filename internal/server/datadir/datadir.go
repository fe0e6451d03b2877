// Package datadir lays out the server's data directory, and keeps it to one server.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/view"
)

// What a data directory holds.
const (
	Database  = "paddockd.db"
	MasterKey = "master.key"
	LockFile  = "lock"
	Blobs     = "blobs"
	Sessions  = "sessions"
	// Restoring is there while a restore moves the others.
	Restoring = "restoring"
	// Runtime has what the back ends keep, which a backup does without.
	Runtime = "runtime"
	// A replica has these in place of Blobs and Sessions, which it leaves alone.
	CachedBlobs    = "cache/blobs"
	CachedSessions = "cache/sessions"
	// Replica has the ID under which it has last joined the others.
	Replica = "replica"
)

// ErrInUse is returned by Lock.
var ErrInUse = errors.New("another paddockd is using it")

// Dir is a data directory's absolute path.
type Dir string

// Locate returns the directory that is named, or else the usual one, which no sandbox of this user's sees.
func Locate(path string) (Dir, error) {
	if path == "" {
		_, dirs, err := view.Locate(os.Environ())
		if err != nil {
			return "", fmt.Errorf("%w\nor name a data directory with --data", err)
		}
		path = filepath.Join(dirs.State, "server")
	}
	path, err := filepath.Abs(path)
	return Dir(path), err
}

// Join returns the path of something inside.
func (d Dir) Join(parts ...string) string { return filepath.Join(string(d), filepath.Join(parts...)) }

// Make makes the directory if it is missing.
func (d Dir) Make() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("cannot make the data directory: %w\nname another with --data", err)
	}
	return nil
}

// Check refuses a directory that has never been used.
func (d Dir) Check() error {
	if err := d.CheckWhole(); err != nil {
		return err
	}
	_, err := os.Stat(d.Join(Database))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds no data of paddockd's\nname the server's directory with --data, or its file with --config", d)
	}
	return err
}

// CheckWhole refuses a directory in which a restore has not finished.
func (d Dir) CheckWhole() error {
	if _, err := os.Lstat(d.Join(Restoring)); err == nil {
		return fmt.Errorf("a restore into %s has not finished\nrun it again, with --replace", d)
	}
	return nil
}

// CheckOwner keeps root from leaving files that the server's own user cannot open.
func (d Dir) CheckOwner() error {
	var stat unix.Stat_t
	if os.Geteuid() == 0 && (unix.Stat(d.Join(Database), &stat) == nil || unix.Stat(string(d), &stat) == nil) && stat.Uid != 0 {
		return fmt.Errorf("%s belongs to the user %d\nrun this as that user: start it with sudo -u '#%[2]d'", d, stat.Uid)
	}
	return nil
}

// Lock holds the directory until the file is closed or this process ends.
func (d Dir) Lock() (*os.File, error) {
	file, err := hostpath.Lock(d.Join(LockFile), os.O_CREATE|os.O_RDWR, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrInUse
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the data directory %s: %w", d, err)
	}
	return file, nil
}
