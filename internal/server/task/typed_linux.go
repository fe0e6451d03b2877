package task

import (
	"os"

	"golang.org/x/sys/unix"
)

// dropTyped discards what has been typed and not yet read.
func dropTyped(terminal *os.File) error {
	raw, err := terminal.SyscallConn() // unlike Fd, it lets a deadline still work
	if err != nil {
		return err
	}
	if failed := raw.Control(func(fd uintptr) { err = unix.IoctlSetInt(int(fd), unix.TCFLSH, unix.TCIFLUSH) }); failed != nil {
		return failed
	}
	return err
}
