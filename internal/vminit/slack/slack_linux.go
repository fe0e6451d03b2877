package slack

import "syscall"

// How late, in nanoseconds, the kernel may wake a thread that sleeps.
const (
	usual = 50_000
	wide  = "4000000"
)

// A failure here only costs time.
func init() {
	if syscall.Getpid() != 1 {
		return
	}
	if _, asked := syscall.Getenv(Variable); !asked {
		return
	}
	// The monitor is already running, and only /proc reaches another thread.
	_ = syscall.Mkdir("/proc", 0o755)
	if syscall.Mount("proc", "/proc", "proc", 0, "") != nil {
		return
	}
	dir, err := syscall.Open("/proc/self/task", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	buffer := make([]byte, 4096)
	n, _ := syscall.ReadDirent(dir, buffer)
	_ = syscall.Close(dir)
	_, _, threads := syscall.ParseDirent(buffer[:max(n, 0)], -1, nil)
	for _, thread := range threads {
		if fd, err := syscall.Open("/proc/"+thread+"/timerslack_ns", syscall.O_WRONLY|syscall.O_CLOEXEC, 0); err == nil {
			_, _ = syscall.Write(fd, []byte(wide))
			_ = syscall.Close(fd)
		}
	}
}

// Restore gives the calling thread the usual slack, for commands to inherit.
func Restore() {
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, usual, 0)
}
