//go:build !linux

package guest

// Role returns nil: a guest runs only on Linux.
func Role([]string) func() error { return nil }
