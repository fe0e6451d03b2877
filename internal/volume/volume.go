// Package volume keeps named directories that outlive a sandbox. What they hold
// was written by sandboxes, so no link in one is ever followed on the host.
package volume

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// removed starts the name of a volume's directory while it is being deleted.
const removed = ".removed-"

// ErrInUse is the error for removing a volume that a sandbox has mounted.
var ErrInUse = errors.New("is in use")

// Volume is one named directory, which need not exist yet.
type Volume struct{ Name, dir string }

func storeDir(dirs state.Dirs) string { return filepath.Join(dirs.State, "v1", "volumes") }

// Named touches nothing on disk.
func Named(dirs state.Dirs, name string) (Volume, error) {
	if err := policy.CheckVolumeName(name); err != nil {
		return Volume{}, err
	}
	return Volume{name, filepath.Join(storeDir(dirs), name)}, nil
}

// List returns every volume, by name.
func List(dirs state.Dirs) ([]Volume, error) {
	entries, err := os.ReadDir(storeDir(dirs))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list the volumes: %s\ncheck that directory's owner and mode", text.Escape(err.Error()))
	}
	var volumes []Volume
	for _, entry := range entries {
		if v, err := Named(dirs, entry.Name()); err == nil && entry.IsDir() {
			volumes = append(volumes, v)
		}
	}
	return volumes, nil
}

// Data returns the directory that sandboxes see. The lock lies outside it.
func (v Volume) Data() string { return v.dir + "/data" }

// Use makes the volume if need be, and keeps it from being removed until release
// is called or this process ends.
func (v Volume) Use() (release func(), err error) {
	var lock *os.File
	// A removal can take the directory away between any two of these steps.
	for range 100 {
		if err = os.MkdirAll(v.dir, 0o700); err == nil {
			lock, err = v.lock(syscall.LOCK_SH)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err == nil {
		if err = os.Mkdir(v.Data(), 0o755); err == nil || errors.Is(err, fs.ErrExist) {
			return func() { _ = lock.Close() }, nil
		}
		_ = lock.Close()
	}
	return nil, fmt.Errorf("cannot open the volume %s: %s\nmake room, or set XDG_STATE_HOME to a directory that you can write",
		v.Name, text.Escape(err.Error()))
}

// lock fails with fs.ErrNotExist if the volume was removed before it got the lock.
func (v Volume) lock(how int) (*os.File, error) {
	path := v.dir + "/lock"
	lock, err := hostpath.Lock(path, os.O_RDWR|os.O_CREATE, how)
	if err != nil {
		return nil, err
	}
	held, _ := lock.Stat()
	if named, err := os.Stat(path); err == nil && os.SameFile(held, named) {
		return lock, nil
	}
	_ = lock.Close()
	return nil, fs.ErrNotExist
}

// InUse reports whether a sandbox has the volume mounted.
func (v Volume) InUse() bool {
	lock, err := v.lock(syscall.LOCK_EX | syscall.LOCK_NB)
	if err == nil {
		_ = lock.Close()
	}
	return errors.Is(err, syscall.EWOULDBLOCK)
}

// Remove deletes the volume, and whatever an interrupted removal has left.
func (v Volume) Remove() error {
	store := filepath.Dir(v.dir)
	doomed := fmt.Sprintf("%s/%s%016x", store, removed, rand.Uint64())
	lock, err := v.lock(syscall.LOCK_EX | syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("the volume %s %w\nstop the sandboxes that mount it first", v.Name, ErrInUse)
	}
	if err == nil {
		// Renamed first, so that the next use never finds half of it.
		err = os.Rename(v.dir, doomed)
		_ = lock.Close()
	}
	if err == nil {
		err = RemoveTree(doomed)
	}
	if err != nil {
		return fmt.Errorf("cannot remove the volume %s: %s\nlook for what is left in %s", v.Name, text.Escape(err.Error()), text.Shell(store))
	}
	entries, _ := os.ReadDir(store)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), removed) {
			_ = RemoveTree(store + "/" + entry.Name()) // the next removal tries again
		}
	}
	return nil
}
