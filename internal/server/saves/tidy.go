package saves

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/volume"
)

// A copy that is not needed stays for at least leastStay after its last use, since somebody may be reading it or about to
// commit its adoption, and at most mostStay.
const (
	leastStay = time.Minute
	mostStay  = time.Hour
)

// Run calls Tidy until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for {
		k.complain(k.Tidy(ctx, time.Now()))
		select {
		case <-ctx.Done():
			return
		case <-time.After(leastStay):
		}
	}
}

func (k *Keeper) complain(err error) {
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, store.ErrClosed) {
		k.config.Log.Warn("copies of sessions' files cannot be removed yet", "error", err)
	}
}

// Tidy removes the copies of deleted sessions, those whose changes have been given up, and the oldest of those that can be restored.
func (k *Keeper) Tidy(ctx context.Context, then time.Time) (err error) {
	k.mu.Lock()
	newestFirst := slices.SortedFunc(maps.Values(k.copies), func(a, b *local) int { return b.used.Compare(a.used) })
	newestFirst = slices.DeleteFunc(newestFirst, func(c *local) bool { return c.sandboxes+c.waiting > 0 })
	k.mu.Unlock()
	room := k.config.CacheBytes
	for i := 0; i < len(newestFirst) && err == nil; i++ {
		err = k.tidy(ctx, newestFirst[i].ref, func(c *local, used time.Time, givenUp bool) bool {
			if c.size == 0 {
				c.size = volume.Size(c.dir)
			}
			if idle := then.Sub(used); idle > mostStay || idle > leastStay && (givenUp || c.size > room) {
				return true
			}
			room -= c.size
			return false
		})
	}
	return err
}

func (k *Keeper) tidySoon(ref store.Ref) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.copies[ref] != nil {
		go func() { k.complain(k.Remove(ref)) }()
	}
}

// Remove removes the copy of a session that has been deleted, unless a sandbox still has it.
func (k *Keeper) Remove(ref store.Ref) error {
	return k.tidy(context.Background(), ref, func(*local, time.Time, bool) bool { return false })
}

// tidy asks unwanted only about a copy that has nothing which the storage lacks.
func (k *Keeper) tidy(ctx context.Context, ref store.Ref, unwanted func(c *local, used time.Time, givenUp bool) bool) error {
	return k.with(ctx, ref, func(c *local) error {
		k.mu.Lock()
		id, used, inUse := c.id, c.used, c.sandboxes > 0
		k.mu.Unlock()
		if inUse {
			return nil
		}
		r, err := k.read(ctx, ref)
		switch {
		case wire.IsNotFound(err):
		case err != nil:
			return err
		case id != "" && r.Copy == id && r.Unsaved:
			return nil
		case !unwanted(c, used, r.Copy != id && c.label.Equals == ""):
			return nil
		}
		k.mu.Lock()
		wanted := r != nil && !c.used.Equal(used) // since the record was read
		if !wanted {
			c.id = ""
		}
		k.mu.Unlock()
		if wanted {
			return nil
		}
		return errors.Join(c.unclaim(), c.remove())
	})
}
