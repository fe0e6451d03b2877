package hostfile

import (
	"cmp"
	"syscall"
)

// WithDescriptor runs use on a file's descriptor, and keeps the file open meanwhile. Unlike
// Fd, it leaves the blocking mode alone, which other processes share and deadlines need.
func WithDescriptor(file syscall.Conn, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	return cmp.Or(controlErr, err)
}
