//go:build !linux

package keeper

// Main returns nil: a Pod runs only Linux.
func Main([]string) func() error { return nil }
