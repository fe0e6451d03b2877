package vminit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/guest"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/rootfs"
	"github.com/paddock/paddock/internal/vminit/slack"
)

const guestLinkFD = 3

// startGuest starts the guest as the caller, with the capabilities that it sets itself up with.
func startGuest(host link.Conn, boot *link.Boot) (*relay, error) {
	// The guest inherits these, and commands from it.
	unix.Umask(int(boot.Umask))
	_ = syscall.Setrlimit(unix.RLIMIT_STACK, &syscall.Rlimit{Cur: boot.Stack.Soft, Max: boot.Stack.Hard})
	if err := syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: boot.Files.Soft, Max: boot.Files.Hard}); err != nil {
		return nil, fmt.Errorf("set the limit on open files: %w", err)
	}
	defer syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: boot.Files.Hard, Max: boot.Files.Hard}) //nolint:errcheck // within the limit just set
	conn, theirs, err := link.Pair(link.FromGuest)
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	user := &syscall.Credential{Uid: uint32(boot.UID), Gid: uint32(boot.GID)}
	for _, group := range boot.Groups {
		user.Groups = append(user.Groups, uint32(group))
	}
	pid, err := syscall.ForkExec("/init", []string{"paddock", roleGuest}, &syscall.ProcAttr{
		Env:   []string{fmt.Sprint("GOMAXPROCS=", min(runtime.NumCPU(), 2))},
		Files: []uintptr{0, 1, 2, theirs.Fd()},
		Sys: &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID, Setsid: true, Credential: user,
			AmbientCaps: []uintptr{
				unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_SETPCAP,
				unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_NET_BIND_SERVICE,
			},
		},
	})
	if err != nil {
		return nil, fmt.Errorf("start the guest: %w", err)
	}
	// Held open for good. Were the guest's mounts to end with it, virtiofs would have the
	// host sync each file system that they show.
	_, _ = unix.Open(fmt.Sprintf("/proc/%d/ns/mnt", pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return &relay{host: host, guest: conn, boot: boot, pid: pid}, conn.Send(0, boot)
}

func runGuest() error {
	slack.Restore()
	unix.CloseOnExec(guestLinkFD)
	conn, err := link.Open(os.NewFile(guestLinkFD, "link"), link.FromHost)
	if err != nil {
		return err
	}
	frame, err := conn.Receive()
	boot, ok := frame.Message.(*link.Boot)
	if !ok {
		return errors.Join(errors.New("the init has not described the machine"), err)
	}
	place := guest.Place{Prepare: func(conn link.Conn, awaitNetwork func() error) error {
		return buildRoot(conn, awaitNetwork, rootfs.New)
	}}
	if boot.Image {
		place = imagePlace(boot)
	}
	if err := guest.Serve(conn, place); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// buildRoot receives a plan whose sources lie in the shares, and carries it out on a new root.
func buildRoot(conn link.Conn, awaitNetwork func() error, newRoot func() (*rootfs.Root, error)) error {
	defer unix.Umask(unix.Umask(0))
	p, err := guest.ReceivePlan(conn)
	if err != nil {
		return err
	}
	// virtiofs shows each of the host's mounts as one of its own, once it is entered.
	for _, mount := range p.Mounts {
		if mount.Kind == plan.Bind {
			_ = unix.Access(mount.Source+"/.", unix.F_OK)
		}
	}
	root, err := newRoot()
	if err != nil {
		return err
	}
	return guest.EnterRoot(root, p, awaitNetwork)
}
