package confine

import (
	"slices"

	"golang.org/x/sys/unix"
)

// administers is what package managers and services need. It leaves out all that reaches
// beyond files and processes: mounts, devices, the network, the clock, modules and tracing.
const administers = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_KILL | 1<<unix.CAP_SETFCAP | 1<<unix.CAP_SETPCAP |
	1<<unix.CAP_SYS_CHROOT | 1<<unix.CAP_NET_BIND_SERVICE

// Administrator is Process for the root of a system that is the sandbox's own. It may make
// setuid files, so something outside has to keep those off the host's.
func Administrator(writable []string) (int, error) {
	return process(writable, administers, slices.DeleteFunc(rules(), func(rule Rule) bool {
		return slices.ContainsFunc(rule.Tests, func(test Test) bool { return slices.Equal(test.values, []uint32{setID}) })
	}))
}
