//go:build !linux

package vminit

// Main returns nil: a VM runs only Linux.
func Main([]string) func() error { return nil }
