package tmux

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/guest"
	"github.com/paddock/paddock/internal/link"
)

// keptLines is how much of the history is kept with the last screen.
const keptLines = 200

// pane is what tmux runs. It keeps what tmux would drop with the window: the
// command's status, and its last output.
func (s Session) pane() error {
	if unlock := s.lock(runningLock, unix.LOCK_EX); unlock != nil {
		defer unlock()
	}
	if err := s.tmux("wait-for", attachedChannel).Run(); err != nil {
		return err
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	status := 0
	err := s.write(pidFile, strconv.Itoa(os.Getpid()))
	if err == nil {
		status, err = run(strings.Split(s.read(commandFile), "\x00"), signals)
	}
	// From here on it writes to the terminal from the background.
	signal.Ignore(unix.SIGTTOU)
	if err != nil {
		status = 125
		if failed, ok := errors.AsType[*link.Failed](err); ok {
			status = int(failed.Status)
		}
		fmt.Printf("paddock: %v\n         run it without --tmux to see what would help\n", err)
	}
	return errors.Join(s.write(statusFile, strconv.Itoa(status)), s.write(screenFile, s.lastOutput()))
}

// run runs the command as the terminal's foreground job.
func run(command []string, signals <-chan os.Signal) (int, error) {
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	m := &link.Exec{Args: command, Env: os.Environ(), Dir: dir}
	pid, err := guest.Spawn(m, []*os.File{os.Stdin, os.Stdout, os.Stderr}, &syscall.SysProcAttr{Foreground: true})
	if err != nil {
		return 0, err
	}
	go func() {
		for received := range signals {
			number, _ := received.(unix.Signal)
			_ = unix.Kill(-pid, number)
			if number == unix.SIGHUP {
				time.AfterFunc(grace, func() { _ = unix.Kill(-pid, unix.SIGKILL) })
			}
		}
	}()
	for {
		var status unix.WaitStatus
		switch _, err := unix.Wait4(pid, &status, unix.WUNTRACED, nil); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case status.Stopped():
			_ = unix.Kill(-pid, unix.SIGCONT) // after Ctrl-Z, no shell is there to do it
		case status.Signaled():
			return 128 + int(status.Signal()), nil
		default:
			return status.ExitStatus(), nil
		}
	}
}

// lastOutput waits for a mark to show, since tmux may not have read all the output yet.
func (s Session) lastOutput() (screen string) {
	mark := "[" + string(s) + " has ended]"
	fmt.Print("\r\n", mark, "\r\n")
	within(grace, func() bool {
		out, err := s.tmux("capture-pane", "-p", "-J", "-S", strconv.Itoa(-keptLines), "-t", os.Getenv("TMUX_PANE")).Output()
		before, _, found := strings.Cut(string(out), mark)
		screen = strings.TrimRight(before, " \n")
		return found || err != nil
	})
	if screen == "" {
		return ""
	}
	return screen + "\n"
}
