package guard

import (
	"slices"
	"time"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/plan"
)

// Diversion is a guarded file that an agent saves in the ordinary course of its
// work. The host's file is kept from changing all the same.
type Diversion struct {
	// Path passes through no symbolic link.
	Path string
	// Mounted says that the sandbox starts with a stand-in over the file.
	Mounted bool
	// Adopt is given a file that appeared, once it is in quarantine. It reports
	// whether that was an ordinary save, which needs no notice.
	Adopt func(data []byte) bool
}

// divert offers a quarantined file to its diversion, if it has one.
func (p *pass) divert(path, moved string) bool {
	i := slices.IndexFunc(p.cfg.Diversions, func(d Diversion) bool { return d.Path == path })
	if n, _ := lstat(moved); i < 0 || !n.isRegular() || p.aside[moved] {
		return false
	} else if n.size == 0 && p.phase == running {
		time.Sleep(20 * time.Millisecond) // it is being written in place
	}
	data, err := gitrepo.ReadFile(moved, 1<<20)
	if err != nil || len(data) == 0 || !p.cfg.Diversions[i].Adopt(data) {
		return false
	}
	// Saves at a person's pace do not count toward stopping the run.
	if p.now.Sub(p.adopted) > time.Second {
		p.strikes[path]--
		p.moved--
	}
	p.adopted = p.now
	return true
}

// toRestore leaves stand-ins writable for as long as the file beneath is untouched.
// After that the mount may have dropped, and the file is read-only like any other.
func (g *Guard) toRestore() []plan.Cover {
	return slices.DeleteFunc(slices.Clone(g.covers), func(cover plan.Cover) bool {
		return cover.Kind == plan.ReadOnly && g.held[cover.Path].untouched &&
			slices.ContainsFunc(g.cfg.Diversions, func(d Diversion) bool { return d.Mounted && d.Path == cover.Path })
	})
}
