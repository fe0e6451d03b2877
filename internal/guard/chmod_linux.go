package guard

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// searchFlags open a directory to work in, whatever its mode.
const searchFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// chmodFD goes through /proc, because fchmod refuses an O_PATH descriptor.
func chmodFD(fd int, mode uint32) error {
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
}

// chmodAt follows no link. The flag for that needs Linux 6.6.
func chmodAt(dir int, name string, mode uint32) error {
	fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	return chmodFD(fd, mode)
}
