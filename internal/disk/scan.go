// Package disk watches how much a sandbox keeps in directories of the host's. An
// ordinary user has no quota to do that for it.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

const (
	// leastSize is what every entry counts for, since an empty one takes an inode.
	leastSize = 4096
	// deepest bounds the descriptors that a scan holds.
	deepest = 512
	// largeSize is a file that must not be counted twice if it is moved meanwhile.
	largeSize = 256 << 10
	// tick is how far the clock that stamps files may lag.
	tick = 10 * time.Millisecond
)

// scan adds up allocated blocks. Through os.Root, no link leads it out.
type scan struct {
	stop <-chan struct{}
	// since is the sandbox's start, and began the scan's.
	since, began time.Time
	seen         map[[2]uint64]bool
	// step is called for each entry.
	step func()

	// old is the part of total that has not been changed since the start.
	total, old uint64
	// missed is why a part could not be counted.
	missed error
	// disturbed says that a directory has changed meanwhile, so that something may have
	// been moved out of the scan's way. vanished says that an entry did go from under it.
	disturbed, vanished bool
}

func (s *scan) tree(dir string) {
	info, err := os.Lstat(dir)
	if err != nil || !s.count(info) || !info.IsDir() {
		s.note(err)
		return
	}
	defer unlock(info, func(mode fs.FileMode) error { return os.Chmod(dir, mode) }, func() (fs.FileInfo, error) { return os.Lstat(dir) })()
	root, err := os.OpenRoot(dir)
	if s.note(err); err == nil {
		s.directory(root, 1)
	}
}

// directory closes root.
func (s *scan) directory(root *os.Root, depth int) {
	defer root.Close()
	dir, err := root.Open(".")
	if s.note(err); err != nil {
		return
	}
	defer dir.Close()
	before := lastChange(dir)
	defer func() { s.disturbed = s.disturbed || !lastChange(dir).Equal(before) }()
	for !stopped(s.stop) {
		names, err := dir.Readdirnames(512)
		if len(names) == 0 {
			s.note(err)
			return
		}
		for _, name := range names {
			s.entry(root, name, depth)
		}
	}
}

func lastChange(dir *os.File) time.Time {
	var stat syscall.Stat_t
	_ = syscall.Fstat(int(dir.Fd()), &stat) // reading it fails too
	return changeTime(&stat)
}

func (s *scan) entry(parent *os.Root, name string, depth int) {
	s.step()
	info, err := parent.Lstat(name)
	if err != nil || !s.count(info) || !info.IsDir() {
		s.note(err)
		return
	}
	if depth >= deepest {
		s.missed = errors.New("its directories are nested too deeply")
		return
	}
	defer unlock(info, func(mode fs.FileMode) error { return parent.Chmod(name, mode) }, func() (fs.FileInfo, error) { return parent.Lstat(name) })()
	// With the dot, a pipe that has taken its place is an error and not a wait.
	child, err := parent.OpenRoot(name + "/.")
	if s.note(err); err == nil {
		s.directory(child, depth+1)
	}
}

// unlock opens a directory that its owner may not read, for as long as it is counted.
func unlock(info fs.FileInfo, chmod func(fs.FileMode) error, stat func() (fs.FileInfo, error)) (relock func()) {
	open := info.Mode() | 0o500
	if open == info.Mode() || os.Geteuid() == 0 || chmod(open) != nil {
		return func() {}
	}
	return func() {
		if now, err := stat(); err == nil && os.SameFile(now, info) && now.Mode() == open {
			_ = chmod(info.Mode()) // it may just have gone
		}
	}
}

// count reports whether the entry is new to this scan.
func (s *scan) count(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return false
	}
	size := max(uint64(stat.Blocks)*512, leastSize)
	if stat.Nlink > 1 || info.IsDir() || size >= largeSize {
		id := identity(stat)
		if s.seen[id] {
			return false
		}
		s.seen[id] = true
	}
	s.total += size
	changed := changeTime(stat)
	if changed.Before(s.since) {
		s.old += size
	}
	if info.IsDir() && changed.After(s.began.Add(-tick)) && changed.Before(time.Now()) {
		s.disturbed = true
	}
	return true
}

func identity(stat *syscall.Stat_t) [2]uint64 {
	return [2]uint64{uint64(stat.Dev), stat.Ino} //nolint:unconvert // not on every system
}

// note tells what has changed under the scan from what cannot be read.
func (s *scan) note(err error) {
	errno, ok := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil || errors.Is(err, io.EOF):
	case ok && errno != syscall.ENOENT && errno != syscall.ENOTDIR && errno != syscall.ELOOP:
		s.missed = errno
	default: // also a link that has taken a directory's place, and leads out
		s.disturbed, s.vanished = true, true
	}
}

func stopped(stop <-chan struct{}) bool {
	select {
	case <-stop:
		return true
	default:
		return false
	}
}
