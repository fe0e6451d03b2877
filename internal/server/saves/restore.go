package saves

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/tree"
)

// CheckOut makes this replica's copy the working one, and restores it unless it was. If it succeeds, CheckIn must follow.
func (k *Keeper) CheckOut(ctx context.Context, ref store.Ref, fence Fence) error {
	return k.with(ctx, ref, func(c *local) error {
		vanished := c.label != label{} && !exists(c.dir)
		var r *record
		err := k.amend(ctx, ref, fence, func(_ *store.Tx, stored *record) error {
			k.mu.Lock()
			defer k.mu.Unlock()
			stored.Damaged = ""
			if r = stored; vanished && c.isWorking(r) {
				c.id = ""
			}
			// The CheckIn of an earlier sandbox may have cleared the mark of a call that is yet to run.
			due := c.marks != c.tried
			if k.adopt(ref, r); due {
				r.Unsaved = true
				c.marks++
			}
			return nil
		})
		if err == nil && !c.isWorking(r) {
			if err = k.restore(ctx, c, r); err == nil {
				err = k.describe(ctx, c, r.latest())
			}
		}
		if found, is := errors.AsType[*damageError](err); is {
			err = errors.Join(err, k.amend(ctx, ref, fence, func(_ *store.Tx, stored *record) error { stored.Damaged = found.key; return nil }))
		}
		if err == nil {
			err = errors.Join(k.relabel(c, r.Copy, ""), c.unclaim())
		}
		if err == nil {
			k.mu.Lock()
			defer k.mu.Unlock()
			c.sandboxes++
		}
		return err
	})
}

// describe gives the next save of a restored copy something to differ from.
func (k *Keeper) describe(ctx context.Context, c *local, key string) error {
	known, of := c.manifest()
	if of == key {
		return nil
	}
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	m, err := tree.Scan(ctx, root, tree.Options{Skip: k.config.Skip, Known: known})
	if err == nil {
		c.keepManifest(m, key)
	}
	return err
}

// View brings a copy up to the last save, unless it is the working one, so that it can be read for the next minute. It changes nothing
// in the store, and any replica may call it. finish adds what is not saved. It is not called if a sandbox has the copy, or there is no save.
func (k *Keeper) View(ctx context.Context, ref store.Ref, finish func() error) error {
	if k.touch(ref) {
		return nil
	}
	return k.with(ctx, ref, func(c *local) error {
		defer k.touch(ref)
		for failed := ""; !k.touch(ref); {
			r, err := k.read(ctx, ref)
			switch {
			case err != nil:
				return err
			case c.isWorking(r):
				return finish()
			case r.latest() == "":
				return c.remove()
			}
			if err = k.restore(ctx, c, r); err == nil {
				return finish()
			} else if !errors.Is(err, ErrDamaged) || failed == r.latest() {
				return err
			}
			failed = r.latest() // its holder may have just replaced the chain
		}
		return nil
	})
}

// touch reports whether a sandbox has the copy.
func (k *Keeper) touch(ref store.Ref) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	c := k.copies[ref]
	if c != nil {
		c.used = time.Now()
	}
	return c != nil && c.sandboxes > 0
}

// restore makes the directory equal to the last save, and fetches only what it lacks.
func (k *Keeper) restore(ctx context.Context, c *local, r *record) (err error) {
	have := 0
	if exists(c.dir) {
		have = 1 + slices.IndexFunc(r.Chain, func(s save) bool { return s.Key == c.label.Equals })
	}
	if have > 0 && have == len(r.Chain) {
		return nil
	}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("cannot restore the session's files: %w", err), c.remove())
		}
	}()
	if err = c.unlabel(); err == nil && have == 0 {
		err = c.remove()
	}
	if err = errors.Join(err, os.MkdirAll(c.dir, 0o700)); err != nil {
		return err
	}
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, s := range r.Chain[have:] {
		if err := k.apply(ctx, s, root); err != nil {
			return err
		}
	}
	return k.relabel(c, "", r.latest())
}

// ErrDamaged says that the storage has answered, and lacks a save or has it changed. No retry mends that.
var ErrDamaged = errors.New("a save is damaged or missing")

// damageError is an ErrDamaged that names its save.
type damageError struct {
	key   string
	cause error
}

func (d *damageError) Error() string   { return fmt.Sprintf("%v: %s.*: %v", ErrDamaged, d.key, d.cause) }
func (d *damageError) Unwrap() []error { return []error{ErrDamaged, d.cause} }

func (k *Keeper) apply(ctx context.Context, s save, root *os.Root) error {
	parts := &partReader{ctx: ctx, from: k.config.Objects, save: s}
	defer parts.close()
	plain, err := zstd.NewReader(parts, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(mostWindow))
	if err != nil {
		return err
	}
	defer plain.Close()
	// It has no bound on bytes, which may have been higher when it was saved.
	in := bufio.NewReader(unpacked{plain})
	if err = tree.Apply(ctx, in, root, tree.Options{Skip: k.config.Skip}); err == nil {
		// The checksum is at the very end.
		if _, err = in.ReadByte(); err == nil {
			err = tree.ErrMalformed
		} else if errors.Is(err, io.EOF) {
			err = nil
		}
	}
	switch {
	case parts.failed != nil && !errors.Is(parts.failed, fs.ErrNotExist):
		return parts.failed
	case parts.failed != nil, errors.Is(err, tree.ErrCut), errors.Is(err, tree.ErrMalformed):
		return &damageError{s.Key, cmp.Or(parts.failed, err)}
	}
	return err
}

// unpacked tells what cannot be decompressed apart from a failure of this replica's disk.
type unpacked struct{ io.Reader }

func (u unpacked) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", tree.ErrMalformed, err)
	}
	return n, err
}
