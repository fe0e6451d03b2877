package container

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// owner says whose files a mount shows, which decides who makes a mount point in it.
type owner uint8

const (
	user    owner = iota // nobody: it has to be there
	private              // this process, with care, since earlier runs have written there
	staged               // this process, in the stage
	tmpfs                // the engine
)

// mount is one that an engine can make.
type mount struct {
	owner            owner
	source           string
	isDir            bool
	writable, noExec bool
	size             uint64
	// sealed marks what hides a path.
	sealed        bool
	device, inode uint64
}

// layout is a plan in an engine's terms: at most one mount at each path, in no order.
type layout struct {
	stage *stage
	// hostSystem says that the root is the empty image.
	hostSystem bool
	// planned are the plan's own mounts, and mounts what is left after its covers.
	planned, mounts hostpath.Tree[mount]
	// above holds the directories that have, or have had, a mount beneath them.
	above map[string]bool
	// links are the plan's. The empty image holds rootLinks, and the guest makes tmpfsLinks.
	links, rootLinks, tmpfsLinks map[string]string
	held                         map[string]held
}

// newLayout also makes, in the stage and in private directories, what the mounts need.
// The caller closes the layout, also after an error.
func newLayout(s *stage, hostSystem bool) *layout {
	return &layout{
		stage: s, hostSystem: hostSystem, planned: hostpath.Tree[mount]{}, mounts: hostpath.Tree[mount]{}, above: map[string]bool{},
		links: map[string]string{}, rootLinks: map[string]string{}, tmpfsLinks: map[string]string{}, held: map[string]held{},
	}
}

func (l *layout) fill(p plan.Plan, guest string, volumes []string) error {
	if err := l.addStaged(plan.RunDir); err != nil {
		return err
	}
	own := []plan.Mount{{Kind: plan.Bind, Path: plan.Binary, Source: guest}, {Kind: plan.Tmpfs, Path: "/dev/shm"}}
	for _, m := range append(own, p.Mounts...) {
		if err := l.add(m); err != nil {
			return showError(m.Path, err)
		}
	}
	l.planned = maps.Clone(l.mounts)
	for _, c := range p.Covers {
		if err := l.cover(c); err != nil {
			return err
		}
	}
	if err := l.restrictSubmounts(); err != nil {
		return err
	}
	if err := l.placeLinks(); err != nil {
		return err
	}
	for _, path := range volumes {
		if err := l.displace(path); err != nil {
			return fmt.Errorf("the image has a VOLUME at %s, and the engine would make that directory among your files: %s\n"+
				"make it yourself, or use an image without it", text.Escape(path), text.Escape(err.Error()))
		}
	}
	return l.furnishStage()
}

func showError(path string, err error) error {
	return fmt.Errorf("cannot show %s in the sandbox: %s\ncheck the rule that names the path", text.Escape(path), text.Escape(err.Error()))
}

func (l *layout) paths() []string { return slices.Sorted(maps.Keys(l.mounts)) }

// outer returns the mount that holds an entry, and the entry's path on the host.
func (l *layout) outer(path string) (m mount, onHost string, ok bool) {
	top, m, ok := l.mounts.Nearest(hostpath.Parent(path))
	return m, m.source + path[len(top):], ok
}

// beneath returns the paths of the mounts below dir.
func (l *layout) beneath(dir string) (paths []string) {
	if l.above[dir] {
		for path := range l.mounts {
			if path != dir && hostpath.Within(path, dir) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// put leaves the mounts beneath path on top of the new one.
func (l *layout) put(path string, m mount) {
	l.mounts[path] = m
	for dir := hostpath.Parent(path); !l.above[dir]; dir = hostpath.Parent(dir) {
		l.above[dir] = true
	}
}

// putOver hides the mounts beneath path.
func (l *layout) putOver(path string, m mount) {
	for _, hidden := range l.beneath(path) {
		delete(l.mounts, hidden)
	}
	l.put(path, m)
}

// showing returns a mount like m of what is at a path on the host.
func showing(source string, m mount) (mount, error) {
	found, err := look(source)
	if err != nil {
		return m, err
	}
	defer found.close()
	if found.isLink() {
		return m, errLink
	}
	m.source, m.isDir, m.device, m.inode = source, found.isDir(), found.device, found.inode
	return m, nil
}

// addStaged puts an empty, read-only directory beneath the mounts below path.
func (l *layout) addStaged(path string) error {
	m, err := l.stage.dir()
	if err == nil {
		l.put(path, m)
	}
	return err
}

func (l *layout) add(planned plan.Mount) (err error) {
	outer, onHost, inside := l.outer(planned.Path)
	m := mount{writable: planned.Writable, noExec: planned.NoExec}
	switch planned.Kind {
	case plan.Bind:
		if planned.Private {
			m.owner = private
		}
		m, err = showing(planned.Source, m)
	case plan.Tmpfs:
		m.owner, m.isDir, m.writable, m.size = tmpfs, true, true, planned.Size
	case plan.File:
		if inside && outer.owner == staged {
			return writeStaged(onHost, planned.Data) // it is read-only anyway, which saves a mount
		}
		m, err = l.stage.file(planned.Data)
	case plan.Symlink:
		return l.addLink(planned.Path, planned.Source)
	default:
		err = fmt.Errorf("unknown kind of mount %d", planned.Kind)
	}
	if err == nil {
		err = l.mountPoint(planned.Path, m.isDir)
	}
	if err == nil {
		l.putOver(planned.Path, m)
	}
	return err
}

// mountPoint sees to it that the engine need create nothing on the host.
func (l *layout) mountPoint(path string, isDir bool) error {
	switch outer, onHost, inside := l.outer(path); {
	case inside && outer.owner == user:
		if there, err := showing(onHost, outer); err != nil || there.isDir == isDir {
			return err
		}
		return errors.New("another kind of file is in its place")
	case inside && outer.owner == private:
		return l.inPrivate(path, func(dir int, name string) error { return makeEntry(dir, name, isDir) })
	}
	return nil
}

// displace puts a mount where the engine would put one of its own.
func (l *layout) displace(path string) error {
	if _, taken := l.mounts[path]; taken || path == "/" {
		return nil
	}
	outer, onHost, inside := l.outer(path)
	switch {
	case !inside || outer.owner == staged && !outer.sealed:
		return l.addStaged(path)
	case outer.owner == tmpfs:
		l.put(path, outer)
		return nil
	case outer.owner == private:
		if err := l.mountPoint(path, true); err != nil {
			return err
		}
	}
	m, err := showing(onHost, outer)
	l.put(path, m)
	return err
}

// furnishStage makes the mount points in the stage's directories, where the engine cannot.
func (l *layout) furnishStage() error {
	for path, m := range l.mounts {
		outer, onHost, inside := l.outer(path)
		if !inside || outer.owner != staged {
			continue
		}
		var err error
		if m.isDir {
			err = makeStaged(onHost)
		} else if _, err = os.Lstat(onHost); err != nil {
			err = writeStaged(onHost, nil)
		}
		if err != nil {
			return showError(path, err)
		}
	}
	return nil
}

func (l *layout) close() {
	for _, h := range l.held {
		h.file.close()
	}
}
