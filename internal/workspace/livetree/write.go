package livetree

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrChanged reports a path that does not hold what it was expected to.
var ErrChanged = errors.New("it has changed in the meantime")

// Change takes a path from one entry to another. Each is a file, a link or absent.
type Change struct {
	Path     string
	Old, New Entry
}

// Content opens the content that an ID names, and gives its size.
type Content func(id string) (io.Reader, int64, error)

// Make carries out a change in one step, by way of a file named temp beside it.
// It does nothing if that is done already, and fails with ErrChanged rather than
// replace or remove anything but Old.
func (t *Tree) Make(c Change, temp string, content Content) error {
	if !Valid(c.Path) {
		return unix.EINVAL
	}
	dir, err := t.openDir(path.Dir(c.Path), c.Old.Mode == Absent)
	switch {
	case gone(err) && c.New.Mode == Absent:
		return nil
	case gone(err):
		return ErrChanged
	case err != nil:
		return err
	}
	defer closeFD(dir)
	name := path.Base(c.Path)
	// A run that was killed may have left it.
	_ = unix.Unlinkat(dir, temp, 0)
	_, before, _ := kind(dir, name)
	now, err := read(dir, name, io.Discard)
	switch {
	case err != nil:
		return err
	case now == c.New, now.Mode == Directory && c.New.Mode == Absent:
		return nil
	case now.Mode == Directory && c.Old.Mode == Absent:
		if t.removeEmpty(c.Path) != nil {
			return ErrChanged
		}
		before = unix.Stat_t{}
	case now != c.Old:
		return ErrChanged
	}
	if c.New.Mode != Absent {
		defer unix.Unlinkat(dir, temp, 0) //nolint:errcheck // it is gone if all went well
		if err := stage(dir, temp, c.New, before, content); err != nil {
			return err
		}
	}
	// Reading and writing took time, in which an editor may have saved.
	if _, st, err := kind(dir, name); err != nil || st.Ino != before.Ino || st.Size != before.Size || st.Ctim != before.Ctim {
		return cmp.Or(err, ErrChanged)
	}
	if c.New.Mode == Absent {
		return unix.Unlinkat(dir, name, 0)
	}
	return unix.Renameat(dir, temp, dir, name)
}

// stage makes an entry under a name that is free, with the permissions of the file that it will replace.
func stage(dir int, name string, entry Entry, old unix.Stat_t, content Content) error {
	source, size, err := content(entry.ID)
	if err != nil {
		return err
	}
	fill := func(out io.Writer) error {
		id, err := copyBlob(out, source, size)
		if err == nil && id != entry.ID {
			err = errors.New("its stored content is damaged")
		}
		return err
	}
	if entry.Mode == Symlink {
		var target strings.Builder
		if size > maxTarget {
			return unix.ENAMETOOLONG
		} else if err := fill(&target); err != nil {
			return err
		}
		return unix.Symlinkat(target.String(), dir, name)
	}
	perm, replaces := uint32(0o666), old.Mode&unix.S_IFMT == unix.S_IFREG
	if replaces {
		perm = 0o600
	} else if entry.Mode == Executable {
		perm = 0o777
	}
	file, err := create(dir, name, perm)
	if err != nil {
		return err
	}
	err = fill(file)
	if replaces {
		_ = file.Chown(int(old.Uid), int(old.Gid)) // only root may give a file away
		// The old content is about to go, so the new must outlast a power cut.
		err = cmp.Or(err, file.Chmod(withMode(os.FileMode(old.Mode).Perm(), entry.Mode)), file.Sync())
	}
	return cmp.Or(err, file.Close())
}

func create(dir int, name string, perm uint32) (*os.File, error) {
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_NOFOLLOW|unix.O_CLOEXEC, perm)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// withMode lets those who may read a file run it, or nobody, and keeps its other bits.
func withMode(perm os.FileMode, mode Mode) os.FileMode {
	switch runs := perm&0o100 != 0; {
	case mode == Executable && !runs:
		return perm | 0o100 | perm&0o044>>2
	case mode == File && runs:
		return perm &^ 0o111
	}
	return perm
}

// removeEmpty removes a directory that holds nothing but directories.
func (t *Tree) removeEmpty(dir string) error {
	names, err := t.list(dir)
	for _, name := range names {
		if err == nil {
			err = t.removeEmpty(dir + "/" + name)
		}
	}
	if err != nil {
		return err
	}
	return t.rmdir(dir)
}

func (t *Tree) rmdir(dir string) error {
	parent, err := t.openDir(path.Dir(dir), false)
	if err != nil {
		return err
	}
	defer closeFD(parent)
	return unix.Unlinkat(parent, path.Base(dir), unix.AT_REMOVEDIR)
}

// Prune removes the directories above a path that are empty, short of those that keep names.
func (t *Tree) Prune(name string, keep func(dir string) bool) {
	for dir := path.Dir(name); dir != "." && !keep(dir); dir = path.Dir(dir) {
		if err := t.rmdir(dir); err != nil && !errors.Is(err, unix.ENOENT) {
			return
		}
	}
}

// Obstacle returns what would stop a change once the paths in removed are gone,
// and why, or "".
func (t *Tree) Obstacle(c Change, removed map[string]bool) (name, why string) {
	dir := "."
	for part := range strings.SplitSeq(path.Dir(c.Path), "/") {
		next := path.Join(dir, part)
		mode, err := t.Kind(next)
		if err != nil {
			return next, err.Error()
		}
		if mode == Absent || removed[next] {
			break
		}
		if mode != Directory {
			return next, "it is in the way of a directory"
		}
		dir = next
	}
	fd, err := t.openDir(dir, false)
	if err == nil {
		err = unix.Faccessat(fd, ".", unix.W_OK, 0)
		closeFD(fd)
	}
	if err != nil {
		return dir, "it cannot be written: " + err.Error()
	}
	if c.Old.Mode == Absent && c.New.Mode != Absent {
		if name := t.survivor(c.Path, removed); name != "" {
			return name, "it is in the way"
		}
	}
	return "", ""
}

// survivor returns something at or beneath name that is neither a directory nor removed.
func (t *Tree) survivor(name string, removed map[string]bool) string {
	mode, err := t.Kind(name)
	if err == nil && (mode == Absent || removed[name]) {
		return ""
	}
	names, err := t.list(name)
	if err != nil {
		return name
	}
	for _, child := range names {
		if found := t.survivor(name+"/"+child, removed); found != "" {
			return found
		}
	}
	return ""
}
