// Package livetree reads and changes a directory that a sandbox or its user may
// be changing too. It works through descriptors and follows no symbolic link,
// not even one that stays inside, which could still lead into .git.
package livetree

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// Mode is the kind of an entry, as git writes it.
type Mode string

// The kinds of entries. Other is a pipe, socket or device.
const (
	Absent     Mode = ""
	File       Mode = "100644"
	Executable Mode = "100755"
	Symlink    Mode = "120000"
	Directory  Mode = "040000"
	Other      Mode = "other"
)

// Entry is what a path holds. ID is git's name for the content of a file or link.
type Entry struct {
	Mode Mode
	ID   string
}

// Regular reports whether the entry is a file, executable or not.
func (e Entry) Regular() bool { return e.Mode == File || e.Mode == Executable }

// Tree is an open directory. Its paths are relative, and separated by slashes.
type Tree struct{ fd int }

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// Open opens a real, absolute path.
func Open(dir string) (*Tree, error) {
	fd, err := unix.Open("/", passFlags, 0)
	for name := range strings.SplitSeq(dir[1:], "/") {
		if err != nil || name == "" {
			break
		}
		parent := fd
		fd, err = unix.Openat(parent, name, passFlags, 0)
		closeFD(parent)
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: dir, Err: err}
	}
	return &Tree{fd}, nil
}

// Close lets go of the directory.
func (t *Tree) Close() { closeFD(t.fd) }

func closeFD(fd int) { _ = unix.Close(fd) }

// Valid reports whether a path stays inside a tree, and out of every repository's own files.
func Valid(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") {
			return false
		}
	}
	return true
}

// openDir opens a directory, and makes the missing ones on the way if asked to.
func (t *Tree) openDir(dir string, create bool) (int, error) {
	fd, err := unix.Openat(t.fd, ".", dirFlags, 0)
	for name := range strings.SplitSeq(dir, "/") {
		if err != nil || name == "." {
			break
		}
		parent := fd
		if name == ".." {
			err = unix.EINVAL
		} else if fd, err = unix.Openat(parent, name, dirFlags, 0); create && errors.Is(err, unix.ENOENT) {
			if err = unix.Mkdirat(parent, name, 0o777); err == nil || errors.Is(err, unix.EEXIST) {
				fd, err = unix.Openat(parent, name, dirFlags, 0)
			}
		}
		closeFD(parent)
	}
	return fd, err
}

// gone reports that nothing is at a path, because its way is missing or is no directory.
func gone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// Kind says what is at a path, without reading it.
func (t *Tree) Kind(name string) (Mode, error) {
	dir, err := t.openDir(path.Dir(name), false)
	if gone(err) {
		return Absent, nil
	} else if err != nil {
		return Absent, err
	}
	defer closeFD(dir)
	mode, _, err := kind(dir, path.Base(name))
	return mode, err
}

func kind(dir int, name string) (Mode, unix.Stat_t, error) {
	var st unix.Stat_t
	err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	switch format := st.Mode & unix.S_IFMT; {
	case gone(err):
		return Absent, st, nil
	case format == unix.S_IFDIR:
		return Directory, st, err
	case format == unix.S_IFLNK:
		return Symlink, st, err
	case format != unix.S_IFREG:
		return Other, st, err
	case st.Mode&0o100 != 0:
		return Executable, st, err
	}
	return File, st, err
}

// Read says what is at a path, and copies the content of a file or link to out.
func (t *Tree) Read(name string, out io.Writer) (Entry, error) {
	dir, err := t.openDir(path.Dir(name), false)
	if gone(err) {
		return Entry{}, nil
	} else if err != nil {
		return Entry{}, err
	}
	defer closeFD(dir)
	return read(dir, path.Base(name), out)
}

func read(dir int, name string, out io.Writer) (Entry, error) {
	mode, st, err := kind(dir, name)
	entry := Entry{Mode: mode}
	if err != nil || !entry.Regular() && mode != Symlink {
		return entry, err
	}
	var content io.Reader
	if mode == Symlink {
		target, err := readlink(dir, name)
		if err != nil {
			return entry, err
		}
		content, st.Size = strings.NewReader(target), int64(len(target))
	} else {
		file, err := openFile(dir, name)
		if err != nil {
			return entry, err
		}
		defer file.Close()
		// One byte more, so that a file that grows matches nothing.
		content = io.LimitReader(file, st.Size+1)
	}
	entry.ID, err = copyBlob(out, content, st.Size)
	return entry, err
}

// copyBlob returns git's name for the size bytes that it copies.
func copyBlob(out io.Writer, content io.Reader, size int64) (string, error) {
	hash := sha1.New()
	hash.Write(fmt.Appendf(nil, "blob %d\x00", size))
	_, err := io.Copy(io.MultiWriter(hash, out), content)
	return hex.EncodeToString(hash.Sum(nil)), err
}

const maxTarget = 4096

func readlink(dir int, name string) (string, error) {
	target := make([]byte, maxTarget)
	n, err := unix.Readlinkat(dir, name, target)
	return string(target[:max(n, 0)]), err
}

func openFile(dir int, name string) (*os.File, error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, ErrChanged
	}
	return file, nil
}

func (t *Tree) list(dir string) ([]string, error) {
	fd, err := t.openDir(dir, false)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), dir)
	defer file.Close()
	return file.Readdirnames(-1)
}
