//go:build !linux

package podtest

// Main does nothing: a Pod runs only Linux.
func Main() {}
