package box

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/tree"
)

// A sandbox in a Pod has only copies of the session's directories. These empty files among its records
// follow what the host's lack. They are on disk because the server may go together with the Pod.
const (
	// unfetchedFile is there while the Pod may have changes that the host has not.
	unfetchedFile = "unfetched"
	// lostFile is there from a loss until that has been told.
	lostFile = "lost"
)

// lostNews holds whether or not anything was changed.
const lostNews = "[the sandbox was lost, and is started anew: its processes, its shell and /tmp are gone. " +
	"Its other files are as they were when they were last fetched, which is normally the end of your last turn]"

// ahead keeps unfetchedFile. It does nothing for a sandbox that shares its files.
type ahead struct {
	mu sync.Mutex
	// mark is the file's path, or "".
	mark   string
	marked bool
	// active counts the calls and jobs, and processes the Processes. touches grows with each use of either.
	active, processes, touches int
}

// busy is told when a call or a job starts and ends.
func (a *ahead) busy(change int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.active += change
	a.touch()
}

// running is told when a Process starts and ends, and with 0 when a turn may use one. Between turns it rests.
func (a *ahead) running(change int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.processes += change; a.processes > 0 && change >= 0 {
		a.touch()
	}
}

func (a *ahead) touch() {
	if a.touches++; a.mark != "" && !a.marked {
		a.marked = os.WriteFile(a.mark, nil, 0o600) == nil // a full disk also refuses the call's record
	}
}

// fetch takes the mark away if nothing has run beside the pull, and nothing is left running.
func (a *ahead) fetch(hasStrays func() bool, pull func() error) error {
	a.mu.Lock()
	before, marked := a.touches, a.marked
	a.mu.Unlock()
	quiet := marked && !hasStrays()
	err := pull()
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil && quiet && a.marked && a.active == 0 && a.touches == before {
		a.marked = os.Remove(a.mark) != nil
	}
	return err
}

// stopped says whether the last pull has worked. Nothing is marked after it.
func (a *ahead) stopped(whole bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.marked && whole {
		_ = os.Remove(a.mark) // or else a loss is told of that never was
	}
	a.mark, a.marked = "", false
}

// lost is asked after stop.
func (r *running) lost() error {
	if mirror := r.sandbox.Mirror(); mirror != nil {
		return mirror.Lost()
	}
	return nil
}

// pushUploads is needed whenever that directory has changed.
func (r *running) pushUploads(ctx context.Context) error {
	if mirror := r.sandbox.Mirror(); mirror != nil {
		// Not given up with its caller, for whom a failure costs the sandbox.
		return mirror.Push(context.WithoutCancel(ctx), filepath.Join(r.dir, uploadsDir))
	}
	return nil
}

// withdrawUpload takes a deleted upload from a Pod at once, as unlinking it does from any other sandbox.
func (m *Manager) withdrawUpload(session store.Ref) {
	if b := m.find(session.Workspace, session.ID); b != nil {
		go func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			if b.live != nil {
				_ = b.live.pushUploads(b.ctx) // the next tool tries again
			}
		}()
	}
}

func (b *Box) record(name string) string { return filepath.Join(b.dir, recordsDir, name) }

// noteLoss is called with mu held while there is no sandbox, so a mark that is there has been left behind.
func (b *Box) noteLoss() {
	if unfetched := b.record(unfetchedFile); exists(unfetched) {
		b.log.Warn("a session's sandbox has gone with changes that were not fetched")
		_ = os.Rename(unfetched, b.record(lostFile)) // or else it is told again
		b.lost.Store(true)
	} else if exists(b.record(lostFile)) {
		b.lost.Store(true)
	}
}

// dropIfEnded is called with mu held.
func (b *Box) dropIfEnded() {
	if b.live != nil && b.live.hasEnded() {
		b.log.Info("a session's sandbox has ended", "cause", b.live.sandbox.Err())
		b.drop("it had ended")
	}
}

// dropIfLost follows a call, so that a loss which has cut it short is known before the model goes on.
func (b *Box) dropIfLost(r *running) {
	if r.sandbox.Mirror() != nil && r.hasEnded() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.dropIfEnded()
	}
}

// TellLoss calls tell, once for each time that a sandbox has gone with changes to the session's files.
// Call it after Sync, Call and Fetch, which find that out.
func (b *Box) TellLoss(tell func()) {
	if b.lost.Swap(false) {
		tell()
		_ = os.Remove(b.record(lostFile)) // or else it is told again
	}
}

// Fetch brings the session's directory up to date with a sandbox that has only a copy. Call it at a turn's end,
// before anything reads that directory. The error is safe to show to the tenant.
func (b *Box) Fetch(ctx context.Context) error { return b.fetch(ctx) }

// fetch pulls the sources, or all. If the sandbox has ended, the directory already has all that is left.
func (b *Box) fetch(ctx context.Context, sources ...string) error {
	b.mu.Lock()
	r := b.live
	b.mu.Unlock()
	if r == nil || r.sandbox.Mirror() == nil {
		return nil
	}
	pull := func() error { return r.sandbox.Mirror().Pull(ctx, sources...) }
	var err error
	if len(sources) == 0 {
		err = r.ahead.fetch(func() bool { return r.hasStrays(ctx) }, pull)
	} else {
		err = pull()
	}
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(err, backend.ErrLeftOut) && len(sources) > 0:
		return nil // the rest can be looked at
	case errors.Is(err, backend.ErrLeftOut):
		return wire.Unavailable("%v; they are lost when the sandbox ends", err)
	case errors.Is(err, tree.ErrTooLarge):
		return wire.TooLarge("the session's files are too many or too large to be fetched from its sandbox, and are lost when that ends; delete some")
	case errors.Is(err, backend.ErrUnreachable) || r.hasEnded():
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.live == r {
			b.drop("it had ended")
		}
		return nil
	}
	b.log.Error("a session's files cannot be fetched", "error", err)
	return wire.Unavailable("the session's files could not be fetched from its sandbox; the server's log has the cause")
}

// Fetch comes before Tree is read.
func (s *Sight) Fetch(ctx context.Context) error {
	if s.box == nil {
		return nil
	}
	var sources []string
	for _, place := range s.Tree {
		sources = append(sources, place.Source)
	}
	return s.box.fetch(ctx, sources...)
}
