package guard

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/plan"
)

type phase uint8

const (
	starting phase = iota
	running
	ending
)

// pass is one look at everything that is guarded.
type pass struct {
	*Guard
	phase phase
	now   time.Time
	nodes map[string]node
	// wanted has the covers that this pass found a need for.
	wanted  map[string]*holding
	missing []string
	// vetted has the git directories that were born in the run.
	vetted  map[string]bool
	visited int
	// interests says which changes call for another pass.
	interests map[string]*interest
	// dropped is a path whose cover may not be in place.
	dropped string
	// newlyMasked has the .env files to announce once their covers are in place.
	newlyMasked []string
	// again asks for another pass soon.
	again bool
	err   error
}

// holding is a cover, with what lay beneath it when it was last seen.
type holding struct {
	kind  plan.CoverKind
	data  []byte
	fixed bool
	node  node
	// original is set while the cover that the sandbox started with is in place.
	original bool
	// untouched is set while the file is in every way as it was at the start.
	untouched bool
	// born marks a directory that the sandbox may have made.
	born bool
	// gone is when the path was first found missing.
	gone time.Time
	// digest identifies the content, once that has been read.
	digest string
	// returned marks a file that was let back in for being unchanged.
	returned bool
}

func (g *Guard) newPass(phase phase) *pass {
	return &pass{
		Guard:     g,
		phase:     phase,
		now:       time.Now(),
		nodes:     make(map[string]node, 48),
		wanted:    map[string]*holding{},
		vetted:    map[string]bool{},
		interests: map[string]*interest{},
	}
}

// reconcile quarantines what should not be there, and brings the covers up to
// date. touched has the paths that were created, removed or renamed since the last pass.
func (g *Guard) reconcile(phase phase, touched map[string]bool) *pass {
	p := g.newPass(phase)
	p.keepLooseLinks(touched)
	p.guardRules()
	p.guardProjectFiles()
	p.guardGit()
	p.guardEnv()
	p.checkAnchor()
	for _, cover := range g.cfg.Fixed {
		kept := g.cfg.Private.onHost(cover.Path)
		p.watchName(kept)
		n, _ := lstat(kept)
		if h := p.want(cover.Path, n, cover.Kind); h.kind == cover.Kind {
			h.data, h.fixed = cover.Data, true
		}
	}
	p.settle(touched)
	return p
}

// fail keeps the first error. The pass goes on, so that one obstacle cannot
// shield everything after it.
func (p *pass) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *pass) want(path string, n node, kind plan.CoverKind) *holding {
	h := p.wanted[path]
	if h == nil {
		h = &holding{kind: kind, node: n}
		p.wanted[path] = h
	} else if kind.Strength() > h.kind.Strength() {
		h.kind = kind
	}
	return h
}

// settle makes this pass's findings the Guard's, and notes whether a cover dropped.
func (p *pass) settle(touched map[string]bool) {
	for path, old := range p.held {
		if p.wanted[path] != nil || !old.gone.IsZero() {
			continue
		}
		// A cover that is no longer needed cannot be taken off, but is not kept up either.
		if n, _ := lstat(path); old.born || n.exists() && !p.absent[path] {
			delete(p.held, path)
		} else {
			old.gone, old.original = p.now, false
		}
	}
	for path, h := range p.wanted {
		old := p.held[path]
		kept := old != nil && old.gone.IsZero() && old.node.sameFile(h.node) && !touched[path]
		// A reused inode number shows in the change time. A pinned directory's
		// changes all the time, and what it holds gives a replacement away.
		unchanged := kept && (old.node == h.node || h.kind == plan.Pin && h.node.isDir())
		if (!unchanged || old.kind != h.kind) && h.node.exists() && (p.dropped == "" || len(path) > len(p.dropped)) {
			p.dropped = path
		}
		h.original = p.phase == starting || kept && old.original && old.kind == h.kind
		h.untouched = p.phase == starting || unchanged && old.untouched
		p.followContent(path, old, h)
		p.held[path] = h
		if !h.node.isDir() {
			delete(p.absent, path)
		}
	}
	p.covers = orderCovers(p.wanted)
	if p.phase == starting && p.cfg.FixedMounts {
		p.findLooseLinks()
	}
	p.covers = slices.DeleteFunc(p.covers, p.isLoose)
	p.traps = slices.DeleteFunc(p.missing, p.sealed)
	slices.Sort(p.traps)
}

// followContent keeps the digest by which a read-only file is known if it comes back.
func (p *pass) followContent(path string, old, h *holding) {
	switch {
	case old != nil && old.node == h.node && old.digest != "":
		h.digest, h.returned = old.digest, old.returned
		return
	case h.fixed || h.kind == plan.Replace || p.phase == starting || p.phase == ending && (old == nil || !old.returned):
		return
	}
	h.digest = digest(path, h.node)
	if old == nil || !old.returned || !old.node.sameFile(h.node) {
		return
	}
	// Whoever wrote it back may still have it open, and no mount stops that.
	if h.returned = h.digest == old.digest; !h.returned {
		p.say("%s was removed, written again and then changed during the run\ncheck it: the sandbox may have made that change", p.show(path))
	}
}

func orderCovers(wanted map[string]*holding) []plan.Cover {
	var pins, others []plan.Cover
	for _, path := range slices.Sorted(maps.Keys(wanted)) {
		h := wanted[path]
		redundant := false
		for dir := parent(path); dir != "" && !redundant; dir = parent(dir) {
			if above := wanted[dir]; above != nil {
				redundant = above.kind == plan.Hide ||
					above.kind == plan.ReadOnly && !h.fixed && h.kind.Strength() <= plan.ReadOnly.Strength()
			}
		}
		switch cover := (plan.Cover{Kind: h.kind, Path: path, Data: h.data}); {
		case redundant:
		case h.kind == plan.Pin:
			pins = append(pins, cover)
		default:
			others = append(others, cover)
		}
	}
	return append(pins, others...)
}

// parent returns the directory of a clean, absolute path, and "" for the root.
func parent(path string) string {
	dir, name := filepath.Split(path)
	if name == "" {
		return ""
	}
	return dir[:max(1, len(dir)-1)]
}

// writable reports whether a real path lies in an area that is writable inside.
func (g *Guard) writable(path string) bool {
	if path == "" {
		return false
	}
	_, is, _ := g.areas.Nearest(path)
	return is
}

// movable reports whether a sandbox could create, rename or remove a real path,
// were there no covers.
func (g *Guard) movable(path string) bool { return g.writable(parent(path)) }

// sealed reports whether a cover above path has kept the sandbox out all along.
// A later cover does not count: a process may have had the directory open.
func (g *Guard) sealed(path string) bool {
	for dir := parent(path); dir != ""; dir = parent(dir) {
		if h := g.held[dir]; h != nil && h.original && h.kind != plan.Pin {
			return true
		}
	}
	return false
}
