//go:build linux

// Trivialinit is the init that a cold VM is measured against. It ends the machine at once.
package main

import "syscall"

func main() {
	if syscall.Getpid() == 1 {
		_ = syscall.Reboot(syscall.LINUX_REBOOT_CMD_RESTART) // if it fails, the kernel's panic ends it
	}
}
