package workspace

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncAll flushes the file system that holds dir.
func syncAll(dir *os.File) error { return unix.Syncfs(int(dir.Fd())) }
