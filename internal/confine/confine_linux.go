package confine

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

// Process confines every thread, and returns the Landlock ABI in force, or 0.
//
// Call it on a locked thread, and start commands only from that thread. It alone
// has its bounding set emptied, because that takes a call for each capability.
// The others cannot use theirs: they hold nothing, and may gain nothing.
func Process(writable []string) (int, error) { return ProcessKeeping(writable, 0) }

// ProcessKeeping is Process, but keeps the capabilities whose bits are set in keep.
func ProcessKeeping(writable []string, keep uint64) (int, error) {
	return process(writable, keep, rules())
}

func process(writable []string, keep uint64, filter []Rule) (int, error) {
	// Commands have the same uid, so this is what keeps them out of our memory
	// and descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("forbid tracing: %w", err)
	}
	if err := DropCapabilities(keep); err != nil {
		return 0, fmt.Errorf("drop capabilities: %w", err)
	}
	// Installing the seccomp filter passes this on to the other threads.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("set no_new_privs: %w", err)
	}
	abi, err := restrictFiles(writable)
	if err != nil {
		return 0, fmt.Errorf("apply Landlock: %w", err)
	}
	if err := Filter(filter); err != nil {
		return 0, fmt.Errorf("apply seccomp: %w", err)
	}
	return abi, nil
}

// DropCapabilities gives up all but those whose bits are set in keep. It needs CAP_SETPCAP,
// unless the bounding set lacks the others already.
func DropCapabilities(keep uint64) error {
	for capability := uintptr(0); ; capability++ {
		if keep&(1<<capability) != 0 {
			continue
		}
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EPERM) {
			if held, readErr := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0); readErr != nil || held == 0 {
				err = readErr
			}
		}
		if errors.Is(err, unix.EINVAL) && capability > 0 {
			break // past the last one that this kernel knows
		}
		if err != nil {
			return err
		}
	}
	// Emptying the inheritable set empties the ambient one too.
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	low, high := uint32(keep), uint32(keep>>32)
	kept := &[2]unix.CapUserData{{Effective: low, Permitted: low}, {Effective: high, Permitted: high}}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(header)
	pinner.Pin(kept)
	// Unlike syscall.AllThreadsSyscall, psx also works in a binary built with cgo.
	_, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(kept)), 0)
	if errno != 0 {
		return errno
	}
	return nil
}
