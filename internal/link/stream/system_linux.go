package stream

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
)

func descriptorPair(sockets bool) (fds [2]int, err error) {
	if sockets {
		return link.SocketPair()
	}
	err = unix.Pipe2(fds[:], unix.O_CLOEXEC)
	return fds, err
}

// reopen opens a pipe's end again, with a blocking mode of its own. That fails for
// another user's pipe.
func reopen(fd int, reading bool) (int, bool) {
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) != nil || fs.Type != unix.PIPEFS_MAGIC {
		return -1, false
	}
	access := unix.O_WRONLY
	if reading {
		access = unix.O_RDONLY
	}
	// Opening would give the other end just as well.
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err != nil || flags&unix.O_ACCMODE != access {
		return -1, false
	}
	own, err := unix.Open("/proc/self/fd/"+strconv.Itoa(fd), access|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	return own, err == nil
}

// sameFile is true of a pipe's two ends as well.
func sameFile(a, b os.FileInfo) bool { return os.SameFile(a, b) }

// peek is a read that leaves the bytes in the pipe. Without descriptors it cannot be done.
func peek(pipe int, p []byte) (int, error) {
	copied, err := descriptorPair(false)
	if err != nil {
		return 0, errors.ErrUnsupported
	}
	defer unix.Close(copied[0])
	defer unix.Close(copied[1])
	n, err := unix.Tee(pipe, copied[1], len(p), unix.SPLICE_F_NONBLOCK)
	if n <= 0 {
		return 0, err
	}
	return unix.Read(copied[0], p[:n])
}

// unread counts the bytes in a pipe, from either end.
func (p *port) unread() (n uint32) {
	p.control(func(fd int) { n, _ = unix.IoctlGetUint32(fd, unix.TIOCINQ) })
	return n
}

// resize sets a pipe's capacity, which the kernel rounds up to a page.
func (p *port) resize(size int) (ok bool) {
	p.control(func(fd int) {
		_, err := unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size)
		ok = err == nil
	})
	return ok
}
