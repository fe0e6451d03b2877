package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	actions["try"] = func(args []string) error { return attempts[args[0]](args[1:]) }
	actions["unix-dial"] = unixDial
	actions["unix-pair"] = unixPair
	actions["shared-memory"] = sharedMemory
	actions["signals"] = printSignals
}

func errnoOf(_, _ uintptr, errno unix.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}

func second[T any](_ T, err error) error { return err }

// attempts each make one request of the kernel, about the probe's own things.
var attempts = map[string]func(args []string) error{
	"user-namespace": func([]string) error {
		cmd := exec.Command("true")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
		return cmd.Run()
	},
	"chmod-setuid": func(args []string) error { return unix.Fchmodat(unix.AT_FDCWD, args[0], 0o4755, 0) },
	"fchmod-setgid": func(args []string) error {
		fd, err := unix.Open(args[0], unix.O_RDONLY, 0)
		return errors.Join(err, unix.Fchmod(fd, 0o2755))
	},
	"create-setuid": func(args []string) error {
		return second(unix.Open(args[0]+".new", unix.O_CREAT|unix.O_WRONLY, 0o4755))
	},
	"openat2-setuid": func(args []string) error {
		how := &unix.OpenHow{Flags: unix.O_CREAT | unix.O_WRONLY, Mode: 0o4755}
		return second(unix.Openat2(unix.AT_FDCWD, args[0]+".new", how))
	},
	"mknod-setuid": func(args []string) error { return unix.Mknod(args[0]+".new", unix.S_IFREG|0o4755, 0) },
	"keyring": func([]string) error {
		return second(unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true))
	},
	"io-uring": func([]string) error {
		var params [120]byte
		return errnoOf(unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&params)), 0))
	},
	// With these arguments, a kernel that takes the call does nothing, or makes a descriptor that is not used.
	"bpf":  func([]string) error { return errnoOf(unix.Syscall(unix.SYS_BPF, unix.BPF_OBJ_GET_INFO_BY_FD, 0, 0)) },
	"perf": func([]string) error { return errnoOf(unix.Syscall6(unix.SYS_PERF_EVENT_OPEN, 0, 0, 0, 0, 1<<20, 0)) },
	"userfaultfd": func([]string) error {
		const userModeOnly = 1
		return errnoOf(unix.Syscall(unix.SYS_USERFAULTFD, userModeOnly, 0, 0))
	},
	"trace-init": func([]string) error { return unix.PtraceSeize(1) },
	"trace-child": func([]string) error {
		child := exec.Command("sleep", "1000")
		if err := child.Start(); err != nil {
			return err
		}
		return errors.Join(unix.PtraceSeize(child.Process.Pid), child.Process.Kill())
	},
	"type": func([]string) error { return unix.IoctlSetPointerInt(0, unix.TIOCSTI, 'x') },
	"read-init": func([]string) error {
		return errors.Join(second(os.ReadFile("/proc/1/environ")), second(os.Readlink("/proc/1/fd/0")))
	},
}

func unixDial(args []string) error {
	conn, err := net.Dial("unix", args[0])
	if err != nil {
		return err
	}
	return second(io.Copy(os.Stdout, conn))
}

// unixPair serves a socket, and has a second process read from it.
func unixPair(args []string) error {
	listener, err := net.Listen("unix", args[0])
	if err != nil {
		return err
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.WriteString(conn, "hello\n")
			_ = conn.Close()
		}
	}()
	return again("unix-dial", args[0])
}

func again(args ...string) error {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// sharedMemory passes a word to a second process in a System V segment.
func sharedMemory(args []string) error {
	const key = 0x70646b
	flags := 0o600
	if len(args) == 0 {
		flags |= unix.IPC_CREAT
	}
	id, err := unix.SysvShmGet(key, 6, flags)
	if err != nil {
		return err
	}
	memory, err := unix.SysvShmAttach(id, 0, 0)
	if err != nil {
		return err
	}
	if len(args) > 0 {
		return second(os.Stdout.Write(memory))
	}
	copy(memory, "hello\n")
	return again("shared-memory", "read")
}

// printSignals names each signal that it gets, until its input ends.
func printSignals([]string) error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2)
	go func() {
		for received := range signals {
			number, _ := received.(unix.Signal)
			fmt.Println("got", unix.SignalName(number))
		}
	}()
	fmt.Println("ready")
	return second(io.Copy(io.Discard, os.Stdin))
}
