//go:build !linux

package workspace

import (
	"os"

	"golang.org/x/sys/unix"
)

func syncAll(*os.File) error { return unix.Sync() }
