//go:build !linux

package tree

// hasWriter cannot tell here, so every file is read each time.
func hasWriter(int) bool { return true }
