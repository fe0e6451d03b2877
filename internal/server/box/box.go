package box

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

var errClosed = wire.Unavailable("the session's sandbox has been closed")

// Box is a session's sandbox. Its methods may be called concurrently.
type Box struct {
	m    *Manager
	spec Spec
	dir  string
	log  *slog.Logger
	// fence is checked by all that it writes.
	fence *cluster.Fence
	// ctx ends with Close.
	ctx context.Context
	end context.CancelFunc
	// stale is set when the store may have changed since it was read.
	stale atomic.Bool
	// lost is set from a loss of changes until that has been told.
	lost atomic.Bool

	// cloning is held apart from mu, so that a long clone does not keep a credential in use. It guards failed,
	// which has the sealed token that each repository has failed with.
	cloning sync.Mutex
	failed  map[string]string
	// It also guards these: whether the directory is checked out of the saves, and why it was not saved at the end.
	checkedOut bool
	unsaved    error

	collecting sync.Mutex

	// mu guards what follows.
	mu   sync.Mutex
	live *running
	// uncloned are the repositories that were missing when the store was last read.
	uncloned []*resource
	// news is for the model, with the next result.
	news string
}

func (b *Box) ref() store.Ref { return store.Ref{Workspace: b.spec.Workspace, ID: b.spec.Session} }

// worded keeps the host's paths and settings from the tenant.
func (b *Box) worded(err error) error {
	if _, worded := errors.AsType[*wire.Error](err); worded || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	b.log.Error("a session's sandbox has failed", "error", err)
	return wire.Unavailable("the session's sandbox has failed; the server's log has the cause")
}

// bounded returns a context that Close ends too.
func (b *Box) bounded(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(b.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// holdings is all that the store says about a session's sandbox.
type holdings struct {
	resources []*resource
	skills    []heldSkill
	variables []Variable
}

func (m *Manager) holdings(ctx context.Context, spec Spec) (h holdings, err error) {
	err = m.config.DB.Read(ctx, spec.Workspace, func(tx *store.Tx) (err error) {
		if _, err = tx.Session(spec.Session); err != nil {
			return err
		}
		if h.resources, err = resourcesOf(tx, spec.Session); err != nil {
			return err
		}
		if h.skills, err = skillsOf(tx, spec.Session); err != nil || len(spec.VaultIDs) == 0 {
			return err
		}
		h.variables, err = m.config.Secrets.Variables(tx, spec.VaultIDs)
		return err
	})
	return h, err
}

// ready returns a sandbox that is in step with the store. Unless it is needed, one that a clone would only
// replace is not started.
func (b *Box) ready(ctx context.Context, needed bool) (_ *running, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return nil, errClosed
	}
	if b.dropIfEnded(); b.live == nil {
		b.noteLoss()
	} else {
		b.live.ahead.running(0)
	}
	if !b.stale.Swap(false) && b.live != nil {
		return b.live, nil
	}
	defer func() {
		if err != nil {
			b.drop("it had failed")
		}
	}()
	h, err := b.m.holdings(ctx, b.spec)
	if err != nil {
		return nil, err
	}
	mounts, err := b.stage(ctx, h)
	if err != nil {
		return nil, err
	}
	if b.live != nil && reflect.DeepEqual(mounts, b.live.mounts) {
		return b.live, errors.Join(b.live.setVariables(h.variables), b.live.pushUploads(ctx))
	}
	b.drop("the session's resources have changed")
	if !needed && len(b.uncloned) > 0 {
		return nil, nil
	}
	ctx, cancel := b.bounded(ctx)
	defer cancel()
	b.live, err = b.m.start(ctx, launch{
		name: b.spec.Session, dir: b.dir, ceiling: b.m.ceiling(b.spec.Workspace), tenant: b.spec.tenant(),
		mounts: mounts, variables: h.variables, later: len(b.spec.VaultIDs) > 0, log: b.log, witness: b.m.witness(b.spec, wire.FromSandbox),
	})
	if err == nil && b.fence != nil {
		// Close would wait for mu, whose holder may be waiting for the very database that is out of reach.
		b.live.unwatch = context.AfterFunc(b.fence.Context(), b.live.end)
	}
	return b.live, err
}

// drop is called with mu held.
func (b *Box) drop(why string) {
	if b.live != nil {
		b.live.stop()
		b.news = "[the sandbox was started anew, because " + why + ": its processes, its shell and /tmp are gone, and its other files are kept]"
		if b.live.lost() != nil {
			b.news = lostNews
			b.noteLoss()
		}
		b.live = nil
	}
}

// refresh stops a sandbox whose credentials it cannot bring up to date.
func (b *Box) refresh(ctx context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.live == nil {
		return
	}
	h, err := b.m.holdings(ctx, b.spec)
	if err == nil {
		err = b.live.setVariables(h.variables)
	}
	if err != nil {
		b.log.Warn("a sandbox is stopped, because its credentials cannot be changed", "error", err)
		b.drop("its credentials have changed")
	}
}

// Sync brings in the resources and credentials as they are now, and clones the repositories that are missing.
// Call it in each turn before the first tool. It is cheap if nothing has changed. A Problem is returned once for
// each Box and token. The error is safe to show to the tenant.
func (b *Box) Sync(ctx context.Context) (problems []Problem, err error) {
	b.cloning.Lock()
	defer b.cloning.Unlock()
	if _, err := b.ready(ctx, false); err != nil {
		return nil, b.worded(err)
	}
	b.mu.Lock()
	uncloned := slices.Clone(b.uncloned)
	b.mu.Unlock()
	for _, repository := range uncloned {
		if token, tried := b.failed[repository.ID]; tried && token == string(repository.Sealed) {
			continue
		}
		problem, err := b.clone(ctx, repository)
		if err != nil {
			return problems, b.worded(err)
		} else if problem != nil {
			b.failed[repository.ID], problems = string(repository.Sealed), append(problems, *problem)
		}
		b.stale.Store(true)
	}
	_, err = b.ready(ctx, true)
	return problems, b.worded(err)
}

// Close ends the sandbox and keeps its files. It returns when no process is left.
func (b *Box) Close() {
	b.end()
	b.cloning.Lock()
	defer b.cloning.Unlock()
	b.mu.Lock()
	b.drop("it was closed")
	b.mu.Unlock()
	b.checkIn()
	b.m.unlist(b)
}
