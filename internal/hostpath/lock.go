package hostpath

import (
	"errors"
	"os"
	"syscall"
)

// Lock opens a file or a directory with flags, and calls flock on it with how.
// Closing the result lets the lock go.
func Lock(path string, flags, how int) (*os.File, error) {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := Flock(int(file.Fd()), how); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// Flock is the system call, made again if a signal interrupts it.
func Flock(fd, how int) error {
	for {
		if err := syscall.Flock(fd, how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
