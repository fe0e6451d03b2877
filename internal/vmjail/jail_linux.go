package vmjail

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/confine"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/rootfs"
)

const (
	linkFD = 3
	qemu   = "QEMU"
)

// Main returns the role's main function if the arguments name it, or nil.
func Main(args []string) func() error {
	if len(args) != 2 || args[1] != Role {
		return nil
	}
	return run
}

// run returns when the link closes or a program ends. The kernel then kills the rest.
func run() error {
	if os.Getpid() != 1 {
		return errors.New("this runs only as the first process of a sandbox")
	}
	// The programs inherit this thread's confinement.
	runtime.LockOSThread()
	if err := unix.CloseRange(linkFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close inherited descriptors: %w", err)
	}
	conn, err := link.Open(os.NewFile(linkFD, "link"), link.FromHost)
	if err != nil {
		return err
	}
	first, _ := conn.Receive()
	second, _ := conn.Receive()
	mount, _ := first.Message.(*link.Mount)
	launch, _ := second.Message.(*link.Launch)
	if mount == nil || launch == nil || len(second.Files) != 2 {
		return errors.New("the host side has not said what to start")
	}
	machine, console := second.Files[0], second.Files[1]
	var names map[int]string
	if err = enter(mount.Plan, launch.KVM); err == nil {
		names, err = start(launch, machine, console)
	}
	_ = machine.Close()
	if err = errors.Join(err, link.Answer(conn, second.ID, err)); err != nil {
		return err
	}
	go func() {
		_, _ = conn.Receive() // nothing more is sent
		os.Exit(0)
	}()
	awaitFailure(names, console)
	return nil
}

func enter(p plan.Plan, kvm bool) error {
	// The VM's kernel applies the user's umask, so it stays 0 for the file servers.
	unix.Umask(0)
	root, err := rootfs.New()
	if err == nil && kvm {
		err = root.AddDevice("kvm")
	}
	if err == nil {
		err = root.Fill(p)
	}
	if err == nil {
		err = root.Enter()
	}
	return err
}

// start returns the programs' names by their process IDs.
func start(m *link.Launch, machine, console *os.File) (map[int]string, error) {
	// A file server holds a descriptor for each file that the VM remembers.
	var files syscall.Rlimit
	if err := syscall.Getrlimit(unix.RLIMIT_NOFILE, &files); err == nil {
		_ = syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: files.Max, Max: files.Max})
	}
	_ = syscall.Setrlimit(unix.RLIMIT_CORE, &syscall.Rlimit{}) // a dump would hold the VM's memory
	if _, err := confine.ProcessKeeping(m.Writable, 1<<unix.CAP_SYS_CHROOT|1<<unix.CAP_SETPCAP); err != nil {
		return nil, err
	}
	if err := confine.IgnoreSetID(); err != nil {
		return nil, fmt.Errorf("apply seccomp: %w", err)
	}
	if m.Disk {
		if err := confine.RefusePreallocation(); err != nil {
			return nil, fmt.Errorf("apply seccomp: %w", err)
		}
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	spawn := func(args []string, capabilities []uintptr, fds ...uintptr) (int, error) {
		pid, err := syscall.ForkExec(args[0], args, &syscall.ProcAttr{
			Dir: "/", Files: append([]uintptr{null.Fd(), console.Fd(), console.Fd()}, fds...),
			Sys: &syscall.SysProcAttr{AmbientCaps: capabilities},
		})
		if err != nil {
			return 0, fmt.Errorf("start %s: %w", args[0], err)
		}
		return pid, nil
	}
	// A server drops these itself, before it serves anything.
	lent := []uintptr{unix.CAP_SYS_CHROOT, unix.CAP_SETPCAP}
	names, forQEMU := map[int]string{}, []uintptr{machine.Fd()}
	for _, args := range m.Servers {
		listener, client, err := connectedListener()
		if err != nil {
			return nil, fmt.Errorf("connect to the file server: %w", err)
		}
		defer listener.Close()
		defer client.Close()
		pid, err := spawn(args, lent, listener.Fd())
		if err != nil {
			return nil, err
		}
		names[pid], forQEMU = filepath.Base(args[0]), append(forQEMU, client.Fd())
	}
	if err := confine.DropCapabilities(0); err != nil {
		return nil, err
	}
	pid, err := spawn(m.QEMU, nil, forQEMU...)
	names[pid] = qemu
	return names, err
}

// connectedListener returns a listener on which a connection already waits, so that QEMU
// need not wait for a server. Its name is abstract, in this sandbox's own network.
func connectedListener() (listener, client *os.File, err error) {
	var fds [2]int
	for i := range fds {
		if fds[i], err = unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
			return nil, nil, err
		}
	}
	address := &unix.SockaddrUnix{Name: fmt.Sprint("@share", fds[0])}
	err = errors.Join(unix.Bind(fds[0], address), unix.Listen(fds[0], 1), unix.Connect(fds[1], address))
	return os.NewFile(uintptr(fds[0]), "listener"), os.NewFile(uintptr(fds[1]), "client"), err
}

// awaitFailure waits for the first program to end, and says how, if it has failed.
func awaitFailure(names map[int]string, console *os.File) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		name, ours := names[pid]
		switch {
		case errors.Is(err, unix.EINTR), err == nil && !ours:
			continue
		case status.Signaled():
			_, _ = fmt.Fprintf(console, "%s has ended: %v\n", name, status.Signal())
		case status.ExitStatus() > 0:
			_, _ = fmt.Fprintf(console, "%s has ended with status %d\n", name, status.ExitStatus())
		case name != qemu:
			// A server ends like this when QEMU is ending, which has more to tell.
			time.AfterFunc(time.Second, func() { os.Exit(0) })
			continue
		}
		return
	}
}
