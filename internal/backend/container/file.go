package container

import (
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
)

var errLink = errors.New("a symbolic link has appeared on its path")

// file is a handle on one of the host's. It keeps the inode's number from being reused.
type file struct {
	fd            int
	path          string
	format        uint32
	device, inode uint64
}

// look fails if path passes through a symbolic link. If it is one, the handle is on the link.
func look(path string) (*file, error) {
	fd, err := openHandle(path)
	if errors.Is(err, unix.ELOOP) {
		return nil, errLink
	}
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	//nolint:unconvert // The field types differ between systems.
	return &file{fd, path, uint32(stat.Mode) & unix.S_IFMT, uint64(stat.Dev), stat.Ino}, nil
}

func (f *file) isDir() bool     { return f.format == unix.S_IFDIR }
func (f *file) isRegular() bool { return f.format == unix.S_IFREG }
func (f *file) isLink() bool    { return f.format == unix.S_IFLNK }
func (f *file) close()          { _ = unix.Close(f.fd) }

// inPlace reports whether the file has had its name all along.
func (f *file) inPlace() bool {
	now, err := look(f.path)
	if err != nil {
		return false
	}
	defer now.close()
	return now.device == f.device && now.inode == f.inode && !f.unlinked()
}

// inPrivate makes the directories on the way to path in a private directory, and has
// create make the entry itself. It pins each, so that none is renamed from under the
// mounts of a concurrent run.
func (l *layout) inPrivate(path string, create func(dir int, name string) error) error {
	top, m, _ := l.mounts.Nearest(hostpath.Parent(path))
	for {
		name, _, deeper := strings.Cut(path[len(top)+1:], "/")
		dir, err := look(m.source)
		if err != nil {
			return err
		}
		if deeper {
			err = makeEntry(dir.fd, name, true)
		} else {
			err = create(dir.fd, name)
		}
		dir.close()
		if err != nil || !deeper {
			return err
		}
		if m, err = showing(m.source+"/"+name, m); err != nil {
			return err
		}
		top += "/" + name
		l.put(top, m)
	}
}

// makeEntry makes a directory or an empty file, unless one is there.
func makeEntry(dir int, name string, isDir bool) error {
	return replaceUnless(dir, name, func() bool {
		var stat unix.Stat_t
		if unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
			return false
		}
		format := stat.Mode & unix.S_IFMT
		return format != unix.S_IFLNK && (format == unix.S_IFDIR) == isDir
	}, func() error {
		if isDir {
			return unix.Mkdirat(dir, name, 0o755)
		}
		fd, err := unix.Openat(dir, name, unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644)
		if err == nil {
			err = unix.Close(fd)
		}
		return err
	})
}

func makeLink(dir int, name, target string) error {
	return replaceUnless(dir, name, func() bool {
		there := make([]byte, len(target)+1)
		n, err := unix.Readlinkat(dir, name, there)
		return err == nil && string(there[:n]) == target
	}, func() error { return unix.Symlinkat(target, dir, name) })
}

// replaceUnless moves aside what an earlier run has left in the way. It may be someone's work.
func replaceUnless(dir int, name string, fits func() bool, create func() error) error {
	// A concurrent run may be doing the same, so a first attempt can be undone.
	for range 4 {
		if err := create(); !errors.Is(err, os.ErrExist) {
			return err
		}
		if fits() {
			return nil
		}
		err := unix.Renameat(dir, name, dir, name+".moved-"+strconv.FormatUint(rand.Uint64(), 36))
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return errors.New("a symbolic link or another kind of file is in its place")
}
