package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/confine"
)

func init() { actions["without"] = without }

// missing makes this kernel answer as one that lacks a feature does.
var missing = map[string]confine.Rule{
	"landlock": {Call: unix.SYS_LANDLOCK_CREATE_RULESET, Errno: unix.ENOSYS},
	"nftables": {Call: unix.SYS_SOCKET, Errno: unix.EPROTONOSUPPORT, Tests: []confine.Test{
		confine.OneOf(0, unix.AF_NETLINK), confine.OneOf(2, unix.NETLINK_NETFILTER),
	}},
	"ipv6":   {Call: unix.SYS_SOCKET, Errno: unix.EAFNOSUPPORT, Tests: []confine.Test{confine.OneOf(0, unix.AF_INET6)}},
	"userns": {Call: unix.SYS_CLONE, Errno: unix.EPERM, Tests: []confine.Test{confine.HasBits(0, unix.CLONE_NEWUSER)}},
	"mounts": {Call: unix.SYS_MOUNT, Errno: unix.EACCES},
	"setns":  {Call: unix.SYS_SETNS, Errno: unix.EPERM},
}

// without runs a command on a lesser kernel: without FEATURE[,FEATURE] COMMAND...
func without(args []string) error {
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	for feature := range strings.SplitSeq(args[0], ",") {
		rule, ok := missing[feature]
		if !ok {
			return fmt.Errorf("unknown feature %q", feature)
		}
		if err := confine.Filter([]confine.Rule{rule}); err != nil {
			return err
		}
	}
	path, err := exec.LookPath(args[1])
	if err != nil {
		return err
	}
	return unix.Exec(path, args[1:], os.Environ())
}
