package guard

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
)

// looseLink is a symbolic link that no mount holds in place, as it was at the start.
// It is kept the way a missing path is: by undoing each change.
type looseLink struct {
	target string
	node   node
}

// findLooseLinks takes over the links that a back end with fixed mounts cannot pin.
// It leaves those on the way to a trusted file, which the back end then refuses:
// another start could read a policy through one before it was put back.
func (p *pass) findLooseLinks() {
	trusted := map[string]bool{}
	for _, path := range p.cfg.Trusted {
		for _, s := range p.resolve(path) {
			trusted[s.path] = true
		}
	}
	for _, cover := range p.covers {
		h := p.held[cover.Path]
		if !h.node.isLink() || h.fixed || trusted[cover.Path] || !p.movable(cover.Path) {
			continue
		}
		if target, err := os.Readlink(cover.Path); err == nil {
			p.loose[cover.Path] = looseLink{target, h.node}
		}
	}
}

func (g *Guard) isLoose(cover plan.Cover) bool {
	_, is := g.loose[cover.Path]
	return is
}

// keepLooseLinks puts back those that have changed. The rest of the pass sees each
// as it was, so that a link swapped in meanwhile cannot steer it.
func (p *pass) keepLooseLinks(touched map[string]bool) {
	for _, path := range slices.Sorted(maps.Keys(p.loose)) {
		link := p.loose[path]
		if now, _ := os.Readlink(path); now != link.target && !p.putBack(path, link.target) {
			delete(p.loose, path)
			continue
		}
		p.nodes[path] = link.node
		delete(touched, path)
	}
}

// putBack reports false if the link's directory has gone, which only the host can do.
func (p *pass) putBack(path, target string) bool {
	if p.look(path).exists() {
		p.quarantine(path, "it took the place of a guarded link")
	} else if !p.strike(path) {
		return true
	}
	dir, err := openReal(parent(path))
	if err == nil {
		defer closeFD(dir)
		err = forceSymlink(target, dir, filepath.Base(path))
	}
	switch {
	case hostpath.Missing(err) || errors.Is(err, unix.ELOOP):
		return false
	case errors.Is(err, unix.EEXIST) && p.phase == running:
		p.again = true
	case err != nil:
		p.fail(failure("put back the link", path, err, "check what is there, before you run git or open the project"))
	default:
		p.sayOnce("put back the link %s, which is guarded\nif it was you who changed it, do so again after the run", p.show(path))
	}
	return true
}

// forceSymlink makes a link in spite of the mode that a sandbox may have set.
func forceSymlink(target string, dir int, name string) error {
	err := unix.Symlinkat(target, dir, name)
	if !errors.Is(err, unix.EACCES) {
		return err
	}
	undo, _ := grant(dir, 0o700)
	defer undo()
	return unix.Symlinkat(target, dir, name)
}

// readlink gives a loose link's target as it was at the start.
func (g *Guard) readlink(path string) (string, error) {
	if link, is := g.loose[path]; is {
		return link.target, nil
	}
	return os.Readlink(path)
}
