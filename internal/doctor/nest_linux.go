package doctor

import (
	"os/exec"
	"syscall"
)

// nest starts a process in a new user namespace.
func nest() error {
	cmd := exec.Command("/proc/self/exe", ProbeCommand, "nothing")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
	if err := cmd.Start(); err != nil {
		return err
	}
	_ = cmd.Wait() // the namespace was made, however the process ends
	return nil
}
