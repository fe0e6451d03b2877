package tree

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// opened is a file or a directory, as it was found.
type opened struct {
	*os.File
	fd   int
	stat unix.Stat_t
	// lent is set while it has permissions that its mode does not give.
	lent bool
}

func openTop(root *os.Root) (*opened, error) {
	file, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	return &opened{File: file, fd: int(file.Fd())}, nil
}

// open opens what seen describes, and fails with ENOENT if the name is now of another type. An owner who
// has locked themselves out is lent the permissions in need until close, since one chmod would otherwise lose files.
func (dir *opened) open(name string, seen *unix.Stat_t, need uint32) (*opened, error) {
	const flags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	o := &opened{}
	if modeOf(seen)&need != need && unix.Faccessat(dir.fd, name, need>>6, 0) != nil {
		o.lent = chmodAt(dir.fd, name, modeOf(seen)&0o7777|need) == nil
	}
	fd, err := unix.Openat(dir.fd, name, flags, 0)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENXIO) {
		return nil, unix.ENOENT
	} else if err != nil {
		return nil, err
	}
	o.File, o.fd = os.NewFile(uintptr(fd), name), fd
	if err = unix.Fstat(fd, &o.stat); err == nil && typeOf(&o.stat) != typeOf(seen) {
		err = unix.ENOENT
	}
	if err != nil {
		return nil, errors.Join(err, o.Close())
	}
	if o.lent {
		o.stat.Mode = seen.Mode
	}
	return o, nil
}

// openDir fails with ENOTDIR for a link.
func (dir *opened) openDir(name string, need uint32) (*opened, error) {
	seen, err := dir.lstat(name)
	if err != nil {
		return nil, err
	} else if typeOf(seen) != unix.S_IFDIR {
		return nil, unix.ENOTDIR
	}
	return dir.open(name, seen, need)
}

func (dir *opened) lstat(name string) (*unix.Stat_t, error) {
	var stat unix.Stat_t
	return &stat, unix.Fstatat(dir.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
}

func (dir *opened) close() {
	if dir.lent {
		_ = unix.Fchmod(dir.fd, modeOf(&dir.stat)&0o7777) // it worked a moment ago
	}
	_ = dir.Close() // nothing was written through it
}

// each lists a directory a part at a time. One that has been removed is empty.
func (dir *opened) each(visit func(name string) error) error {
	for {
		names, err := dir.Readdirnames(1024)
		if errors.Is(err, io.EOF) || errors.Is(err, unix.ENOENT) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if err := visit(name); err != nil {
				return err
			}
		}
	}
}

func modeOf(stat *unix.Stat_t) uint32 { return uint32(stat.Mode) } //nolint:unconvert // the type differs between systems

func typeOf(stat *unix.Stat_t) uint32 { return modeOf(stat) & unix.S_IFMT }

func attributesOf(stat *unix.Stat_t) attributes {
	return attributes{mode: modeOf(stat) & 0o777, modified: stat.Mtim.Nano()}
}
