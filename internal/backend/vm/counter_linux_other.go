//go:build linux && !amd64

package vm

// counter is never reached: no machine is made on this architecture.
func counter() uint64 { return 0 }
