package livetree

import (
	"cmp"
	"io"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// Copy copies a path, with all beneath it that skip lets through, to the same
// place in another tree. It replaces nothing, and shares no inode.
func (t *Tree) Copy(to *Tree, name string, skip func(name string) bool) error {
	if skip(name) {
		return nil
	}
	mode, err := t.Kind(name)
	if err == nil && mode == Directory {
		return t.copyDir(to, name, skip)
	} else if err == nil && mode != Absent && mode != Other {
		err = t.copyFile(to, name)
	}
	if err != nil && !os.IsExist(err) {
		return &os.PathError{Op: "copy", Path: name, Err: err}
	}
	return nil
}

func (t *Tree) copyDir(to *Tree, dir string, skip func(string) bool) error {
	fd, err := to.openDir(dir, true)
	if err != nil {
		return &os.PathError{Op: "make", Path: dir, Err: err}
	}
	closeFD(fd)
	names, err := t.list(dir)
	if err != nil {
		return &os.PathError{Op: "list", Path: dir, Err: err}
	}
	for _, name := range names {
		if err := t.Copy(to, dir+"/"+name, skip); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) copyFile(to *Tree, name string) error {
	from, err := t.openDir(path.Dir(name), false)
	if err != nil {
		return err
	}
	defer closeFD(from)
	into, err := to.openDir(path.Dir(name), true)
	if err != nil {
		return err
	}
	defer closeFD(into)
	name = path.Base(name)
	if target, err := readlink(from, name); err == nil {
		return unix.Symlinkat(target, into, name)
	}
	source, err := openFile(from, name)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	file, err := create(into, name, uint32(info.Mode().Perm()))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	// Build tools and caches go by these times.
	times := []unix.Timespec{unix.NsecToTimespec(time.Now().UnixNano()), unix.NsecToTimespec(info.ModTime().UnixNano())}
	return cmp.Or(err, file.Close(), unix.UtimesNanoAt(into, name, times, unix.AT_SYMLINK_NOFOLLOW))
}
