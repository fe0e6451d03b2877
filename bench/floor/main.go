//go:build linux

// Floor is the least that any sandbox in Go must do to run a command. Go cannot go on after a fork, so it starts
// itself again in new namespaces, and runs the command from there. It mounts nothing and confines nothing.
package main

import (
	"os"
	"syscall"
)

func main() {
	args, sys := os.Args[1:], &syscall.SysProcAttr{}
	if os.Getpid() != 1 {
		args = os.Args
		sys.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID |
			syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS
	}
	var status syscall.WaitStatus
	pid, err := syscall.ForkExec(args[0], args, &syscall.ProcAttr{Sys: sys})
	if err == nil {
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	if err != nil {
		_, _ = os.Stderr.WriteString("floor: " + err.Error() + "\n")
		os.Exit(1)
	}
	os.Exit(status.ExitStatus())
}
