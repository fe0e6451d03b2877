//go:build !linux

package files

import (
	"errors"

	"golang.org/x/sys/unix"
)

const searchOnly = unix.O_RDONLY

func openUnnamed(int, uint32) (int, error) { return -1, errors.ErrUnsupported }
