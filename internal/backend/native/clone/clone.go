// Package clone starts a guest in new namespaces. It imports only syscall, so that
// it can be used before the rest of the program has been initialised.
package clone

// Guest is a guest that has just started. The rest are descriptors.
type Guest struct {
	PID   int
	PidFD int
	// Link is the host's end of the link. Log is where the guest writes if it crashes.
	Link, Log int
}
