package container

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
)

const maxLinks = 40 // the kernel's own limit

// addLink makes a link wherever something other than the engine can.
func (l *layout) addLink(path, target string) error {
	l.links[path] = target
	switch outer, onHost, inside := l.outer(path); {
	case !inside: // placeLinks sees to it
	case outer.owner == tmpfs:
		l.tmpfsLinks[path] = target
	case outer.owner == staged:
		return linkStaged(onHost, target)
	case outer.owner == private:
		return l.inPrivate(path, func(dir int, name string) error { return makeLink(dir, name, target) })
	default:
		if there, err := os.Readlink(onHost); err != nil || there != target {
			return errors.New("it is not the symbolic link that it was a moment ago")
		}
	}
	return nil
}

// placeLinks makes the links that lie in the root itself.
func (l *layout) placeLinks() error {
	var inRoot []string
	for _, path := range slices.Sorted(maps.Keys(l.links)) {
		if !l.mounts.Holds(path) {
			inRoot = append(inRoot, path)
		}
	}
	for _, path := range inRoot {
		var err error
		name, _, deep := strings.Cut(path[1:], "/")
		switch top := "/" + name; {
		case !l.hostSystem:
			err = l.mirror(path)
		case !deep:
			l.rootLinks[path] = l.links[path]
		default:
			if !l.mounts.Holds(top) {
				err = l.addStaged(top)
			}
			if err == nil {
				err = l.addLink(path, l.links[path])
			}
		}
		if err != nil {
			return showError(path, err)
		}
	}
	return nil
}

// mirror stands in for a link that an image has no room for. It repeats at the link's
// path every mount at or beneath its target, and so every cover too.
func (l *layout) mirror(path string) error {
	target, err := l.resolve(path)
	if err != nil {
		return err
	}
	for _, below := range l.beneath(target) {
		l.put(path+below[len(target):], l.mounts[below])
	}
	top, m, inside := l.mounts.Nearest(target)
	if !inside || top != target && (m.owner == tmpfs || m.sealed) {
		return nil
	}
	if top != target {
		if m, err = showing(m.source+target[len(top):], m); err != nil {
			return err
		}
	}
	l.put(path, m)
	return nil
}

// resolve follows a path as it would be followed inside. It knows no link of an image's.
func (l *layout) resolve(rest string) (string, error) {
	at := "/"
	for followed := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(at, name)
		target := l.links[next]
		if top, m, inside := l.mounts.Nearest(next); target == "" && inside && m.owner != tmpfs {
			target, _ = os.Readlink(m.source + next[len(top):])
		}
		if target == "" {
			at = next
			continue
		}
		if followed++; followed > maxLinks {
			return "", errors.New("its symbolic links form a loop")
		}
		if at, rest = hostpath.Parent(next), target+"/"+rest; rest[0] == '/' {
			at = "/"
		}
	}
	return at, nil
}
