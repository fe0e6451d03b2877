package confine

import "golang.org/x/sys/unix"

// lastKnownCall is the newest system call that the rules have been checked
// against. Later ones fail as they would on an older kernel.
const lastKnownCall = 471

const setID = unix.S_ISUID | unix.S_ISGID

// creates holds the flags with which open reads its mode argument.
const creates = unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY

// rules lists what a command may not ask of the kernel. Most other dangerous
// calls need a capability, and a command has none.
func rules() []Rule {
	list := []Rule{
		// In a user namespace of its own, a command could rename over a cover.
		{unix.SYS_UNSHARE, unix.EPERM, []Test{HasBits(0, unix.CLONE_NEWUSER)}},
		{unix.SYS_CLONE, unix.EPERM, []Test{HasBits(0, unix.CLONE_NEWUSER)}},

		// A setuid file would hand the user's identity to whoever runs it later.
		{unix.SYS_FCHMOD, unix.EPERM, []Test{HasBits(1, setID)}},
		{unix.SYS_FCHMODAT, unix.EPERM, []Test{HasBits(2, setID)}},
		{unix.SYS_FCHMODAT2, unix.EPERM, []Test{HasBits(2, setID)}},
		{unix.SYS_MKNODAT, unix.EPERM, []Test{HasBits(2, setID)}},
		{unix.SYS_OPENAT, unix.EPERM, []Test{HasBits(2, creates), HasBits(3, setID)}},

		// These type into a terminal.
		{unix.SYS_IOCTL, unix.EPERM, []Test{OneOf(1, unix.TIOCSTI, unix.TIOCLINUX)}},

		// Some families, such as vsock, ignore network namespaces.
		{unix.SYS_SOCKET, unix.EAFNOSUPPORT, []Test{NoneOf(0, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)}},
		{unix.SYS_SOCKETPAIR, unix.EAFNOSUPPORT, []Test{NoneOf(0, unix.AF_UNIX)}},
	}
	for _, call := range []uint32{
		// A filter cannot read these calls' arguments. Programs take ENOSYS as
		// the cue to use the older ones.
		unix.SYS_CLONE3, unix.SYS_OPENAT2,
		unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
		// The session keyring is inherited from the host.
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
	} {
		list = append(list, Rule{Call: call, Errno: unix.ENOSYS})
	}
	for _, call := range []uint32{
		// Mounts and namespaces.
		unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_SETNS, unix.SYS_OPEN_TREE,
		unix.SYS_OPEN_TREE_ATTR, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT,
		unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_BY_HANDLE_AT,
		// Large parts of the kernel that some hosts open to every user.
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
	} {
		list = append(list, Rule{Call: call, Errno: unix.EPERM})
	}
	return append(list, archRules()...)
}
