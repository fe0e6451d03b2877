package livetree

import (
	"errors"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// Info describes an entry without reading it.
type Info struct {
	Name string
	Mode Mode
	Stat unix.Stat_t
}

// Info describes what is at a path. Its Mode is Absent if nothing is.
func (t *Tree) Info(name string) (Info, error) {
	info := Info{Name: path.Base(name)}
	dir, err := t.openParent(name)
	if gone(err) {
		return info, nil
	} else if err != nil {
		return info, err
	}
	defer closeFD(dir)
	info.Mode, info.Stat, err = kind(dir, info.Name)
	return info, err
}

// Entries describes up to most of a directory's entries, in no order, and says whether it has more.
func (t *Tree) Entries(dir string, most int) (entries []Info, more bool, err error) {
	fd, err := t.openDir(dir, false)
	if err != nil {
		return nil, false, err
	}
	file := os.NewFile(uintptr(fd), dir)
	defer file.Close()
	names, err := file.Readdirnames(most + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	for _, name := range names[:min(len(names), most)] {
		mode, stat, err := kind(fd, name)
		if err != nil {
			return nil, false, err
		} else if mode != Absent {
			entries = append(entries, Info{name, mode, stat})
		}
	}
	return entries, len(names) > most, nil
}

// OpenFile opens a plain file for reading. It never waits for a pipe that has taken its place.
func (t *Tree) OpenFile(name string) (*os.File, error) {
	dir, err := t.openParent(name)
	if err != nil {
		return nil, err
	}
	defer closeFD(dir)
	return openFile(dir, path.Base(name))
}

// Target returns where a link leads.
func (t *Tree) Target(name string) (string, error) {
	dir, err := t.openParent(name)
	if err != nil {
		return "", err
	}
	defer closeFD(dir)
	return readlink(dir, path.Base(name))
}

func (t *Tree) openParent(name string) (int, error) {
	if path.Base(name) == ".." {
		return -1, unix.EINVAL
	}
	return t.openDir(path.Dir(name), false)
}
