// Package slack quiets the Go runtime's monitor in an emulated VM. That thread wakes every
// 20 µs while system calls are slow, which takes an emulator longer than the work itself.
// With a wide timer slack it wakes with the kernel's tick. The guest inherits that from the init.
//
// It imports only syscall, so that it is initialised before nearly everything else.
package slack

// Variable asks for this in the init's environment. The kernel passes it on from its command line.
const Variable = "paddock_slack"
