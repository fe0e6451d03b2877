package guard

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Nothing else is watched during a copy, so larger things stay where they are.
const (
	maxCopyBytes   = 16 << 20
	maxCopyEntries = 256
)

var errNotCopied = errors.New("too large or too unusual to copy")

// fileCopy is a file that was moved to another file system. Its author may still
// have been writing, so both ends stay open until the run is over.
type fileCopy struct{ from, to *os.File }

func (c fileCopy) sync() error {
	size, err := io.Copy(io.NewOffsetWriter(c.to, 0), io.NewSectionReader(c.from, 0, maxCopyBytes))
	if err != nil {
		return err
	}
	return c.to.Truncate(size)
}

func (c fileCopy) close() {
	_ = c.from.Close()
	_ = c.to.Close()
}

func (g *Guard) finishCopies() {
	for _, c := range g.copies {
		_ = c.sync() // the first copy stands if this fails
		c.close()
	}
	g.copies = nil
}

// mover copies a tree by descriptor, following no link.
type mover struct {
	bytes   int64
	entries int
	files   []fileCopy
	dirs    []*os.File
	// removals take away exactly what was copied, children first.
	removals []func()
}

func (g *Guard) moveAcross(from int, name string, to int, newName string) error {
	var m mover
	err := m.copy(from, name, to, newName)
	if err == nil {
		undo := func() {}
		if unix.Faccessat(from, ".", unix.W_OK, 0) != nil {
			undo, _ = grant(from, 0o700)
		}
		for _, remove := range m.removals {
			remove()
		}
		undo()
	}
	for _, c := range m.files {
		if err == nil && len(g.copies) < maxCopyEntries {
			g.copies = append(g.copies, c)
		} else {
			c.close()
		}
	}
	for _, dir := range m.dirs {
		_ = dir.Close()
	}
	return err
}

func (m *mover) copy(from int, name string, to int, newName string) error {
	var st unix.Stat_t
	err := unix.Fstatat(from, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return err
	}
	n, mode, flags := nodeOf(&st), permissions(&st)&0o777, 0
	m.bytes += n.size
	switch m.entries++; {
	case m.entries > maxCopyEntries || m.bytes > maxCopyBytes:
		err = errNotCopied
	case n.isLink():
		buf := make([]byte, unix.PathMax)
		var size int
		if size, err = unix.Readlinkat(from, name, buf); err == nil {
			err = unix.Symlinkat(string(buf[:size]), to, newName)
		}
	case n.isRegular():
		err = m.copyFile(from, name, to, newName, mode)
	case n.isDir():
		flags = unix.AT_REMOVEDIR
		err = m.copyDir(from, name, to, newName, mode)
	default:
		err = errNotCopied
	}
	m.removals = append(m.removals, func() { _ = unix.Unlinkat(from, name, flags) })
	return err
}

func openAt(dir int, name string, flags int, mode uint32) (*os.File, error) {
	fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, mode)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (m *mover) copyFile(from int, name string, to int, newName string, mode uint32) error {
	if mode&0o400 == 0 {
		_ = grantAt(from, name, 0o400) // opening reports a failure
	}
	source, err := openAt(from, name, unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	dest, err := openAt(to, newName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, mode)
	if err != nil {
		_ = source.Close()
		return err
	}
	c := fileCopy{source, dest}
	m.files = append(m.files, c)
	return c.sync()
}

func (m *mover) copyDir(from int, name string, to int, newName string, mode uint32) error {
	if mode&0o700 != 0o700 {
		_ = grantAt(from, name, 0o700) // opening reports a failure
	}
	if err := unix.Mkdirat(to, newName, mode|0o700); err != nil {
		return err
	}
	source, err := openAt(from, name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	m.dirs = append(m.dirs, source)
	dest, err := openAt(to, newName, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	m.dirs = append(m.dirs, dest)
	names, err := source.Readdirnames(maxCopyEntries)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for _, child := range names {
		if err := m.copy(int(source.Fd()), child, int(dest.Fd()), child); err != nil {
			return err
		}
	}
	return nil
}
