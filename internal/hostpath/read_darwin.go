package hostpath

import "golang.org/x/sys/unix"

func openNoLinks(path string) (int, error) {
	return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_NOFOLLOW_ANY, 0)
}
