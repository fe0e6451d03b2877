package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/confine"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/link/stream"
	"github.com/paddock/paddock/internal/text"
)

// runContainer is PID 1 of a container. It starts as the container's root.
func runContainer() error {
	if os.Getpid() != 1 {
		return errors.New("the engine has not made the guest the container's first process")
	}
	streams, err := takeStreams()
	if err != nil {
		return fmt.Errorf("take over the standard streams: %w", err)
	}
	conn := stream.Guest(streams)
	frame, err := conn.Receive()
	if err != nil {
		return err
	}
	want, ok := frame.Message.(*link.Expect)
	if !ok {
		return unexpected(frame)
	}
	// First, because the guest is about to change the routes of whatever network it is in.
	if err := checkNetwork(); err != nil {
		_ = link.Answer(conn, frame.ID, err)
		_, err = conn.Receive() // the host side ends the link once it has the answer
		return err
	}
	return Serve(conn, Place{Prepare: func(conn link.Conn, awaitNetwork func() error) error {
		if err := prepareContainer(want, awaitNetwork); err != nil {
			return errors.Join(err, link.Answer(conn, frame.ID, err))
		}
		return conn.Send(frame.ID, &link.Hello{Env: os.Environ(), Landlock: uint8(confine.LandlockABI())})
	}})
}

func prepareContainer(want *link.Expect, awaitNetwork func() error) error {
	if err := awaitNetwork(); err != nil {
		return err
	}
	if err := becomeCaller(want); err != nil {
		return fmt.Errorf("become the user %d: %w\ngive the engine a range of user IDs that holds it", want.UID, err)
	}
	if err := checkMounts(want); err != nil {
		return err
	}
	if err := furnishTmpfs(want); err != nil {
		return err
	}
	if uid, _ := unix.SetfsuidRetUid(-1); uid != os.Getuid() {
		return errors.New("the guest still has root's rights to files")
	}
	unix.Umask(int(want.Umask))
	if err := checkLimits(want, "/sys/fs/cgroup"); err != nil {
		return err
	}
	return FindWorkspace(want.Workspace)
}

// streams is the link. No command inherits it, and none may look into this process.
type streams struct{ in, out *os.File }

func takeStreams() (*streams, error) {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(null)
	var files [2]*os.File
	for i := range files {
		fd, err := unix.FcntlInt(uintptr(i), unix.F_DUPFD_CLOEXEC, linkFD)
		if err == nil {
			err = errors.Join(unix.Dup3(null, i, 0), unix.SetNonblock(fd, true))
		}
		if err != nil {
			return nil, err
		}
		files[i] = os.NewFile(uintptr(fd), "link")
	}
	return &streams{files[0], files[1]}, nil
}

// Read ends the sandbox as soon as the host side has gone, whatever the guest is busy with.
func (s *streams) Read(data []byte) (int, error) {
	n, err := s.in.Read(data)
	if errors.Is(err, io.EOF) {
		os.Exit(0)
	}
	return n, err
}

func (s *streams) Write(data []byte) (int, error) { return s.out.Write(data) }
func (s *streams) Close() error                   { return errors.Join(s.in.Close(), s.out.Close()) }

// furnishTmpfs opens to the caller each tmpfs, and the directories that the engine has
// made there on the way to a mount. Then it makes the links that lie there.
func furnishTmpfs(want *link.Expect) error {
	isTmpfs := hostpath.Tree[bool]{}
	for _, m := range want.Mounts {
		top, inTmpfs, _ := isTmpfs.Nearest(m.Path)
		for dir := hostpath.Parent(m.Path); inTmpfs && dir != top; dir = hostpath.Parent(dir) {
			_ = chmodAsRoot(dir, 0o777) // it fails for one that is the caller's already
		}
		// A runtime may give it the mode of the directory beneath.
		if isTmpfs[m.Path] = m.Tmpfs; m.Tmpfs && m.Writable {
			if err := chmodAsRoot(m.Path, 0o1777); err != nil {
				return wrongMount(m.Path, err)
			}
		}
	}
	return makeLinks(want.Links)
}

func makeLinks(links []link.Symlink) error {
	for _, l := range links {
		err := os.MkdirAll(filepath.Dir(l.Path), 0o755)
		if err == nil {
			err = os.Symlink(l.Target, l.Path)
		}
		if err != nil {
			return fmt.Errorf("make the link %s: %s", text.Escape(l.Path), text.Escape(err.Error()))
		}
	}
	return nil
}

// chmodAsRoot changes a directory of a tmpfs that root owns, but that only the caller
// may be able to reach.
func chmodAsRoot(dir string, mode uint32) error {
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_ = unix.Setfsuid(0) // it never reports a failure
	err = unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
	_ = unix.Setfsuid(os.Getuid())
	return err
}

// becomeCaller leaves this thread the capabilities to furnish a tmpfs and to empty its
// bounding set. Setup takes them.
func becomeCaller(want *link.Expect) error {
	uid, gid := int(want.UID), int(want.GID)
	var groups []int
	switch ids := strings.Fields(readFile("/proc/self/uid_map")); {
	case len(ids) == 0 || slices.Equal(ids, []string{"0", "0", "4294967295"}):
		// Only outside a user namespace do the caller's groups mean the same.
		for _, group := range want.Groups {
			groups = append(groups, int(group))
		}
	case len(ids) >= 3 && slices.Equal(ids[:3], []string{"0", strconv.Itoa(uid), "1"}):
		uid, gid = 0, 0 // rootless Docker, whose root is the caller
	}
	if err := unix.Prctl(unix.PR_SET_KEEPCAPS, 1, 0, 0, 0); err != nil {
		return err
	}
	// Where the call is denied, the engine's groups are the caller's own.
	if err := syscall.Setgroups(groups); err != nil && readFile("/proc/self/setgroups") != "deny" {
		return err
	}
	if err := syscall.Setresgid(gid, gid, gid); err != nil {
		return err
	}
	if err := syscall.Setresuid(uid, uid, uid); err != nil {
		return err
	}
	const keep = 1<<unix.CAP_SETPCAP | 1<<unix.CAP_SETUID
	data := [2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &data[0])
}

// readFile takes a file that cannot be read for an empty one.
func readFile(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}
