package native

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// host is what can be read of the things that restrict user namespaces.
type host struct {
	read      func(path string) string
	isRoot    bool
	isSandbox bool
}

func thisHost() host {
	return host{isRoot: os.Geteuid() == 0, isSandbox: os.Getenv("PADDOCK_SANDBOX") == "1", read: func(path string) string {
		data, _ := os.ReadFile(path) // a setting that is missing restricts nothing
		return strings.TrimSpace(string(data))
	}}
}

// diagnose adds the likely cause and its fix to a failure to set up namespaces.
func diagnose(failure, errno error) error { return thisHost().diagnose(failure, errno) }

func (h host) diagnose(failure, errno error) error {
	with := func(advice string) error { return fmt.Errorf("%w\n%s", failure, advice) }
	refused := errors.Is(errno, unix.EPERM) || errors.Is(errno, unix.EACCES)
	switch {
	case errors.Is(errno, unix.ENOSYS), errors.Is(errno, unix.EINVAL):
		return with("this kernel lacks a feature that a sandbox needs: use Linux 5.15 or later, with user namespaces")
	case errors.Is(errno, unix.ENOSPC) && h.read("/proc/sys/user/max_user_namespaces") == "0":
		return with("user namespaces are turned off: run sudo sysctl user.max_user_namespaces=15000")
	case errors.Is(errno, unix.ENOSPC):
		return with("a limit on namespaces has been reached: end some sandboxes, or raise it (see sysctl user)")
	case !refused:
		return with("run paddock doctor")
	case h.isSandbox:
		return with("this is already a Paddock sandbox, and they do not nest: run the command directly")
	case strings.Contains(h.read("/proc/self/status"), "Seccomp:\t2"), strings.Contains(failure.Error(), "mount /proc"):
		return with("user namespaces are restricted by the container or sandbox around this process\n" +
			"run paddock outside it, or give Docker --security-opt seccomp=unconfined " +
			"--security-opt apparmor=unconfined --security-opt systempaths=unconfined")
	case !h.isRoot && h.read(AppArmorSetting) == "1":
		return fmt.Errorf("%w\n%w\nrun paddock doctor --fix to install an AppArmor profile for this binary", failure, ErrAppArmor)
	case !h.isRoot && h.read("/proc/sys/kernel/unprivileged_userns_clone") == "0":
		return with("user namespaces are turned off: run sudo sysctl kernel.unprivileged_userns_clone=1")
	}
	return with("user namespaces are restricted here, by a chroot or a security module: ask the administrator to allow them for paddock")
}
