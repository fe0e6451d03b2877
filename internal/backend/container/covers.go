package container

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// held is a covered file on the host. The kernel drops a mount when the name that it is
// on goes, so the cover holds for as long as that name does.
type held struct {
	kind plan.CoverKind
	file *file
}

// absent reports whether an error means that commands find nothing at a path either.
func absent(err error) bool {
	return hostpath.Missing(err) || errors.Is(err, syscall.EACCES)
}

func guardError(path string, err error) error {
	return fmt.Errorf("cannot guard %s: %s\ncheck the path, then run again", text.Escape(path), text.Escape(err.Error()))
}

func (l *layout) cover(c plan.Cover) error {
	top, m, inside := l.mounts.Nearest(c.Path)
	if !inside || m.owner == tmpfs || m.owner == staged {
		return l.coverOwn(c, top, m)
	}
	found, err := look(m.source + c.Path[len(top):])
	if absent(err) {
		return nil
	}
	if err != nil {
		return guardError(c.Path, err)
	}
	l.hold(c, found)
	if found.isLink() {
		return l.coverLink(c, m)
	}
	m.source, m.isDir, m.device, m.inode = found.path, found.isDir(), found.device, found.inode
	switch c.Kind {
	case plan.Pin, plan.ReadOnly:
		if m.writable {
			m.writable = c.Kind == plan.Pin
			l.put(c.Path, m)
		}
		if c.Kind == plan.ReadOnly {
			l.freezeBeneath(c.Path)
		}
		return nil
	default:
		return l.conceal(c, m.isDir)
	}
}

func (l *layout) hold(c plan.Cover, found *file) {
	old, was := l.held[c.Path]
	if was && old.kind.Strength() > c.Kind.Strength() {
		c.Kind = old.kind
	}
	if was {
		old.file.close()
	}
	l.held[c.Path] = held{c.Kind, found}
}

// coverOwn covers a path that is not the host's. Only mounts are there at the start.
func (l *layout) coverOwn(c plan.Cover, top string, m mount) error {
	switch {
	case m.sealed || top != c.Path && !l.above[c.Path] || c.Kind == plan.Pin:
		return nil
	case c.Kind != plan.ReadOnly:
		return l.conceal(c, top != c.Path || m.isDir)
	case top == c.Path:
		m.writable = false
		l.put(top, m)
	}
	l.freezeBeneath(c.Path)
	return nil
}

func (l *layout) freezeBeneath(dir string) {
	for _, path := range l.beneath(dir) {
		m := l.mounts[path]
		m.writable = false
		l.put(path, m)
	}
}

func (l *layout) conceal(c plan.Cover, isDir bool) (err error) {
	var m mount
	if c.Kind == plan.Replace && !isDir {
		m, err = l.stage.file(c.Data)
	} else {
		m, err = l.stage.sealed(isDir)
	}
	if err != nil {
		return guardError(c.Path, err)
	}
	l.putOver(c.Path, m)
	return nil
}

// coverLink does without a mount on a link, which an engine would follow. Where the
// link cannot be changed it needs none, since its target has a cover of its own. The
// guard asks for one on a link that can only where it would be too late to put it back.
func (l *layout) coverLink(c plan.Cover, in mount) error {
	if in.writable {
		return fmt.Errorf("cannot guard %s: it is a symbolic link, and a container engine cannot keep a link from being replaced\n"+
			"put the file itself in its place, name it by its real path, or use the native back end", text.Escape(c.Path))
	}
	if c.Kind != plan.Replace {
		return nil
	}
	target, err := l.resolve(c.Path)
	if err != nil {
		return guardError(c.Path, err)
	}
	top, m, inside := l.mounts.Nearest(target)
	if inside && (m.owner == user || m.owner == private) {
		if there, err := showing(m.source+target[len(top):], m); err != nil || there.isDir {
			return fmt.Errorf("cannot replace %s: it is a symbolic link to %s, which is not a file\nrepair it on the host, or use an image",
				text.Escape(c.Path), text.Escape(target))
		}
	}
	if err := l.cover(plan.Cover{Kind: plan.Replace, Path: target, Data: c.Data}); err != nil {
		return err
	}
	replacement, covered := l.mounts[target]
	if !covered {
		if replacement, err = l.stage.file(c.Data); err != nil {
			return guardError(c.Path, err)
		}
	}
	// An engine mounts its own file at these two paths, unless it is given one by that name.
	if c.Path == "/etc/resolv.conf" || c.Path == "/etc/hosts" {
		target = c.Path
	}
	l.put(target, replacement)
	return nil
}

// restrictSubmounts names each of the host's mounts that a restricted bind brings along.
// Many engines restrict only the top one.
func (l *layout) restrictSubmounts() error {
	submounts, err := hostMounts()
	if err != nil {
		return fmt.Errorf("cannot list the host's mounts: %w\nmount /proc", err)
	}
	added := map[string]mount{}
	for top, outer := range l.mounts {
		if outer.owner == tmpfs || outer.owner == staged || outer.writable && !outer.noExec {
			continue
		}
		for _, sub := range submounts {
			if !hostpath.Within(sub.Path, outer.source) || sub.ReadOnly && !outer.noExec {
				continue
			}
			path := top + sub.Path[len(outer.source):]
			if nearest, _, _ := l.mounts.Nearest(path); nearest == top && path != top {
				// One that cannot be looked at is hidden by another, or out of commands' reach too.
				if m, err := showing(sub.Path, outer); err == nil {
					added[path] = m
				}
			}
		}
	}
	for path, m := range added {
		l.put(path, m)
	}
	return nil
}

// check fails if one of the covers is not in place. An engine cannot add a mount to a
// container that runs.
func (l *layout) check(covers []plan.Cover, notify func(string)) error {
	for _, c := range covers {
		top, m, inside := l.planned.Nearest(c.Path)
		if !inside || m.owner == tmpfs || m.owner == staged {
			continue
		}
		found, err := look(m.source + c.Path[len(top):])
		if absent(err) {
			continue
		}
		if err == nil {
			found.close()
			if c.Kind == plan.Pin && found.isRegular() {
				l.notePin(c.Path, notify)
				continue
			}
		}
		if h, was := l.held[c.Path]; was && !h.file.inPlace() {
			return &lostGuard{path: c.Path, replaced: true}
		}
		if !l.meets(c, m, top) {
			return &lostGuard{path: c.Path}
		}
	}
	return nil
}

// notePin tells of a pin that a file has lost. That is no reason to stop: commands could
// already change all that it holds, and git replaces a worktree's index all the time.
func (l *layout) notePin(path string, notify func(string)) {
	if h, was := l.held[path]; was && h.kind == plan.Pin && !h.file.inPlace() {
		h.file.close()
		delete(l.held, path)
		notify(fmt.Sprintf("%s was replaced on the host, so commands can now remove it, as git worktree prune and git gc may\n"+
			"start the sandbox again to keep it in place", text.Escape(path)))
	}
}

// meets reports whether the start's mounts still do what a cover asks.
func (l *layout) meets(c plan.Cover, planned mount, top string) bool {
	restricts := c.Kind == plan.Pin || c.Kind == plan.ReadOnly
	if restricts && !planned.writable || c.Kind == plan.Pin && top == c.Path {
		return true
	}
	for path := c.Path; ; path = hostpath.Parent(path) {
		if h, was := l.held[path]; was && h.file.inPlace() {
			if path == c.Path && h.kind.Strength() >= c.Kind.Strength() || h.kind == plan.Hide || h.kind == plan.ReadOnly && restricts {
				return true
			}
		}
		if path == top {
			return false
		}
	}
}
