// Package hostpath follows paths on the host while recording every symbolic
// link on the way, and expands the paths that policy rules are written with.
package hostpath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is the kernel's own limit for one lookup.
const maxLinks = 40

// Link is a symbolic link. Its Path passes through no other link.
type Link struct {
	Path, Target string
}

// Resolved is where a path leads.
type Resolved struct {
	// Path passes through no symbolic link, whether or not it exists.
	Path string
	// Links are those followed to reach Path, in order.
	Links  []Link
	Exists bool
	Mode   fs.FileMode
}

// Resolver asks the host about each path once, so that a long list of rules
// stays cheap. The zero value is ready. It is not safe for concurrent use.
type Resolver struct {
	// Locate, if set, says where the file at a resolved path is really kept, or
	// returns "" for none. Paths are then followed as they are inside a sandbox.
	Locate func(path string) string
	// Implied are paths that exist even where the host has nothing, as mount points
	// and the directories above them do. They count only with Locate.
	Implied map[string]bool

	entries  map[string]entry
	listings map[string][]fs.DirEntry
}

type entry struct {
	exists bool
	mode   fs.FileMode
	target string
}

// Resolve follows an absolute path. A missing path is not an error.
func (r *Resolver) Resolve(path string) (Resolved, error) {
	root := entry{exists: true, mode: fs.ModeDir}
	at, current := "/", root
	var links []Link
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		switch name {
		case "", ".":
			continue
		case "..":
			at = Parent(at)
			if current.exists {
				current = root
			}
			continue
		}
		next := strings.TrimSuffix(at, "/") + "/" + name
		if !current.mode.IsDir() {
			at, current = next, entry{}
			continue
		}
		found, err := r.lstat(next)
		if err != nil {
			return Resolved{}, err
		}
		if found.mode&fs.ModeSymlink == 0 {
			at, current = next, found
			continue
		}
		if links = append(links, Link{next, found.target}); len(links) > maxLinks {
			return Resolved{}, &fs.PathError{Op: "follow", Path: path, Err: syscall.ELOOP}
		}
		if filepath.IsAbs(found.target) {
			at = "/"
		}
		rest = found.target + "/" + rest
	}
	return Resolved{Path: at, Links: links, Exists: current.exists, Mode: current.mode}, nil
}

func (r *Resolver) lstat(path string) (entry, error) {
	if known, ok := r.entries[path]; ok {
		return known, nil
	}
	var found entry
	kept := path
	if r.Locate != nil {
		kept = r.Locate(path)
	}
	info, err := os.Lstat(kept)
	if err == nil {
		found = entry{exists: true, mode: info.Mode()}
		if found.mode&fs.ModeSymlink != 0 {
			found.target, err = os.Readlink(kept)
		}
	}
	if err != nil {
		if !absent(err, Parent(kept)) {
			return entry{}, err
		}
		if found = (entry{}); r.Implied[path] {
			found = entry{exists: true, mode: fs.ModeDir}
		}
	}
	if r.entries == nil {
		r.entries = make(map[string]entry, 128)
	}
	r.entries[path] = found
	return found, nil
}

// kept returns the name by which the host's kernel finds what path leads to.
func (r *Resolver) kept(path string) (string, error) {
	if r.Locate == nil {
		return path, nil
	}
	found, err := r.Resolve(path)
	if errors.Is(err, syscall.ELOOP) || !found.Exists && err == nil {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return r.Locate(found.Path), nil
}

// absent reports whether an error from looking in dir means that a sandbox
// would find nothing there either. A locked directory of the user's own does
// not count: one run could lock it to slip past a rule, and the next unlock it.
func absent(err error, dir string) bool {
	if errors.Is(err, fs.ErrPermission) {
		var stat syscall.Stat_t
		return syscall.Stat(dir, &stat) == nil && int(stat.Uid) != os.Geteuid()
	}
	return Missing(err) || errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.ELOOP)
}

// Missing reports whether an error means that nothing is at a path, perhaps because
// a file stands in place of one of its directories.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
