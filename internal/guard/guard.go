// Package guard protects the paths of a live checkout that the host would later
// trust or run. It decides which covers a sandbox needs, and watches from the
// host for what a mount cannot do: paths that appear, and files that are replaced.
//
// One function, reconcile, does both. It runs at the start, on every relevant
// change and at the end, and compares what it finds with what it found last time.
package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

// Rule is one path from the policy.
type Rule struct {
	// Path is absolute and expanded. It may be missing, or pass through symbolic links.
	Path   string
	Origin policy.Origin
}

// Config says what to guard.
type Config struct {
	Workspace, Home string
	Getenv          func(string) string
	// Repo is nil outside a repository.
	Repo *gitrepo.Repo
	// StateDir is this workspace's state directory. It need not exist.
	StateDir string
	// Writable lists the real host paths that are writable inside.
	Writable []string
	// Readonly and Hide are the user's rules.
	Readonly, Hide []Rule
	// Unprotect lifts the built-in guards at or beneath each path.
	Unprotect []Rule
	// Trusted lists files that the host relies on. They are read-only whatever
	// Unprotect says.
	Trusted []string
	// UserFiles are the user's own settings, which get a built-in guard.
	UserFiles []string
	// Fixed are the caller's own covers. They are restored like any other, and
	// their paths are never quarantined.
	Fixed []plan.Cover
	// FixedMounts says that the back end mounts only at the start, and never on a link.
	FixedMounts bool
	// Private is set for a private workspace. Only Fixed covers apply in it.
	Private Private
	// Anchor, if set, is a directory of the host's that a mount keeps out of sight.
	// The run is stopped if the host puts another in its place.
	Anchor string
	// Diversions are guarded files whose saves are kept elsewhere.
	Diversions []Diversion
	// Notify shows a message to the user. It must not call the Guard.
	Notify func(message string)
	// Log, if set, records what is too ordinary to interrupt the user for.
	Log func(message string)
}

// Guard protects one workspace for one run. It is safe for concurrent use.
type Guard struct {
	cfg Config
	// areas is Config.Writable, for look-up.
	areas hostpath.Tree[bool]
	// grace is how long the host may take between removing a guarded file and
	// writing its successor.
	grace time.Duration

	mu sync.Mutex
	// held has every real path that is or was covered.
	held map[string]*holding
	// absent has the real paths, on the way to a guarded one, that a sandbox could create.
	absent map[string]bool
	covers []plan.Cover
	loose  map[string]looseLink
	// traps are the guarded paths that were missing at the last pass.
	traps []string

	// gitDirs are the git directories that predate the run. Others are vetted.
	gitDirs map[string]*gitDir
	// sites are the places where git looks for a .git, and whether that predates the run.
	sites map[string]bool
	// stamps identify indexes and to-do lists as they were at the start.
	stamps map[string]string

	// anchor is what Config.Anchor was at the start.
	anchor node

	lifts  []lift
	lifted map[string]bool
	env    envFiles

	strikes map[string]int
	moved   int
	// adopted is when a diverted file was last saved.
	adopted time.Time
	// aside has what had to be quarantined beside its old name.
	aside  map[string]bool
	copies []fileCopy

	said   map[string]bool
	record *record
	// crashed marks a Guard that stands in for a run that never closed.
	crashed bool
	// hidesChecked is set once hide rules have been compared with the index.
	hidesChecked bool

	restore func([]plan.Cover) error
	stop    func(error)
	events  *notifier
	// armed is set once the loop has taken events over, and so will close it.
	armed   bool
	done    chan struct{}
	stopped bool
	closed  bool
}

// New cleans up after any run that crashed, and works out the covers. The caller
// must call Close, even if no sandbox starts.
func New(cfg Config) (*Guard, error) {
	workspace, err := filepath.EvalSymlinks(cfg.Workspace)
	if err != nil {
		return nil, failure("open the workspace", cfg.Workspace, err, "check that it exists")
	}
	cfg.Workspace = workspace
	if cfg.Getenv == nil {
		cfg.Getenv = os.Getenv
	}
	if !filepath.IsAbs(cfg.StateDir) {
		return nil, fmt.Errorf("the state directory %q is not an absolute path\nset HOME or XDG_STATE_HOME", cfg.StateDir)
	}
	if err := recoverCrashes(cfg); err != nil {
		return nil, err
	}
	g := newGuard(cfg)
	g.planLifts()
	if p := g.reconcile(starting, nil); p.err != nil {
		return nil, p.err
	}
	if err := g.checkLifts(); err != nil {
		return nil, err
	}
	if g.record, err = createRecord(cfg.StateDir, g.snapshot()); err != nil {
		return nil, stateFailure(cfg.StateDir, err)
	}
	g.warnOfTrackedHides(smallIndex)
	return g, nil
}

func newGuard(cfg Config) *Guard {
	areas := make(hostpath.Tree[bool], len(cfg.Writable))
	for _, root := range cfg.Writable {
		areas[root] = true
	}
	if cfg.Private.Path != "" {
		areas[cfg.Private.Path] = false
	}
	return &Guard{
		cfg:     cfg,
		areas:   areas,
		grace:   500 * time.Millisecond,
		held:    map[string]*holding{},
		absent:  make(map[string]bool, 48),
		loose:   map[string]looseLink{},
		gitDirs: map[string]*gitDir{},
		sites:   map[string]bool{},
		stamps:  map[string]string{},
		lifted:  map[string]bool{},
		strikes: map[string]int{},
		aside:   map[string]bool{},
		said:    map[string]bool{},
		done:    make(chan struct{}),
	}
}

// Covers returns what the sandbox needs, with each parent before what it holds.
// Pins come first, apart from those beneath another kind of cover, which are left out.
func (g *Guard) Covers() []plan.Cover {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.covers)
}

// Hidden returns the existing paths whose content is hidden, without Config.Fixed.
func (g *Guard) Hidden() []string { return g.paths(plan.Hide, plan.Replace) }

// Protected returns the existing paths that are read-only, without Config.Fixed.
func (g *Guard) Protected() []string { return g.paths(plan.ReadOnly) }

// Missing returns the guarded paths that do not exist, which a run would quarantine.
func (g *Guard) Missing() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.traps)
}

func (g *Guard) paths(kinds ...plan.CoverKind) []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var paths []string
	for _, cover := range g.covers {
		if slices.Contains(kinds, cover.Kind) && !g.held[cover.Path].fixed {
			paths = append(paths, cover.Path)
		}
	}
	return paths
}

// Close makes a last pass and reports what the run left behind. Call it once
// every process of the sandbox is dead. It restores nothing.
func (g *Guard) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	g.closed = true
	close(g.done)
	if g.events != nil {
		// The pass below sees every change. Only a passing config.lock would be lost.
		events, _ := g.events.drain()
		g.sift(events)
		if g.armed {
			g.events.interrupt()
		} else {
			g.events.close()
		}
	}
	p := g.reconcile(ending, nil)
	g.finishCopies()
	p.report()
	g.warnOfTrackedHides(anyIndex)
	if p.err != nil {
		g.say("%s", p.err)
	}
	// A record that stays makes the next start try again.
	g.record.close(p.err == nil)
}
