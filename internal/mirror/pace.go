package mirror

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// The keeper is not trusted, so only what the host side can count is progress. A notice is none.
const (
	// usualPatience is how far a keeper may fall behind, beside what the connection may need to mend itself.
	usualPatience = time.Minute
	// A byte that has moved earns it perByte, and a request perRequest.
	perByte    = time.Second / (16 << 10)
	perRequest = time.Second
	// It is silent while it reads files that have not changed, for which it gets these once in a call.
	perEntryRead = time.Second / 2000
	perMiBRead   = time.Second / 16
)

var errStalled = errors.New("the Pod's keeper has stopped making progress")

// pace follows how long one end waits for the other, and what comes of that.
type pace struct {
	mu      sync.Mutex
	waiting bool
	earned  time.Duration
	// unread are the Sources whose copies this call has the keeper read, until it has been given the time.
	unread []string
}

// wait runs what blocks on the other end, and returns the bytes of a message that it has moved.
func (p *pace) wait(move func() int) {
	p.mu.Lock()
	p.waiting = true
	p.mu.Unlock()
	moved := move()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting, p.earned = false, p.earned+time.Duration(moved)*perByte
}

func (p *pace) request() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.earned += perRequest
}

func (p *pace) reads(source string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unread = append(p.unread, source)
}

// watch calls giveUp if the other end falls behind by more than patience before stop is called. Being ahead earns nothing for later.
// It counts ticks, so that a host which was frozen blames nobody.
func (p *pace) watch(patience time.Duration, giveUp func()) (stop func()) {
	p.mu.Lock()
	p.earned, p.unread = 0, nil
	p.mu.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		tick := patience / 50
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for left := patience; ; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			var unread []string
			p.mu.Lock()
			if left, p.earned = max(left, min(left+p.earned, patience)), 0; p.waiting {
				left -= tick
			}
			if left <= 0 {
				unread, p.unread = p.unread, nil
			}
			p.mu.Unlock()
			for _, source := range unread {
				left += timeToRead(ctx, source)
			}
			if left <= 0 && len(unread) == 0 {
				giveUp()
				return
			}
		}
	}()
	return func() { cancel(); <-done }
}

// timeToRead goes by the host's directory, since what the copy has beyond that travels.
func timeToRead(ctx context.Context, dir string) time.Duration {
	var entries, bytes int64
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // what cannot be read is passed over
		if err != nil {
			return ctx.Err()
		}
		entries++
		if info, err := entry.Info(); err == nil {
			if stat, ok := info.Sys().(*syscall.Stat_t); ok {
				bytes += min(info.Size(), stat.Blocks*512) // holes are not read
			}
		}
		return ctx.Err()
	})
	return time.Duration(entries)*perEntryRead + time.Duration(bytes>>20)*perMiBRead
}
