package tree

import (
	"errors"

	"golang.org/x/sys/unix"
)

// hasWriter reports whether a file is open for writing or mapped so, for which the kernel refuses a lease.
// Only the first write to a mapped page changes the file's times.
func hasWriter(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // closing it does that too
	}
	return errors.Is(err, unix.EAGAIN)
}
