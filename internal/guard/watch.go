package guard

import (
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

const (
	// armDelay spares a short run the milliseconds that closing inotify costs.
	armDelay = 20 * time.Millisecond
	// sweepInterval catches what raises no event, such as a write through a hard link.
	sweepInterval = time.Second
	// pollInterval applies while some directory cannot be watched.
	pollInterval = 50 * time.Millisecond
	// breather batches events, so that a busy directory costs little.
	breather = 2 * time.Millisecond
)

// interest says which changes in one directory matter.
type interest struct {
	names map[string]bool
	all   bool
	// writes asks for changes to content too.
	writes bool
}

// event is a change in a watched directory.
type event struct {
	dir, name string
	// relevant is set if an interest asked for it.
	relevant bool
	// replaced is set if the name was created, removed or renamed.
	replaced bool
	deleted  bool
	// overflow says that events were lost.
	overflow bool
}

func (p *pass) interestIn(dir string) *interest {
	if p.interests[dir] == nil {
		p.interests[dir] = &interest{names: map[string]bool{}}
	}
	return p.interests[dir]
}

func (p *pass) watchName(path string) {
	if p.phase == running && path != "/" {
		p.interestIn(parent(path)).names[filepath.Base(path)] = true
	}
}

func (p *pass) watchWrites(path string) {
	if p.watchName(path); p.phase == running {
		p.interestIn(parent(path)).writes = true
	}
}

func (p *pass) watchAll(dir string) {
	if p.phase == running {
		p.interestIn(dir).all = true
	}
}

// Watch keeps the guards up until Close, and returns at once. Call it once.
//
// restore is given every cover whenever one may have dropped, and must not call
// the Guard. stop is called at most once, and must end the sandbox.
func (g *Guard) Watch(restore func([]plan.Cover) error, stop func(error)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.restore, g.stop = restore, stop
	go g.loop()
}

// Check makes one pass now. Before Watch it has no way to restore a cover, and does nothing.
func (g *Guard) Check() {
	g.locked(func() error {
		g.env.relist = true
		_, err := g.keepUp(nil)
		return err
	})
}

// locked runs work if the guard is watching, and reports whether it still is.
func (g *Guard) locked(work func() error) bool {
	g.mu.Lock()
	if g.closed || g.stopped || g.restore == nil {
		g.mu.Unlock()
		return false
	}
	err := work()
	g.stopped = err != nil
	g.mu.Unlock()
	if err != nil {
		g.stop(err) // unlocked, because it may lead to Close
	}
	return err == nil
}

// keepUp makes a pass and acts on it.
func (g *Guard) keepUp(touched map[string]bool) (*pass, error) {
	p := g.reconcile(running, touched)
	if p.dropped != "" {
		if err := g.restore(slices.Clone(g.covers)); err != nil {
			p.fail(failure("restore the guard on", p.dropped, err, "it changed during the run: check it, then run again"))
		}
	}
	if err := g.record.update(g.snapshot()); err != nil {
		p.fail(stateFailure(g.cfg.StateDir, err))
	}
	return p, p.err
}

func (g *Guard) loop() {
	select {
	case <-g.done:
		return
	case <-time.After(armDelay):
	}
	var w watcher
	defer g.disarm(&w)
	g.locked(func() error {
		w.events = newNotifier()
		g.events = w.events
		err := g.turn(&w)
		g.warnOfTrackedHides(anyIndex)
		return err
	})
	for g.locked(func() error { return g.turn(&w) }) {
		if w.events == nil {
			select {
			case <-g.done:
			case <-time.After(time.Until(w.due)):
			}
			continue
		}
		if w.idle {
			time.Sleep(breather)
		}
		w.err = w.events.wait(time.Until(w.due))
	}
}

// watcher is the state of the loop.
type watcher struct {
	// events is nil where changes can only be polled for.
	events *notifier
	// due is when the next pass is made, event or not.
	due time.Time
	// complete is set while every change raises an event.
	complete bool
	// idle is set after events that did not matter.
	idle bool
	err  error
}

func (g *Guard) disarm(w *watcher) {
	g.mu.Lock()
	g.events = nil
	g.mu.Unlock()
	if w.events != nil {
		w.events.close()
	}
}

// turn reads the waiting events, and makes a pass if they or the clock call for one.
func (g *Guard) turn(w *watcher) error {
	var events []event
	if w.events != nil {
		var err error
		events, err = w.events.drain()
		if err = errors.Join(w.err, err); err != nil {
			return failure("watch", g.cfg.Workspace, err, "run again")
		}
	}
	touched, matters := g.sift(events)
	if w.idle = !matters && time.Now().Before(w.due); w.idle {
		return nil
	}
	g.env.relist = g.env.relist || !w.complete
	p, err := g.keepUp(touched)
	fresh, watched := false, false
	if w.events != nil {
		fresh, watched = w.events.watch(p.interests)
	}
	w.complete = watched && !fresh
	switch w.due = time.Now(); {
	case fresh: // something may have changed before its directory was watched
	case p.again:
		w.due = w.due.Add(5 * breather)
	case watched:
		w.due = w.due.Add(sweepInterval)
	default:
		w.due = w.due.Add(max(pollInterval, 10*time.Since(p.now)))
	}
	return err
}

// sift returns the paths that were replaced, and whether any event calls for a pass.
func (g *Guard) sift(events []event) (touched map[string]bool, matters bool) {
	touched = map[string]bool{}
	for _, e := range events {
		switch {
		case e.overflow:
			e.relevant, g.env.relist = true, true
			for path, h := range g.held {
				touched[path] = !h.node.isDir()
			}
		case e.dir == g.cfg.Workspace && isEnvName(e.name):
			e.relevant = true
			g.env.add(e.name)
		case e.name == "config.lock" && e.deleted:
			// Git renames the lock when it succeeds, and deletes it when it cannot.
			g.explainConfig(e.dir + "/config")
		}
		if e.relevant && e.replaced {
			touched[gitrepo.Join(e.dir, e.name)] = true
		}
		matters = matters || e.relevant
	}
	return touched, matters
}

func (g *Guard) explainConfig(path string) {
	const topic = "config.lock"
	if h := g.held[path]; h == nil || h.kind != plan.ReadOnly || g.said[topic] {
		return
	}
	g.said[topic] = true
	name := g.short(path)
	if repo := g.cfg.Repo; repo != nil && path == repo.CommonDir+"/config" {
		name = ".git/config"
	}
	g.say("git cannot record tracking branches, remotes or settings, even where it says that it did: %s is read-only\nallow it with --unprotect %s",
		g.show(path), text.Shell(name))
}
