package tree

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Apply changes a directory as one stream says, and reads nothing after it. Each file is replaced whole or not
// at all. After an error the directory has some of the changes, and a new Scan and stream bring it up to date.
// Nothing is synced to the disk.
func Apply(ctx context.Context, in *bufio.Reader, root *os.Root, options Options) error {
	top, err := openTop(root)
	if err != nil {
		return err
	}
	defer top.close()
	a := &applier{ctx: ctx, in: newDecoder(in, streamMagic), top: top, made: meter{options: options}, removed: meter{options: options}}
	return a.steps(top, "", 0)
}

type applier struct {
	ctx context.Context
	in  *decoder
	top *opened
	// They are apart, since one full tree may replace another.
	made, removed meter
	buffer        []byte
}

func (a *applier) steps(dir *opened, within string, depth int) error {
	for step := a.in.kind(); step != stepLeave; step = a.in.kind() {
		name := a.in.name()
		path := join(within, name)
		if depth >= mostDepth || len(path) > mostPath || a.in.err == nil && a.made.options.skips(path) {
			a.in.refuse("%.200q is out of bounds", path)
		}
		if step == stepRemove {
			a.in.fail(a.removed.addEntry(0))
		} else {
			a.in.fail(a.made.addEntry(0))
		}
		if a.in.fail(a.ctx.Err()); a.in.err != nil {
			break
		}
		if step == directory {
			a.in.fail(a.directory(dir, name, path, depth))
		} else {
			a.in.fail(failure(path, a.leaf(dir, name, step)))
		}
	}
	return a.in.err
}

func (a *applier) directory(parent *opened, name, path string, depth int) error {
	dir, err := parent.openDir(name, 0o700)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		if err = parent.remove(name); err == nil {
			err = unix.Mkdirat(parent.fd, name, 0o700)
		}
		if err == nil {
			dir, err = parent.openDir(name, 0o700)
		}
	}
	if err != nil {
		return failure(path, err)
	}
	defer dir.close()
	if err := a.steps(dir, path, depth+1); err != nil {
		return err
	}
	wanted := a.in.attributes()
	if a.in.err != nil {
		return a.in.err
	}
	dir.lent = false
	return failure(path, errors.Join(unix.Fchmod(dir.fd, wanted.mode), parent.setTime(name, wanted.modified)))
}

func (a *applier) leaf(dir *opened, name string, step kind) error {
	switch step {
	case stepRemove:
		return dir.remove(name)
	case stepAttributes:
		wanted := a.in.attributes()
		if a.in.err != nil {
			return a.in.err
		} else if err := dir.checkRegular(name); err != nil {
			return err
		}
		return errors.Join(chmodAt(dir.fd, name, wanted.mode), dir.setTime(name, wanted.modified))
	case regular:
		return dir.replace(name, func(temp string) error { return a.file(dir, temp) })
	case symlink, hardLink:
		target := a.in.text(mostPath)
		if a.in.err != nil {
			return a.in.err
		} else if step == symlink {
			return dir.replace(name, func(temp string) error { return unix.Symlinkat(target, dir.fd, temp) })
		}
		return dir.replace(name, func(temp string) error { return a.hardLink(dir, temp, target) })
	}
	return fmt.Errorf("%w: %q is no step", ErrMalformed, step)
}

func (a *applier) file(dir *opened, name string) (err error) {
	fd, err := unix.Openat(dir.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer func() { err = errors.Join(err, file.Close()) }()
	if a.buffer == nil {
		a.buffer = make([]byte, mostPiece)
	}
	size, at := a.in.upTo(math.MaxInt64), int64(0)
	for {
		length := a.in.upTo(min(mostPiece, size-at))
		if length == 0 {
			break
		}
		at += a.in.upTo(size - at - length)
		// Single bytes far apart would take a block of the disk each, and count for nothing.
		if at%block != 0 || length%block != 0 && at+length != size {
			a.in.refuse("a piece of a file is not made of blocks")
		}
		a.in.fail(a.made.addBytes(length))
		a.in.fail(a.ctx.Err())
		if a.in.bytes(a.buffer[:length]); a.in.err != nil {
			break
		}
		if _, err := file.WriteAt(a.buffer[:length], at); err != nil {
			return err
		}
		at += length
	}
	wanted := a.in.attributes()
	if a.in.err != nil {
		return a.in.err
	}
	if at < size {
		err = file.Truncate(size)
	}
	return errors.Join(err, unix.Fchmod(fd, wanted.mode), dir.setTime(name, wanted.modified))
}

func (a *applier) hardLink(into *opened, name, first string) error {
	dir, path, parts := a.top, "", strings.Split(first, "/")
	for i, part := range parts {
		if path = join(path, part); !validName(part) || i >= mostDepth || a.made.options.skips(path) {
			return fmt.Errorf("%w: it links to %.200q", ErrMalformed, first)
		}
		if i < len(parts)-1 {
			next, err := dir.openDir(part, 0o500)
			if err != nil {
				return err
			}
			defer next.close()
			dir = next
		}
	}
	last := parts[len(parts)-1]
	if err := dir.checkRegular(last); err != nil {
		return err
	}
	return unix.Linkat(dir.fd, last, into.fd, name, 0)
}

func (dir *opened) checkRegular(name string) error {
	stat, err := dir.lstat(name)
	if err == nil && typeOf(stat) != unix.S_IFREG {
		return fmt.Errorf("%q is not a regular file", name)
	}
	return err
}

func (dir *opened) setTime(name string, modified int64) error {
	at := unix.NsecToTimespec(modified)
	return unix.UtimesNanoAt(dir.fd, name, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
}

// replace has create make something under another name, and then moves it into place.
func (dir *opened) replace(name string, create func(temp string) error) error {
	temp := fmt.Sprintf(".paddock-tree-%016x", rand.Uint64())
	// A rename between two names of one file leaves both.
	defer unix.Unlinkat(dir.fd, temp, 0) //nolint:errcheck // it is normally gone
	if err := create(temp); err != nil {
		return err
	}
	err := unix.Renameat(dir.fd, temp, dir.fd, name)
	if errors.Is(err, unix.EISDIR) {
		if err = dir.remove(name); err == nil {
			err = unix.Renameat(dir.fd, temp, dir.fd, name)
		}
	}
	return err
}

// remove removes whatever has the name, with all that is in it.
func (dir *opened) remove(name string) error {
	inner, err := dir.openDir(name, 0o700)
	switch {
	case errors.Is(err, unix.ENOTDIR):
		err = unix.Unlinkat(dir.fd, name, 0)
	case err == nil:
		// It is listed first, since a listing may skip names while others are removed.
		var names []string
		err = inner.each(func(name string) error { names = append(names, name); return nil })
		for _, name := range names {
			if err == nil {
				err = inner.remove(name)
			}
		}
		if inner.close(); err == nil {
			err = unix.Unlinkat(dir.fd, name, unix.AT_REMOVEDIR)
		}
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}
