package confine

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

const oldChmod = unix.SYS_CHMOD

// archRules covers the older forms of calls, which only this architecture keeps.
func archRules() []Rule {
	return []Rule{
		{unix.SYS_CHMOD, unix.EPERM, []Test{HasBits(1, setID)}},
		{unix.SYS_CREAT, unix.EPERM, []Test{HasBits(1, setID)}},
		{unix.SYS_MKNOD, unix.EPERM, []Test{HasBits(1, setID)}},
		{unix.SYS_OPEN, unix.EPERM, []Test{HasBits(1, creates), HasBits(2, setID)}},
	}
}
