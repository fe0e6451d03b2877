package link

import "golang.org/x/sys/unix"

// SocketPair makes two connected Unix sockets, which no started program inherits.
func SocketPair() ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}
