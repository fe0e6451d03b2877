// Package vmjail is PID 1 of the sandbox around a VM. It builds a root from a plan, gives
// up its privileges and starts QEMU and the file servers. So the host's kernel enforces
// the file policy, whatever becomes of the VM's.
package vmjail

// Role is the first argument with which the binary takes this on. Its link is on descriptor 3.
const Role = "__vmjail"
