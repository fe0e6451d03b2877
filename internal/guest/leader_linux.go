package guest

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/shed"
)

// The kernel ignores Ctrl-Z for a job with no parent in its own session. So a
// command with a terminal runs under a session leader, as it would under a shell.

// startLeader starts a session leader whose standard streams are the command's.
func startLeader(m *link.Exec, streams []*os.File) (int, link.Conn, error) {
	conn, theirs, err := link.Pair(link.FromGuest)
	if err != nil {
		return 0, nil, err
	}
	defer theirs.Close()
	pid, err := Spawn(
		&link.Exec{Args: []string{plan.Binary, RoleLeader}, Dir: "/"},
		append(slices.Clip(streams), theirs),
		&syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: slices.Index(m.Streams[:], link.Terminal)},
	)
	if err != nil {
		// Not wrapped: this is Paddock's failure, not the command's.
		return 0, nil, errors.Join(errors.New(err.Error()), conn.Close())
	}
	go func() { _ = conn.Send(0, m) }() // if it fails, so does the next Receive
	return pid, conn, nil
}

func runLeader(conn link.Conn) error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	// Caught rather than ignored, which the command would inherit.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGTSTP)
	frame, err := conn.Receive()
	if err != nil {
		return err
	}
	m, ok := frame.Message.(*link.Exec)
	if !ok {
		return unexpected(frame)
	}
	terminal := slices.Index(m.Streams[:], link.Terminal)
	pid, err := Spawn(m, []*os.File{os.Stdin, os.Stdout, os.Stderr}, &syscall.SysProcAttr{Foreground: true, Ctty: terminal})
	if err != nil {
		return link.Answer(conn, 0, err)
	}
	if err := conn.Send(0, &link.Started{}); err != nil {
		return err
	}
	shed.Soon()
	go passSignals(conn, pid, terminal)
	go func() {
		// A terminal that hangs up tells only the leader.
		for received := range signals {
			if received == unix.SIGHUP {
				_ = unix.Kill(-pid, unix.SIGHUP)
				_ = unix.Kill(-pid, unix.SIGCONT)
			}
		}
	}()
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(pid, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case !status.Stopped():
			// A leader that exits hangs up on the job in front. What the command
			// has left running is meant to go on, so that job is now this one.
			signal.Ignore(unix.SIGTTOU)
			_ = unix.IoctlSetPointerInt(terminal, unix.TIOCSPGRP, os.Getpid())
			return conn.Send(0, &link.Exited{Status: exitStatus(status), Signalled: status.Signaled()})
		default:
			if err := conn.Send(0, &link.Stopped{}); err != nil {
				return err
			}
		}
	}
}

func passSignals(conn link.Conn, pid, terminal int) {
	for {
		frame, err := conn.Receive()
		if err != nil {
			return
		}
		m, ok := frame.Message.(*link.Signal)
		if !ok {
			return
		}
		target := pid
		if m.Job {
			target = -pid
			// A key's signal goes to the job in front, which a shell inside
			// may have changed. It is the command itself that gets continued.
			front, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
			if err == nil && front > 1 && unix.Signal(m.Number) != unix.SIGCONT {
				target = -int(front)
			}
		}
		_ = unix.Kill(target, unix.Signal(m.Number))
	}
}
