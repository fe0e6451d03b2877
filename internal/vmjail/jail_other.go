//go:build !linux

package vmjail

// Main returns nil: a VM runs only on Linux.
func Main([]string) func() error { return nil }
