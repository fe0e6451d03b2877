package link

// Expect is the first message to a guest that an engine has started. It says what the
// engine was asked to make, for the guest to check. The answer is Hello or Failed.
type Expect struct {
	// UID, GID, Groups and Umask are the caller's.
	UID, GID uint64
	Groups   []uint64
	Umask    uint16
	// BootID tells whether the guest has the host's kernel, and so its inode numbers.
	BootID string
	Mounts []Mounted
	// Links are for the guest to make, in a tmpfs.
	Links     []Symlink
	Workspace string
	// MilliCPUs, Memory and Tasks are the limits, or 0.
	MilliCPUs, Memory, Tasks uint64
}

// Mounted is one mount of an engine's.
type Mounted struct {
	Path                    string
	Tmpfs, Writable, NoExec bool
	// Own says that nothing else is mounted beneath it, unless it is listed too.
	Own bool
	// Device and Inode identify the source of a bind.
	Device, Inode uint64
	// Size bounds a tmpfs, unless it is 0.
	Size uint64
}

// Symlink is a symbolic link.
type Symlink struct{ Path, Target string }

// Hello says that a container is as expected.
type Hello struct {
	// Env is what the engine gave the guest: the image's variables, and its own.
	Env []string
	// Landlock is the ABI version that the engine lets the guest use, or 0.
	Landlock uint8
}

func (m *Expect) code(c *codec) {
	number(c, &m.UID)
	number(c, &m.GID)
	list(c, &m.Groups, number)
	number(c, &m.Umask)
	text(c, &m.BootID)
	list(c, &m.Mounts, func(c *codec, m *Mounted) {
		text(c, &m.Path)
		boolean(c, &m.Tmpfs)
		boolean(c, &m.Writable)
		boolean(c, &m.NoExec)
		boolean(c, &m.Own)
		number(c, &m.Device)
		number(c, &m.Inode)
		number(c, &m.Size)
	})
	list(c, &m.Links, func(c *codec, l *Symlink) {
		text(c, &l.Path)
		text(c, &l.Target)
	})
	text(c, &m.Workspace)
	number(c, &m.MilliCPUs)
	number(c, &m.Memory)
	number(c, &m.Tasks)
}

func (m *Hello) code(c *codec) {
	list(c, &m.Env, text)
	number(c, &m.Landlock)
}
