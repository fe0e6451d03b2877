package files

import "golang.org/x/sys/unix"

// searchOnly opens a directory without the right to list it.
const searchOnly = unix.O_PATH

func openUnnamed(dir int, mode uint32) (int, error) {
	return unix.Openat(dir, ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, mode)
}
