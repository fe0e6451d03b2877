package view

import "os"

// Check finds what Build would refuse, short of reading a secret or asking ssh-agent.
// Like Explain, it starts nothing and keeps its state in a scratch directory.
func Check(config Config) error {
	scratch, err := os.MkdirTemp("", "paddock-check-")
	if err != nil {
		return stateError(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	b := newBuilder(config)
	if _, err := b.rehearse(scratch); err != nil {
		return err
	}
	// These only read, but no explanation needs them.
	return inOrder(b.addSockets, b.addCertificates, b.buildEnv)
}
