package box

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/audit"
	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/saves"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/tools/journal"
	"github.com/paddock/paddock/internal/tools/output"
	"github.com/paddock/paddock/internal/tree"
)

const (
	// givenDir has a name for each blob that a session uses, since a replica's cache may drop its own.
	givenDir = "given"
	// lastSave bounds the one that follows a sandbox's end, for which a stop waits.
	lastSave = 5 * time.Minute
)

// NotSaved reports whether a path in a session's directory stays out of its saves. The rest is made anew for each sandbox.
func NotSaved(path string) bool {
	top, rest, _ := strings.Cut(path, "/")
	if top == recordsDir && rest != "" {
		name, _, _ := strings.Cut(rest, "/")
		return !audit.IsFile(name) && !slices.Contains([]string{journal.FileName, output.Dir(""), unfetchedFile, lostFile}, name)
	}
	return !slices.Contains([]string{workspaceDir, homeDir, outputsDir, reposDir, baselinesDir, recordsDir}, top)
}

// Saves returns nil for a server that is alone, whose sessions' directories are the lasting ones.
func (m *Manager) Saves() *saves.Keeper { return m.config.Saves }

func (m *Manager) sessionsDir() string {
	if m.config.Saves != nil {
		return filepath.Join(m.config.Dir, datadir.CachedSessions)
	}
	return filepath.Join(m.config.Dir, datadir.Sessions)
}

// checkOut comes before anything else touches the directory.
func (b *Box) checkOut(ctx context.Context) error {
	if b.m.config.Saves == nil {
		return nil
	}
	ctx, cancel := b.bounded(ctx)
	defer cancel()
	b.cloning.Lock()
	defer b.cloning.Unlock()
	if b.ctx.Err() != nil {
		return errClosed
	}
	err := b.m.config.Saves.CheckOut(ctx, b.ref(), b.fence)
	b.checkedOut = err == nil
	return b.m.unrestored(b.ref(), err)
}

func (m *Manager) unrestored(ref store.Ref, err error) error {
	if _, worded := errors.AsType[*wire.Error](err); worded || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	m.config.Log.Error("a session's files cannot be restored", "workspace", ref.Workspace, "session", ref.ID, "error", err)
	if errors.Is(err, saves.ErrDamaged) {
		return wire.Unavailable("the session's saved files are damaged or missing in the storage; " +
			"have the operator put back the objects that the server's log names or run paddockd rewind, or create another session")
	} else if errors.Is(err, tree.ErrLater) {
		return wire.Unavailable("the session's files were saved by a later release; have the operator upgrade paddockd")
	}
	return wire.Unavailable("the session's saved files cannot be fetched from the storage; try again, and see the server's log for the cause")
}

// checkIn is called with cloning held, when no process is left.
func (b *Box) checkIn() {
	if b.checkedOut {
		ctx, cancel := context.WithTimeout(b.fence.Context(), lastSave)
		defer cancel()
		b.checkedOut, b.unsaved = false, b.m.unsaved(b.ref(), b.fence, b.m.config.Saves.CheckIn(ctx, b.ref(), b.fence))
	}
}

// Unsaved returns, once and after Close, why the files were not saved then. It is safe to show to the tenant.
func (b *Box) Unsaved() (err error) {
	b.cloning.Lock()
	defer b.cloning.Unlock()
	err, b.unsaved = b.unsaved, nil
	return err
}

// Save returns once any replica can go on with a session's files as they are. With running,
// something is still changing them. The error is safe to show to the tenant.
func (m *Manager) Save(ctx context.Context, ref store.Ref, fence *cluster.Fence, running bool) error {
	return m.unsaved(ref, fence, m.config.Saves.Save(ctx, ref, fence, running))
}

// unsaved is nil without the lease: the next holder tells of what is lost.
func (m *Manager) unsaved(ref store.Ref, fence *cluster.Fence, err error) error {
	if err == nil || fence.Err() != nil {
		return nil
	} else if _, partly := errors.AsType[*saves.LeftOut](err); partly {
		return err
	}
	m.config.Log.Error("a session's files were not saved", "workspace", ref.Workspace, "session", ref.ID, "error", err)
	why := "the server's log has the cause"
	if errors.Is(err, tree.ErrTooLarge) {
		why = err.Error() + "; delete some"
	}
	return errors.New("the session's files were not saved, so their latest changes are lost if it moves to another replica; " +
		"the next turn tries again: " + why)
}

// view gives a replica the files of a session that it may never have run.
func (m *Manager) view(ctx context.Context, ref store.Ref, dir string, h holdings) error {
	if m.config.Saves == nil {
		return nil
	}
	return m.unrestored(ref, m.config.Saves.View(ctx, ref, func() error {
		_, err := (&Box{m: m, spec: Spec{Workspace: ref.Workspace, Session: ref.ID}, dir: dir}).stage(ctx, h)
		return err
	}))
}

// given returns where a session's blob lies for as long as the session uses it.
func (b *Box) given(ctx context.Context, id string) (string, error) {
	if b.m.config.Saves == nil {
		return b.m.config.Blobs.Path(b.spec.Workspace, id), nil
	}
	path := filepath.Join(b.dir, givenDir, id)
	if exists(path) {
		return path, nil
	} else if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, b.m.config.Blobs.With(ctx, b.spec.Workspace, id, func(cached string) error {
		if os.Link(cached, path) == nil {
			return nil
		} else if err := copyFile(cached, path+".new"); err != nil {
			return err
		}
		return os.Rename(path+".new", path)
	})
}

// pruneGiven leaves only the blobs of the session's files.
func (b *Box) pruneGiven(h holdings) {
	if b.m.config.Saves == nil {
		return
	}
	entries, _ := os.ReadDir(filepath.Join(b.dir, givenDir)) // there may be none
	for _, entry := range entries {
		if !slices.ContainsFunc(h.resources, func(r *resource) bool { return r.Blob == entry.Name() }) {
			_ = os.Remove(filepath.Join(b.dir, givenDir, entry.Name())) // it goes with the copy
		}
	}
}
