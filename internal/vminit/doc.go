// Package vminit is what the paddock binary does as a VM's init.
//
// The init keeps its privileges. It loads the drivers, mounts the host's files, and keeps
// the link, the clock and the limits. It starts the guest in namespaces of its own, where
// no command can see the init, the link's port, the console or the kernel's threads.
package vminit

// The first argument with which the binary takes on each role.
const (
	// RoleInit is the VM's PID 1.
	RoleInit = "__vminit"
	// roleGuest is PID 1 of the namespace that commands run in.
	roleGuest = "__vmguest"
)

// What the host side and the init agree on.
const (
	// ModuleDir is the initramfs's directory of modules. They load in the order of their names.
	ModuleDir = "/modules"
	// OptionalSuffix ends the name of a module that the VM can do without.
	OptionalSuffix = ".optional"

	// The same files are shared twice. Every use of the live share asks the host. The
	// cached one is for the system's directories.
	LiveTag   = "live"
	CachedTag = "cached"
	// ShareDir is where the init mounts each, under its tag.
	ShareDir = "/share"

	// GuestOutOfMemory is the init's last word on the console if that has ended the guest.
	GuestOutOfMemory = "the guest was killed for want of memory"
)
