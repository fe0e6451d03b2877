package worker

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/volume"
)

// homes are the sessions' directories. Each has one user at a time.
type homes struct {
	dir  string
	mu   sync.Mutex
	used map[string]*tenancy
}

type tenancy struct {
	evict func()
	ended chan struct{}
}

// enter returns a session's directory, once it has evicted whatever had it. The ID is the service's word.
func (h *homes) enter(session string, evict func()) (dir string, leave func(), err error) {
	if !regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$`).MatchString(session) {
		return "", nil, errors.New("the session's ID cannot name a directory")
	}
	for {
		earlier, free := h.take(session, evict)
		if earlier == nil {
			dir = filepath.Join(h.dir, session)
			touch := func() { _ = os.Chtimes(dir, time.Time{}, time.Now()) } // it may not have been made
			touch()
			return dir, func() { touch(); free() }, nil
		}
		earlier.evict()
		<-earlier.ended
	}
}

// take returns either who has the directory, or a function that frees it.
func (h *homes) take(session string, evict func()) (earlier *tenancy, free func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if earlier := h.used[session]; earlier != nil {
		return earlier, nil
	}
	own := &tenancy{evict, make(chan struct{})}
	h.used[session] = own
	return nil, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.used, session)
		close(own.ended)
	}
}

func (h *homes) expireOften(ctx context.Context, keep time.Duration, log *slog.Logger) {
	for {
		if err := h.expire(time.Now().Add(-keep)); err != nil {
			log.Error("old sessions' files cannot be removed", "error", err)
		}
		select {
		case <-time.After(min(max(keep/10, time.Second), time.Hour)):
		case <-ctx.Done():
			return
		}
	}
}

// expire removes those that have not been used since then.
func (h *homes) expire(then time.Time) error {
	entries, err := os.ReadDir(h.dir)
	for _, entry := range entries {
		earlier, free := h.take(entry.Name(), func() {})
		if earlier != nil {
			continue
		}
		dir := filepath.Join(h.dir, entry.Name())
		if info, missing := os.Lstat(dir); missing == nil && info.IsDir() && info.ModTime().Before(then) {
			err = errors.Join(err, volume.RemoveTree(dir))
		}
		free()
	}
	return err
}
