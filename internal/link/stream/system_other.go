//go:build !linux

package stream

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
)

// Only the host side runs here.

func descriptorPair(sockets bool) (fds [2]int, err error) {
	if !sockets {
		return fds, errors.ErrUnsupported
	}
	return link.SocketPair()
}

// reopen cannot give a pipe a mode of its own here. It need not, since the user's
// pipes are handed to a command only on Linux.
func reopen(fd int, _ bool) (int, bool) {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return -1, false
	}
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
	if err == nil {
		_ = unix.SetNonblock(own, true) // if it fails, the port blocks
	}
	return own, err == nil
}

// sameFile does not trust a socket's number, or a pipe's if it has none.
func sameFile(a, b os.FileInfo) bool {
	if !os.SameFile(a, b) || a.Mode()&os.ModeSocket != 0 {
		return false
	}
	stat, ok := a.Sys().(*syscall.Stat_t)
	return ok && stat.Ino != 0
}

func peek(int, []byte) (int, error) { return 0, errors.ErrUnsupported }

func (*port) unread() uint32  { return 0 }
func (*port) resize(int) bool { return false }
