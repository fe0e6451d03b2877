package files

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/tools/spec"
)

// create makes a file that appears whole, unless there is one already.
func create(path string, data []byte) error {
	dir, err := openDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer closeFD(dir)
	d, err := newDraft(dir, 0o666)
	if err != nil {
		return err
	}
	defer d.discard()
	if err := d.fill(data); err != nil {
		return err
	}
	return d.publish(filepath.Base(path))
}

// change gives a file the content that next makes from it, under the file's lock.
func (c *call) change(path string, next func(*os.File) ([]byte, error)) error {
	dir, err := openDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer closeFD(dir)
	file, stat, err := c.lock(dir, path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := next(file)
	if err != nil {
		return err
	}
	err = replace(dir, filepath.Base(path), file, stat, data)
	// The file opened for writing, so it is its directory, its owner or a mount on it that is in the way.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) || errors.Is(err, unix.EBUSY) {
		return overwrite(file, stat.Size, data)
	}
	return err
}

// lock opens the file for writing, which proves the right to change it, and waits for its lock.
func (c *call) lock(dir int, path string) (*os.File, *unix.Stat_t, error) {
	name := filepath.Base(path)
	for {
		info, err := os.Lstat(path)
		if err != nil {
			return nil, nil, err
		}
		if err := c.regular(path, info.Mode()); err != nil {
			return nil, nil, err
		}
		const flags = unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
		fd, err := unix.Openat(dir, name, unix.O_RDWR|flags, 0)
		if errors.Is(err, unix.ETXTBSY) && unix.Faccessat(dir, name, unix.W_OK, 0) == nil {
			// A running program can be replaced, though not written.
			fd, err = unix.Openat(dir, name, unix.O_RDONLY|flags, 0)
		}
		if errors.Is(err, unix.EACCES) && info.Mode()&0o222 == 0 {
			text := fmt.Sprintf("%s is read-only (mode %04o)\nif it is meant to change, use chmod first", c.show(path), info.Mode().Perm())
			return nil, nil, &failure{spec.Error, text, &Refusal{Path: path, Write: true}}
		} else if err != nil {
			return nil, nil, err
		}
		var held, named unix.Stat_t
		err = cmp.Or(hostpath.Flock(fd, unix.LOCK_EX), unix.Fstat(fd, &held), unix.Fstatat(dir, name, &named, unix.AT_SYMLINK_NOFOLLOW))
		// Whoever had the lock before may have put another file in this one's place.
		if err == nil && held.Dev == named.Dev && held.Ino == named.Ino && held.Mode&unix.S_IFMT == unix.S_IFREG {
			return os.NewFile(uintptr(fd), path), &held, nil
		}
		if closeFD(fd); err != nil {
			return nil, nil, err
		}
	}
}

// replace renames a new file, with the old one's owner, mode and attributes, over it.
func replace(dir int, name string, old *os.File, stat *unix.Stat_t, data []byte) error {
	d, err := newDraft(dir, 0o600)
	if err != nil {
		return err
	}
	defer d.discard()
	fd := int(d.file.Fd())
	var ours unix.Stat_t
	if err := unix.Fstat(fd, &ours); err != nil {
		return err
	}
	if (ours.Uid != stat.Uid || ours.Gid != stat.Gid) && unix.Fchown(fd, int(stat.Uid), int(stat.Gid)) != nil {
		return syscall.EPERM
	}
	copyAttributes(int(old.Fd()), fd)
	// Without setuid and setgid, which the sandbox refuses and any write drops.
	if err := cmp.Or(d.file.Chmod(fs.FileMode(stat.Mode).Perm()), d.fill(data)); err != nil {
		return err
	}
	return d.renameOver(name, stat.Ino)
}

func copyAttributes(from, to int) {
	names, value := make([]byte, 64<<10), make([]byte, 64<<10)
	size, _ := unix.Flistxattr(from, names) // not every file system has them
	for names = names[:max(size, 0)]; len(names) > 0; {
		name := unix.ByteSliceToString(names)
		names = names[min(len(name)+1, len(names)):]
		if size, err := unix.Fgetxattr(from, name, value); err == nil {
			_ = unix.Fsetxattr(to, name, value[:size], 0) // some take privileges
		}
	}
}

// overwrite changes a file in place. It grows the file first, so that a full disk leaves the old content.
func overwrite(file *os.File, size int64, data []byte) error {
	shared := min(size, int64(len(data)))
	if _, err := file.WriteAt(data[shared:], shared); err != nil {
		return errors.Join(err, file.Truncate(size))
	}
	if _, err := file.WriteAt(data[:shared], 0); err != nil {
		return err
	}
	return cmp.Or(file.Truncate(int64(len(data))), file.Sync())
}

func openDir(path string) (int, error) {
	return unix.Open(path, searchOnly|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}

// closeFD closes a descriptor through which nothing was written.
func closeFD(fd int) { _ = unix.Close(fd) }
