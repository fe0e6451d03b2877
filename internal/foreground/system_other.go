//go:build !linux

package foreground

import (
	"os"
	"syscall"
)

func isAnonymousPipe(*os.File) bool { return false }

func stopSelf(bool) { _ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) }
