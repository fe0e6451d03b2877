//go:build !linux

package backup

import "golang.org/x/sys/unix"

func syncTree(string) error { return unix.Sync() }
