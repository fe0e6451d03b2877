package guest

import (
	"reflect"
	"unsafe"

	"golang.org/x/sys/unix"
)

// action is the kernel's struct sigaction. It begins with the handler.
type action [4]uint64

const sigDefault, sigIgnore = 0, 1

// sigaction fails only for the two signals that never have a handler.
func sigaction(number unix.Signal, set, old *action) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(old)), maskSize, 0, 0)
}

// disarmSignals leaves no signal with which a command could end PID 1. The default action
// is not enough: the kernel discards such a signal only if the first thread does not have
// it blocked, as it has while it forks or runs a handler.
func disarmSignals() {
	const lastSignal = 64
	var caught action
	sigaction(unix.SIGURG, nil, &caught) // for the runtime's flags
	caught[0] = uint64(reflect.ValueOf(passOver).Pointer())
	for number := unix.Signal(1); number <= lastSignal; number++ {
		switch number {
		case unix.SIGURG: // the scheduler's own, and harmless
		case unix.SIGCHLD, unix.SIGCONT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU: // these end nothing
			sigaction(number, &action{sigDefault}, nil)
		case unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGTRAP, unix.SIGSYS:
			// A real fault still ends the process, where a handler would repeat it for ever.
			// The runtime takes these for its own, and so resets them in a child.
			sigaction(number, &action{sigIgnore}, nil)
		default: // caught rather than ignored, which commands would inherit
			sigaction(number, &caught, nil)
		}
	}
}

// passOver is called by the kernel, outside the runtime. It must compile to a bare return.
//
//go:nosplit
//go:norace
func passOver() {}
