package tmux

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const cannotDetach = "Not detached: without --name, the sandbox ends with this terminal"

func (s Session) attach(stay bool) (int, error) {
	if unlock := s.lock(attachedLock, unix.LOCK_SH); unlock != nil {
		defer unlock()
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGHUP, unix.SIGINT, unix.SIGTERM)
	then := []string{"wait-for", "-S", attachedChannel}
	for {
		received, err := s.show(then, signals)
		switch {
		case received != 0 && !stay:
			return 128 + int(received), nil
		case received != 0 && s.signal(received):
			go func() {
				for again := range signals {
					s.signal(again)
				}
			}()
			s.free(runningLock, 0)
		case received == 0 && !s.alive():
		case received == 0 && err == nil && !stay:
			return 0, nil
		case received == 0 && err == nil:
			then = []string{"set", "display-time", "5000", ";", "display-message", cannotDetach}
			continue
		case received == 0:
			if s.read(pidFile) == "" {
				// The command has not begun, so nothing is lost, and no sandbox is left behind.
				_ = errors.Join(s.write(shownFile, "1"), s.tmux("kill-server").Run())
			}
			return 0, fmt.Errorf("tmux cannot use this terminal (%w)\nif the sandbox does not know its type, set TERM=xterm-256color", err)
		}
		status, screen := s.ending()
		if _, err := fmt.Print(screen); err == nil {
			_ = s.write(shownFile, "1") // at worst it is shown again
		}
		return status, nil
	}
}

// show runs tmux's client, and then a tmux command, until the client ends or a signal comes.
func (s Session) show(then []string, signals <-chan os.Signal) (unix.Signal, error) {
	client := s.tmux(append([]string{"attach-session", "-t", s.read(idFile), ";"}, then...)...)
	client.Stdin, client.Stdout, client.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := client.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- client.Wait() }()
	var received os.Signal
	select {
	case received = <-signals:
		_ = client.Process.Signal(unix.SIGTERM) // it restores the screen
		<-ended                                 //nolint:errcheck // the signal is the news
	case err := <-ended:
		if err == nil {
			return 0, nil
		}
		// A signal to the whole job may have reached the client first.
		select {
		case received = <-signals:
		case <-time.After(100 * time.Millisecond):
			return 0, err
		}
	}
	number, _ := received.(unix.Signal)
	return number, nil
}

// signal reaches the command, if it runs.
func (s Session) signal(received os.Signal) bool {
	number, _ := received.(unix.Signal)
	pid, err := strconv.Atoi(s.read(pidFile))
	return err == nil && !s.free(runningLock, unix.LOCK_NB) && unix.Kill(pid, number) == nil
}
