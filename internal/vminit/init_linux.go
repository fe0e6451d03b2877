package vminit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/link/stream"
)

// The init puts the guest's first thread under the limits, so commands have to start from
// that one. Only a lock taken during initialisation is sure to get it.
func init() {
	if len(os.Args) == 2 && os.Args[1] == roleGuest {
		runtime.LockOSThread()
	}
}

// Main returns the main function of the role that the arguments name, or nil.
func Main(args []string) func() error {
	switch {
	case len(args) < 2:
	case args[len(args)-1] == RoleInit && args[0] == "/init": // the kernel puts words that it does not know first
		return runInit
	case len(args) == 2 && args[1] == roleGuest:
		return runGuest
	}
	return nil
}

func runInit() error {
	if os.Getpid() != 1 {
		return errors.New("this runs only as a VM's init")
	}
	syncAll := true
	if err := serve(&syncAll); err != nil && !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, "paddock:", err)
	}
	powerOff(syncAll)
	return nil
}

// serve returns when the link closes or the guest ends. It clears syncAll for a machine
// whose files need no sync at the end.
func serve(syncAll *bool) error {
	if err := leaveInitramfs(); err != nil {
		return fmt.Errorf("mount the kernel's file systems: %w", err)
	}
	if err := loadModules(); err != nil {
		return err
	}
	port, err := openPort()
	if err != nil {
		return fmt.Errorf("open the link's port: %w", err)
	}
	host := stream.Guest(port)
	frame, err := greet(host)
	if err != nil {
		return err
	}
	boot, ok := frame.Message.(*link.Boot)
	if !ok {
		return fmt.Errorf("did not expect the message %T", frame.Message)
	}
	if boot.Unpack {
		return serveUnpack(host)
	}
	if boot.Share == "virtiofs" {
		// It writes a file out when that is unmapped, and a sync would wait for the host's whole disk.
		*syncAll = false
	}
	r, err := prepare(host, boot)
	if answerErr := link.Answer(host, frame.ID, err); answerErr != nil {
		return answerErr
	}
	if err != nil {
		_, _ = host.Receive() // until the host side has read the answer
		return err
	}
	return r.run()
}

// greet sets the clock, and returns the frame that follows.
func greet(host link.Conn) (link.Frame, error) {
	// A read would find the end of the stream until QEMU has opened the port. A write waits.
	if err := host.Send(0, &link.Hello{}); err != nil {
		return link.Frame{}, err
	}
	frame, err := host.Receive()
	if now, ok := frame.Message.(*link.Clock); ok {
		setClock(time.Unix(0, int64(now.UnixNano)))
		return host.Receive()
	}
	return frame, err
}

func prepare(host link.Conn, boot *link.Boot) (*relay, error) {
	if err := unix.Sethostname([]byte(boot.Hostname)); err != nil {
		return nil, fmt.Errorf("set the host's name: %w", err)
	}
	// As under a limit on native, a program may reserve more memory than it could ever use.
	_ = os.WriteFile("/proc/sys/vm/overcommit_memory", []byte("1"), 0)
	if err := mountShares(boot); err != nil {
		return nil, err
	}
	if boot.Image {
		if err := mountImage(boot); err != nil {
			return nil, err
		}
	}
	return startGuest(host, boot)
}

// leaveInitramfs makes the root an ordinary mount: the guest could not pivot away from the first one.
func leaveInitramfs() error {
	const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	return errors.Join(
		mount("/", "/root", "", unix.MS_BIND, ""),
		unix.Chdir("/root"),
		unix.Mount(".", "/", "", unix.MS_MOVE, ""),
		unix.Chroot("."),
		mount("devtmpfs", "/dev", "devtmpfs", unix.MS_NOSUID, ""),
		mount("proc", "/proc", "proc", inert, ""),
	)
}

// mount makes its mount point first.
func mount(source, target, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return unix.Mount(source, target, kind, flags, options)
}

// openPort waits for the port, which the driver adds in the background.
func openPort() (*os.File, error) {
	for range 10_000 {
		if ports, _ := filepath.Glob("/dev/vport*p1"); len(ports) > 0 {
			if port, err := os.OpenFile(ports[0], os.O_RDWR, 0); !errors.Is(err, unix.ENXIO) {
				return port, err
			}
		}
		time.Sleep(time.Millisecond)
	}
	return nil, errors.New("it has not appeared: the kernel needs ACPI, virtio_mmio and virtio_console")
}

// powerOff ends every process, writes out what they have written, and ends QEMU.
func powerOff(syncAll bool) {
	_ = unix.Kill(-1, unix.SIGKILL)
	for {
		if _, err := unix.Wait4(-1, nil, unix.WALL, nil); errors.Is(err, unix.ECHILD) {
			break
		}
	}
	if syncAll {
		unix.Sync()
	}
	if err := syncLayer(); err != nil {
		fmt.Fprintf(os.Stderr, "paddock: %s: %v\n", LayerNotWrittenAtStop, err)
	}
	_ = unix.IoctlSetInt(2, unix.TCSBRK, 1) // lets the console drain
	// QEMU takes a restart for the end, and that needs no driver.
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}
