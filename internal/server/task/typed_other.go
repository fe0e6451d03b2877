//go:build !linux

package task

import (
	"errors"
	"os"
)

func dropTyped(*os.File) error { return errors.ErrUnsupported }
