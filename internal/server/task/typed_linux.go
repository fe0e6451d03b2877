package task

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostfile"
)

// dropTyped discards what has been typed and not yet read.
func dropTyped(terminal *os.File) error {
	return hostfile.WithDescriptor(terminal, func(fd int) error { return unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) })
}
