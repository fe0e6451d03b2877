package spare

import (
	"syscall"

	"github.com/paddock/paddock/internal/backend/native/clone"
)

func init() {
	var buffer [4096]byte
	if !isRun(buffer[:]) {
		return
	}
	n, err := syscall.Readlink("/proc/self/exe", buffer[:])
	if err != nil {
		return
	}
	path := string(buffer[:n])
	Guests = make(chan clone.Guest, 1)
	go func() {
		defer close(Guests)
		// After a failure the back end tries again, and says why.
		if guest, err := clone.Start(path); err == nil {
			Guests <- guest
		}
	}()
}

func isRun(buffer []byte) bool {
	fd, err := syscall.Open("/proc/self/cmdline", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	n, _ := syscall.Read(fd, buffer)
	_ = syscall.Close(fd)
	const run = "\x00run\x00"
	for i := 0; i+len(run) < n; i++ {
		if buffer[i] == 0 {
			return string(buffer[i:i+len(run)]) == run
		}
	}
	return false
}
