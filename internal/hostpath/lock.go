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
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), how)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
