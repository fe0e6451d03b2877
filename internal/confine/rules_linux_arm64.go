package confine

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

const oldChmod = unix.SYS_FCHMODAT // there is no older form

func archRules() []Rule { return nil }
