package box

import (
	"cmp"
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
	// These are there from a loss until it has been told.
	tellClientFile = "lost-for-client"
	tellModelFile  = "lost-for-model"
)

const (
	lossForClient = "the session's sandbox was lost before its files could be fetched, so changes since the end of the last turn may be missing"
	lossForModel  = "[the sandbox was lost, and is started anew: its processes, its shell and /tmp are gone, and changes to its other files " +
		"since the end of the last turn may be missing; look at them before you go on]"
	// goneForModel is for a Pod in which no tool has run since its files were fetched.
	goneForModel = "[the sandbox was lost, and is started anew: its processes, its shell and /tmp are gone. Its other files are as at the " +
		"end of the last turn, without what a process that was left running has written since]"
)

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

// fetch takes the mark away if nothing has run beside the pull.
func (a *ahead) fetch(pull func() error) error {
	a.mu.Lock()
	before := a.touches
	a.mu.Unlock()
	err := pull()
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil && a.marked && a.active == 0 && a.touches == before {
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
		// If these fail, it is still told while this box lasts.
		_, _ = os.WriteFile(b.record(tellClientFile), nil, 0o600), os.Rename(unfetched, b.record(tellModelFile))
		b.tellClient, b.tellModel = true, true
	}
	b.tellClient, b.tellModel = b.tellClient || exists(b.record(tellClientFile)), b.tellModel || exists(b.record(tellModelFile))
}

// dropIfEnded is called with mu held.
func (b *Box) dropIfEnded() {
	if b.live != nil && b.live.hasEnded() {
		b.log.Info("a session's sandbox has ended", "cause", b.live.sandbox.Err())
		b.drop("it had ended")
	}
}

// News returns, once, what the model has to be told of a loss, or "". Call tells it too, with its result.
func (b *Box) News() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.tellModel {
		return ""
	}
	b.tellModel, b.news = false, ""
	_ = os.Remove(b.record(tellModelFile)) // or else it is told again
	return lossForModel
}

// newsAfter returns what goes with the result of a call, given what there was before it. The call that a loss
// has cut short tells of it, since it may be the turn's last.
func (b *Box) newsAfter(r *running, before string) string {
	if r.sandbox.Mirror() != nil && r.hasEnded() {
		b.mu.Lock()
		b.dropIfEnded()
		b.mu.Unlock()
	}
	return cmp.Or(b.News(), before)
}

// takeLoss returns, once, what the client has to be told, or "".
func (b *Box) takeLoss() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.tellClient {
		return ""
	}
	b.tellClient = false
	_ = os.Remove(b.record(tellClientFile)) // or else it is told again
	return lossForClient
}

// Fetch brings the session's directory up to date with a sandbox that has only a copy. Call it at a turn's end,
// before anything reads that directory. The error is safe to show to the tenant, and tells of a loss once.
func (b *Box) Fetch(ctx context.Context) error {
	err := b.fetch(ctx)
	if loss := b.takeLoss(); loss != "" {
		return errors.Join(err, wire.Unavailable("%s", loss))
	}
	return err
}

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
		err = r.ahead.fetch(pull)
	} else {
		err = pull()
	}
	switch {
	case err == nil || ctx.Err() != nil:
		return err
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
