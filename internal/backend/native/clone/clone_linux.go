package clone

import "syscall"

// role is guest.RoleInit, which cannot be imported here.
const role = "__guest"

const namespaces = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID |
	syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS | syscall.CLONE_NEWCGROUP

// The capabilities that the guest sets itself up with. They hold only in the new
// user namespace, and only until it has confined itself.
const (
	capDACOverride    = 1
	capSetPCap        = 8
	capNetBindService = 10
	capNetAdmin       = 12
	capNetRaw         = 13
	capSysAdmin       = 21
)

// Capabilities lists them.
func Capabilities() []uintptr {
	return []uintptr{capSysAdmin, capDACOverride, capSetPCap, capNetAdmin, capNetRaw, capNetBindService}
}

// Start runs the paddock binary at path as PID 1 of a new sandbox.
func Start(path string) (Guest, error) {
	return StartAs(path, role, syscall.Geteuid(), syscall.Getegid())
}

// StartAs is Start for any role. The caller appears inside as uid and gid.
func StartAs(path, role string, uid, gid int, moreCapabilities ...uintptr) (g Guest, err error) {
	link, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return g, err
	}
	defer func() { closeEnds(link, err) }()
	var log [2]int
	if err = syscall.Pipe2(log[:], syscall.O_CLOEXEC); err != nil {
		return g, err
	}
	defer func() { closeEnds(log, err) }()

	g.Link, g.Log = link[0], log[0]
	g.PID, err = syscall.ForkExec(path, []string{"paddock", role}, &syscall.ProcAttr{
		// Nothing of the user's: no environment, and no descriptor that leads to their terminal.
		Env:   []string{"GOMAXPROCS=2"},
		Dir:   "/",
		Files: []uintptr{uintptr(log[1]), uintptr(log[1]), uintptr(log[1]), uintptr(link[1])},
		Sys: &syscall.SysProcAttr{
			Cloneflags:  namespaces,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: syscall.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: syscall.Getegid(), Size: 1}},
			AmbientCaps: append(Capabilities(), moreCapabilities...),
			Setsid:      true,
			PidFD:       &g.PidFD,
		},
	})
	return g, err
}

// closeEnds closes the guest's end, and after a failure ours too.
func closeEnds(ends [2]int, failure error) {
	_ = syscall.Close(ends[1])
	if failure != nil {
		_ = syscall.Close(ends[0])
	}
}
