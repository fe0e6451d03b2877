package blob

import (
	"container/list"
	"context"
	"os"
	"sync"
	"time"
)

// mostIdle also bounds how long a replica keeps the bytes of a file that was deleted while a signal was lost.
const mostIdle = time.Hour

// cache counts a replica's copies of blobs, by their paths, and removes the least recently used.
type cache struct {
	most int64

	mu     sync.Mutex
	byPath map[string]*cached
	// idle has those that nobody uses, the oldest first, and bytes is their sum.
	idle  list.List
	bytes int64
}

type cached struct {
	path string
	// turn is held by whoever fills the file, and guards size, which is 0 until then.
	turn chan struct{}
	size int64

	users   int
	dropped bool
	place   *list.Element
	since   time.Time
}

// with calls use while the file is there. It first calls fill, which returns the size, if it is not.
func (c *cache) with(ctx context.Context, path string, fill func() (int64, error), use func() error) error {
	one := c.take(path)
	defer c.give(one)
	select {
	case one.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	_, err := os.Lstat(path)
	if one.size == 0 || err != nil {
		var size int64
		if size, err = fill(); err == nil {
			one.size = max(size, leastCharge)
		}
	}
	if <-one.turn; err != nil {
		return err
	}
	return use()
}

func (c *cache) take(path string) *cached {
	c.mu.Lock()
	defer c.mu.Unlock()
	one := c.byPath[path]
	if one == nil {
		one = &cached{path: path, turn: make(chan struct{}, 1)}
		c.byPath[path] = one
	}
	c.unlist(one)
	one.users++
	return one
}

func (c *cache) give(one *cached) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if one.users--; one.users > 0 {
		return
	} else if one.dropped || one.size == 0 || one.size > c.most {
		c.remove(one)
		return
	}
	one.place, one.since = c.idle.PushBack(one), time.Now()
	for c.bytes += one.size; c.bytes > c.most; {
		c.remove(c.idle.Front().Value.(*cached))
	}
}

// unlist and remove need the lock.
func (c *cache) unlist(one *cached) {
	if one.place != nil {
		c.idle.Remove(one.place)
		one.place, c.bytes = nil, c.bytes-one.size
	}
}

func (c *cache) remove(one *cached) {
	c.unlist(one)
	delete(c.byPath, one.path)
	_ = os.Remove(one.path) // the next start empties the cache
}

// drop is for a blob that has been deleted.
func (c *cache) drop(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if one := c.byPath[path]; one != nil {
		if one.dropped = true; one.users == 0 {
			c.remove(one)
		}
	}
}

func (c *cache) expire(then time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.idle.Len() > 0 && then.Sub(c.idle.Front().Value.(*cached).since) > mostIdle {
		c.remove(c.idle.Front().Value.(*cached))
	}
}
