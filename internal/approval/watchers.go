package approval

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/paddock/paddock/internal/state"
)

// A watcher holds a shared lock on one file. That tells every sandbox, also one
// that has only just started, that its questions will be seen.

func watchersPath(dirs state.Dirs) string { return filepath.Join(dirs.State, "v1", "watchers") }

// Watch makes sandboxes hold their connections for this process, until it closes
// the result or ends.
func Watch(dirs state.Dirs) (io.Closer, error) {
	path := watchersPath(dirs)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	var file *os.File
	if err == nil {
		file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err == nil {
		err = syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_RDLCK})
	}
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("cannot watch for questions: %w\nset XDG_STATE_HOME to a directory that you can write", err)
	}
	return file, nil
}

// Watched reports whether another process is watching. It only asks about the
// lock, so two sandboxes that look at once cannot take each other for watchers.
func Watched(dirs state.Dirs) bool {
	file, err := os.Open(watchersPath(dirs))
	if err != nil {
		return false
	}
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	err = errors.Join(syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock), file.Close())
	return err == nil && lock.Type != syscall.F_UNLCK
}

// Subscribe makes this one sandbox hold its connections for the caller, until it
// calls stop. changes yields at once, and then whenever the questions have changed.
func (b *Broker) Subscribe() (changes <-chan struct{}, stop func()) {
	watcher := make(chan struct{}, 1)
	watcher <- struct{}{}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watchers[watcher] = true
	return watcher, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.watchers, watcher)
	}
}

// changed is called with the lock held.
func (b *Broker) changed() {
	for watcher := range b.watchers {
		select {
		case watcher <- struct{}{}:
		default:
		}
	}
}
