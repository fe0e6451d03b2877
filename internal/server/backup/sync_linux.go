package backup

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncTree waits for the disk once, and not for each file.
func syncTree(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}
