package saves

import (
	"context"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Resave saves a working copy that no sandbox has, and that CheckIn has failed on or never got to. It returns nil if there is none.
func (k *Keeper) Resave(ctx context.Context, ref store.Ref, fence Fence) error {
	return k.with(ctx, ref, func(c *local) error {
		if r, err := k.stranded(ctx, c); r == nil {
			return err
		} else if c.tooLarge != nil {
			return c.tooLarge // only a sandbox can make it smaller
		}
		err := k.saveAtRest(ctx, c, fence)
		if err == nil {
			k.config.Log.Info("a session's files are saved after all", "workspace", ref.Workspace, "session", ref.ID)
		}
		return err
	})
}

// Stranded returns the sessions whose latest changes only this replica has, with no sandbox whose end would save them.
func (k *Keeper) Stranded(ctx context.Context) (refs []store.Ref, err error) {
	k.mu.Lock()
	unused := slices.DeleteFunc(slices.Collect(maps.Values(k.copies)), func(c *local) bool { return c.sandboxes > 0 })
	k.mu.Unlock()
	for i := 0; i < len(unused) && err == nil; i++ {
		err = k.with(ctx, unused[i].ref, func(c *local) error {
			r, err := k.stranded(ctx, c)
			if r != nil && r.Unsaved {
				refs = append(refs, c.ref)
			}
			return err
		})
	}
	return refs, err
}

// stranded returns the record of a copy that is for Resave, and otherwise nil.
func (k *Keeper) stranded(ctx context.Context, c *local) (*record, error) {
	k.mu.Lock()
	inUse := c.sandboxes > 0
	k.mu.Unlock()
	if inUse || c.label.Working == "" || c.label.Equals != "" || !exists(c.dir) {
		return nil, nil
	}
	switch r, err := k.read(ctx, c.ref); {
	case wire.IsNotFound(err):
		return nil, nil
	case err != nil || !c.isWorking(r):
		return nil, err
	default:
		return r, nil
	}
}
