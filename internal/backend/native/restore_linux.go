package native

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/guest"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
)

// Restore starts a restorer: a short-lived process that joins the sandbox's user
// and mount namespaces, but not its PID namespace, so no command can see it.
// Nothing that may mount stays behind.
func (i *instance) Restore(covers []plan.Cover) error {
	i.mu.RLock()
	defer i.mu.RUnlock()
	if i.stopped {
		return nil // there is nothing left to guard against
	}
	conn, theirs, err := link.Pair(link.FromGuest)
	if err != nil {
		return err
	}
	defer conn.Close()
	pid, err := startRestorer(uintptr(i.pidfd), i.binary.Fd(), theirs.Fd())
	_ = theirs.Close()
	if err != nil {
		return fmt.Errorf("start the restorer: %w", err)
	}
	_ = conn.Send(0, &link.Restore{Covers: covers}) // if it fails, so does Receive
	frame, err := conn.Receive()
	status := wait(pid)
	if failed, ok := frame.Message.(*link.Failed); ok {
		return failed
	}
	if err != nil && unix.Errno(status.ExitStatus()) != unix.ESRCH { // ESRCH: the guest has just ended
		return fmt.Errorf("enter the sandbox's namespaces: %w", unix.Errno(status.ExitStatus()))
	}
	return nil
}

// restorerArgs is everything that the forked child needs, made beforehand.
type restorerArgs struct {
	pidfd, binary, link uintptr
	empty               *byte
	argv, env           **byte
	header              unix.CapUserHeader
	capabilities        [2]unix.CapUserData
	allSignals, oldMask uint64
}

func startRestorer(pidfd, binary, link uintptr) (int, error) {
	argv, err := syscall.SlicePtrFromStrings([]string{"paddock", guest.RoleRestorer})
	if err != nil {
		return 0, err
	}
	const mask = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_DAC_OVERRIDE
	args := &restorerArgs{
		pidfd: pidfd, binary: binary, link: link,
		empty: new(byte), argv: &argv[0], env: new(*byte),
		header:       unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3},
		capabilities: [2]unix.CapUserData{{Effective: mask, Permitted: mask, Inheritable: mask}},
		allSignals:   ^uint64(0),
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	pid, errno := forkRestorer(args)
	runtime.KeepAlive(args)
	if errno != 0 {
		return 0, errno
	}
	return int(pid), nil
}

// forkRestorer forks by hand, because only a process with one thread may join a
// user namespace, and Go has no hook between fork and exec. The child has no
// runtime: it may not allocate, grow its stack or take a signal. It exits with
// the errno of the step that failed.
//
//go:nosplit
//go:norace
//go:nocheckptr
func forkRestorer(a *restorerArgs) (uintptr, syscall.Errno) {
	const maskSize, linkFD = 8, 3
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK,
		uintptr(unsafe.Pointer(&a.allSignals)), uintptr(unsafe.Pointer(&a.oldMask)), maskSize, 0, 0)
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK,
			uintptr(unsafe.Pointer(&a.oldMask)), 0, maskSize, 0, 0)
		return pid, errno
	}

	// A session of its own, so that Ctrl-C and Ctrl-Z do not interrupt it.
	_, _, errno = syscall.RawSyscall6(unix.SYS_SETSID, 0, 0, 0, 0, 0, 0)
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_SETNS, a.pidfd, unix.CLONE_NEWUSER|unix.CLONE_NEWNS, 0, 0, 0, 0)
	}
	// Only ambient capabilities survive an ordinary user's exec.
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_CAPSET,
			uintptr(unsafe.Pointer(&a.header)), uintptr(unsafe.Pointer(&a.capabilities)), 0, 0, 0, 0)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, unix.CAP_SYS_ADMIN, 0, 0, 0)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, unix.CAP_DAC_OVERRIDE, 0, 0, 0)
	}
	// The binary moves out of the way first, in case it is on the link's number.
	var binary uintptr
	if errno == 0 {
		binary, _, errno = syscall.RawSyscall6(unix.SYS_FCNTL, a.binary, unix.F_DUPFD_CLOEXEC, linkFD+1, 0, 0, 0)
	}
	if errno == 0 && a.link != linkFD {
		_, _, errno = syscall.RawSyscall6(unix.SYS_DUP3, a.link, linkFD, 0, 0, 0, 0)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_FCNTL, linkFD, unix.F_SETFD, 0, 0, 0, 0)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_EXECVEAT, binary, uintptr(unsafe.Pointer(a.empty)),
			uintptr(unsafe.Pointer(a.argv)), uintptr(unsafe.Pointer(a.env)), unix.AT_EMPTY_PATH, 0)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}
