package foreground

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// isAnonymousPipe is false for a named pipe, which is a file on the host.
func isAnonymousPipe(file *os.File) bool {
	raw, err := file.SyscallConn()
	if err != nil {
		return false
	}
	var fs unix.Statfs_t
	_ = raw.Control(func(fd uintptr) { _ = unix.Fstatfs(int(fd), &fs) }) // on failure, it is not one
	return fs.Type == unix.PIPEFS_MAGIC
}

// stopSelf stops this process as Ctrl-Z would, with the rest of its job if the
// key has not reached them, and returns when it is continued. Unlike SIGSTOP,
// that does nothing when no shell is there to continue it.
func stopSelf(wholeJob bool) {
	// Once os/signal has caught SIGTSTP, it cannot give back the default action.
	type action [4]uint64
	swap := func(next *action) (previous action) {
		const maskSize = 8
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP),
			uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), maskSize, 0, 0)
		return previous
	}
	ignore, stop := action{1}, action{0}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handler := swap(&ignore)
	if wholeJob {
		_ = unix.Kill(0, unix.SIGTSTP)
	}
	swap(&stop)
	// Sent to this thread, it takes effect before the call returns.
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGTSTP)
	swap(&handler)
}
