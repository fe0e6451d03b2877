//go:build !linux

package guard

import "golang.org/x/sys/unix"

// searchFlags open a directory to work in.
const searchFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

func chmodFD(fd int, mode uint32) error { return unix.Fchmod(fd, mode) }

func chmodAt(dir int, name string, mode uint32) error {
	return unix.Fchmodat(dir, name, mode, unix.AT_SYMLINK_NOFOLLOW)
}
