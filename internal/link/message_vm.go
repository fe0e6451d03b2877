package link

// Boot tells a VM's init what to make of the machine. It follows the init's Hello and
// comes before Mount. The answer is Done or Failed.
type Boot struct {
	// UID and GID are those that commands run as, and Groups their other groups.
	UID, GID uint64
	Groups   []uint64
	// Commands inherit these from the caller, as they would without a VM.
	Hostname     string
	Umask        uint64
	Files, Stack Rlimit
	// Share is the file system that brings the host's files: "virtiofs" or "9p".
	Share string
	// Inodes bounds how many of them the kernel may remember, unless it is 0.
	Inodes uint64
	// Pids and MilliCPUs limit commands, unless they are 0.
	Pids, MilliCPUs uint64
	// Image says that the root is an image, on the machine's disks. Root says that
	// commands administer it.
	Image, Root bool
	// Lasting says that the image's writable layer outlives the machine. Unpack says that
	// the machine runs no guest, and only makes an image's disk.
	Lasting, Unpack bool
}

// Rlimit is a resource limit.
type Rlimit struct{ Soft, Hard uint64 }

// Clock asks for the time when it comes from a VM's init. From the host side it is the answer.
type Clock struct{ UnixNano uint64 }

// Launch asks the sandbox around a VM to confine itself and start QEMU. It follows
// Mount, with the VM's end of its link and its console attached. The answer is Done or Failed.
type Launch struct {
	// QEMU finds the link on descriptor 3, and a connection to each server from 4 on.
	QEMU []string
	// Servers are file servers. Each finds its listening socket on descriptor 3.
	Servers [][]string
	// KVM shows /dev/kvm.
	KVM bool
	// Disk is as in Limit, for QEMU and the servers.
	Disk bool
	// Writable is as in Setup.
	Writable []string
}

func (m *Boot) code(c *codec) {
	list(c, &m.Groups, number)
	text(c, &m.Hostname)
	text(c, &m.Share)
	for _, n := range []*uint64{
		&m.UID, &m.GID, &m.Umask, &m.Files.Soft, &m.Files.Hard, &m.Stack.Soft, &m.Stack.Hard,
		&m.Inodes, &m.Pids, &m.MilliCPUs,
	} {
		number(c, n)
	}
	boolean(c, &m.Image)
	boolean(c, &m.Root)
	boolean(c, &m.Lasting)
	boolean(c, &m.Unpack)
}

func (m *Clock) code(c *codec) { number(c, &m.UnixNano) }

func (m *Launch) code(c *codec) {
	list(c, &m.QEMU, text)
	list(c, &m.Servers, func(c *codec, args *[]string) { list(c, args, text) })
	boolean(c, &m.KVM)
	boolean(c, &m.Disk)
	list(c, &m.Writable, text)
}
