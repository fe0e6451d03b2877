// Package look shows a session's files, and how they have changed, from outside its sandbox.
//
// The files are hostile, and may change while they are read. So nothing is run, not even git, no link is
// followed, only plain files are opened, and each answer has a bound.
package look

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// Place is a directory or a file of the host's that a sandbox sees At a path. The sandbox cannot replace Source itself.
type Place struct {
	At, Source string
	// Baseline is where Record has kept its first state. Without one it began empty.
	Baseline string
	// Given marks what the sandbox cannot change.
	Given bool
}

// Tree is a session's files. A Place hides what lies beneath it, and earlier ones at the same path.
type Tree []Place

// Roots returns the places that the session can write, and that lie in no other.
func (t Tree) Roots() []string {
	roots := []string{}
	for _, p := range t {
		holds := func(other Place) bool { return other.At != p.At && hostpath.Within(p.At, other.At) }
		if at := Escape(p.At); !p.Given && !slices.ContainsFunc(t, holds) && !slices.Contains(roots, at) {
			roots = append(roots, at)
		}
	}
	return roots
}

// holder returns the place that a path lies in.
func (t Tree) holder(at string) (found Place) {
	for _, p := range t {
		if hostpath.Within(at, p.At) && len(p.At) >= len(found.At) {
			found = p
		}
	}
	return found
}

// opened is a place that can be read, by the paths that the sandbox has for it.
type opened struct {
	Place
	tree *livetree.Tree
}

func (p Place) open() (*opened, error) {
	tree, err := livetree.Open(filepath.Dir(p.Source))
	return &opened{p, tree}, err
}

func (o *opened) close() { o.tree.Close() }

// rest is "" for the place itself.
func (p Place) rest(at string) string { return strings.TrimPrefix(at[len(p.At):], "/") }

func (o *opened) name(at string) string { return path.Join(filepath.Base(o.Source), o.rest(at)) }

// find opens the place of a path that a client has given. The caller closes it.
func (t Tree) find(given string) (o *opened, at string, err error) {
	if at, err = parse(given); err != nil {
		return nil, "", err
	}
	roots := t.Roots()
	if len(roots) == 0 {
		return nil, "", wire.NotFound("path", given)
	} else if !slices.ContainsFunc(roots, func(root string) bool { return hostpath.Within(Escape(at), root) }) {
		return nil, "", wire.Invalid("path: must lie in %s", strings.Join(roots, " or "))
	}
	o, err = t.holder(at).open()
	return o, at, worded(err, at)
}

func (o *opened) info(at string) (livetree.Info, error) {
	info, err := o.tree.Info(o.name(at))
	if err == nil && info.Mode == livetree.Absent {
		err = unix.ENOENT
	}
	return info, worded(err, at)
}

// worded tells the client of what the session's own doing can cause.
func worded(err error, at string) error {
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENAMETOOLONG):
		return wire.NotFound("path", Escape(at))
	case errors.Is(err, unix.EACCES):
		return wire.Conflict("path: its permissions do not let it be read; have the agent change them")
	case errors.Is(err, livetree.ErrChanged), errors.Is(err, unix.ENXIO), errors.Is(err, unix.EINVAL), errors.Is(err, unix.EWOULDBLOCK):
		return wire.Conflict("path: it is being changed; try again")
	}
	return err
}

func kindOf(mode livetree.Mode) string {
	switch mode {
	case livetree.Absent:
		return ""
	case livetree.Directory:
		return "directory"
	case livetree.File:
		return "file"
	case livetree.Executable:
		return "executable"
	case livetree.Symlink:
		return "link"
	}
	return "other"
}

func isFile(mode livetree.Mode) bool { return livetree.Entry{Mode: mode}.Regular() }
