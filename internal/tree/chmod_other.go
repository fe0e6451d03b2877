//go:build !linux

package tree

import "golang.org/x/sys/unix"

// chmodAt follows no link.
func chmodAt(dir int, name string, mode uint32) error {
	return unix.Fchmodat(dir, name, mode, unix.AT_SYMLINK_NOFOLLOW)
}
