// Package rootfs carries out a plan with mounts, inside a mount namespace that
// the caller may change. It needs Linux 5.12.
package rootfs
