package saves

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/tree"
)

const (
	// mostInChain bounds the requests of a restore.
	mostInChain = 64
	// smallChanges are never worth a whole save for their size.
	smallChanges = 1 << 20
	// entryBytes is ample for what a name and its attributes take in a stream.
	entryBytes = 256
)

// LeftOut is the error of a save that has succeeded without some of the files.
type LeftOut struct {
	Count int
	// First names one, and says why.
	First string
}

func (l *LeftOut) Error() string {
	return fmt.Sprintf("%d of the session's files or directories were left out of the save; the first is %s", l.Count, l.First)
}

func (l *LeftOut) note(path, why string) {
	if l.Count++; l.Count == 1 {
		l.First = fmt.Sprintf("%.200q: %s", path, why)
	}
}

// Save stores what has changed in the working copy, and returns when any replica can restore it. With running, something
// goes on changing it, so that the session stays marked. It stays so after a failure too.
func (k *Keeper) Save(ctx context.Context, ref store.Ref, fence Fence, running bool) error {
	return k.with(ctx, ref, func(c *local) error {
		k.mu.Lock()
		c.tried = c.marks
		marks := c.marks
		k.mu.Unlock()
		_, err := k.save(ctx, c, fence, func() bool { return running || c.marks != marks })
		return err
	})
}

// CheckIn is Save for a sandbox that has ended. The copy then stays only while there is room, unless the save has failed.
func (k *Keeper) CheckIn(ctx context.Context, ref store.Ref, fence Fence) error {
	return k.with(context.WithoutCancel(ctx), ref, func(c *local) error {
		k.mu.Lock()
		c.sandboxes--
		k.mu.Unlock()
		return k.saveAtRest(ctx, c, fence)
	})
}

// saveAtRest is for a copy that no sandbox has.
func (k *Keeper) saveAtRest(ctx context.Context, c *local, fence Fence) error {
	k.mu.Lock()
	marks := c.marks
	k.mu.Unlock()
	defer k.touch(c.ref)
	latest, err := k.save(ctx, c, fence, func() bool { return c.marks != marks })
	if latest != "" {
		_ = k.relabel(c, c.label.Working, latest) // or else it is restored whole
	}
	if c.tooLarge = nil; errors.Is(err, tree.ErrTooLarge) {
		c.tooLarge = err
	}
	return err
}

// save returns the key of the save that the copy equals, if it knows. stillUnsaved is called with the lock.
func (k *Keeper) save(ctx context.Context, c *local, fence Fence, stillUnsaved func() bool) (latest string, err error) {
	r, err := k.read(ctx, c.ref)
	if wire.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	// amend leaves alone a record that has gone over to another copy.
	amend := func(ctx context.Context, change func(*store.Tx, *record) error) error {
		return k.amend(ctx, c.ref, fence, func(tx *store.Tx, stored *record) error {
			if stored.Copy != r.Copy || stored.latest() != r.latest() {
				return errOvertaken
			}
			return change(tx, stored)
		})
	}
	changing := func() bool {
		k.mu.Lock()
		defer k.mu.Unlock()
		return stillUnsaved()
	}
	if !c.isWorking(r) {
		k.mu.Lock()
		ours := r.Copy == c.id
		k.mu.Unlock()
		if !ours || !r.Unsaved {
			return "", nil
		}
		// It was marked for a sandbox that never started.
		return "", amend(ctx, func(_ *store.Tx, stored *record) error { stored.Unsaved = changing(); return nil })
	}

	known, key := c.manifest()
	base, left := known, &LeftOut{}
	if key != r.latest() || r.wantsWhole(known) {
		base = nil
	}
	w := newPartWriter(ctx, k.config.Objects, c.ref, func(item objects.Item) error {
		return amend(ctx, func(tx *store.Tx, stored *record) error {
			stored.Unsaved = true // in case this replica dies now
			return k.config.Objects.Announce(tx, item)
		})
	})
	now, err := w.write(c.dir, base, tree.Options{Skip: k.config.Skip, MostBytes: k.config.MostBytes, Known: known, LeftOut: left.note})
	if latest = r.latest(); err == nil && (w.begun || r.Unsaved || changing()) {
		err = amend(ctx, func(tx *store.Tx, stored *record) (err error) {
			stored.Unsaved = changing()
			if stored.SavedAt = wire.Now(); !w.begun {
				return nil
			} else if base == nil {
				err = k.discard(tx, stored)
			}
			w.save.At = stored.SavedAt
			stored.Chain, latest = append(stored.Chain, w.save), w.save.Key
			return errors.Join(err, k.config.Objects.Keep(tx, w.save.Item))
		})
	}
	if err != nil {
		if w.begun {
			k.config.Objects.Abandon(c.ref.Workspace, w.save.Item, err)
		} else if !r.Unsaved {
			// If this fails too, the caller's warning is all that there is.
			_ = amend(context.WithoutCancel(ctx), func(_ *store.Tx, stored *record) error { stored.Unsaved = true; return nil })
		}
		if wire.IsNotFound(err) {
			return "", nil
		}
		return "", err
	}
	if c.keepManifest(now, latest); left.Count > 0 {
		return latest, left
	}
	return latest, nil
}

var errOvertaken = errors.New("another copy of the session has been saved meanwhile")

// wantsWhole keeps a chain to about twice what a whole save of its last state would take.
func (r *record) wantsWhole(last *tree.Manifest) bool {
	if last == nil || len(r.Chain) == 0 || len(r.Chain) >= mostInChain {
		return true
	}
	var plain int64
	for _, s := range r.Chain {
		plain += s.Plain
	}
	return plain > 2*(last.Bytes+entryBytes*int64(last.Entries))+smallChanges
}

// Export saves the directory of a session that has run on a server which was alone, and which has stopped. It deletes
// nothing from the storage, since an earlier export may be in use by now. The error may be a *LeftOut.
func Export(ctx context.Context, db *store.DB, to objects.Store, ref store.Ref, dir string, skip func(path string) bool) error {
	err := db.Read(ctx, ref.Workspace, func(tx *store.Tx) error {
		_, err := tx.Session(ref.ID)
		return err
	})
	if wire.IsNotFound(err) {
		return nil // its directory had yet to be removed
	} else if err != nil {
		return err
	}
	w, left := newPartWriter(ctx, to, ref, func(objects.Item) error { return nil }), &LeftOut{}
	if _, err := w.write(dir, nil, tree.Options{Skip: skip, LeftOut: left.note}); err != nil {
		return err
	}
	w.save.At = wire.Now()
	err = db.Write(ctx, ref.Workspace, func(tx *store.Tx) error {
		return records.Put(tx, &record{Session: ref.ID, Chain: []save{w.save}, SavedAt: w.save.At})
	})
	if err == nil && left.Count > 0 {
		return left
	}
	return err
}
