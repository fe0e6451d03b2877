package tmux

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
)

// The files by which the steps of a session know of each other.
const (
	// commandFile holds the arguments, which tmux would take apart at a ";".
	commandFile = "command"
	// idFile holds tmux's id for the session, which outlasts a rename.
	idFile = "id"
	// pidFile holds the pid of the pane step, from when the command starts.
	pidFile    = "pid"
	statusFile = "status"
	screenFile = "screen"
	// shownFile says that a terminal has shown how the command ended.
	shownFile = "shown"
	// The pane step holds runningLock, and each terminal attachedLock.
	runningLock  = "running"
	attachedLock = "attached"
)

const (
	// attachedChannel is where the pane step waits for the first terminal.
	attachedChannel = "paddock-attached"
	// grace is how long a command may take to end once its window has gone.
	grace        = 2 * time.Second
	statusHungUp = 128 + int(unix.SIGHUP)
)

// Main runs the step that follows Role in a command line, and returns its exit status.
func Main(args []string) (int, error) {
	if len(args) >= 2 {
		switch s := Session(args[1]); args[0] {
		case Start:
			return s.start(args[2:]), nil
		case Attach, Stay:
			return s.attach(args[0] == Stay)
		case Check:
			if s.alive() {
				return 0, nil
			}
			return 1, nil
		case Wait:
			s.wait()
			return 0, nil
		case pane:
			return 0, s.pane()
		}
	}
	return 0, errors.New(Role + " is for paddock run --tmux to run")
}

func (s Session) path(name string) string { return "/tmp/." + string(s) + "/" + name }

func (s Session) read(name string) string {
	data, _ := os.ReadFile(s.path(name)) // it is not there yet
	return string(data)
}

func (s Session) write(name, content string) error {
	return os.WriteFile(s.path(name), []byte(content), 0o600)
}

// lock returns the function that unlocks, or nil.
func (s Session) lock(name string, how int) func() {
	fd, err := unix.Open(s.path(name), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil
	}
	unlock := func() { _ = unix.Close(fd) }
	if hostpath.Flock(fd, how) != nil {
		unlock()
		return nil
	}
	return unlock
}

// free reports whether nobody holds a lock. Without LOCK_NB it waits until then.
func (s Session) free(name string, flags int) bool {
	unlock := s.lock(name, unix.LOCK_EX|flags)
	if unlock != nil {
		unlock()
	}
	return unlock != nil
}

// tmux names the socket, so no variable can lead it to another server.
func (s Session) tmux(args ...string) *exec.Cmd {
	cmd := exec.Command("tmux", append([]string{"-S", s.path("socket")}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TMUX=") })
	return cmd
}

func (s Session) alive() bool { return s.tmux("has-session", "-t", s.read(idFile)).Run() == nil }

// settings come after the user's own. With -q, a tmux skips an option that it lacks.
// It asks only terminals with the feature extkeys for extended keys, and knows of few.
const settings = `start-server ;
	set -sq extended-keys on ;
	set -sq extended-keys-format csi-u ;
	set -sqa terminal-features ,tmux*:extkeys,xterm*:extkeys ;
	set -sq escape-time 10 ;
	set -sq exit-unattached off ;
	set -gq destroy-unattached off ;
	set -gq detach-on-destroy on ;
	set -gq status-left-length 40 ;
	set -gwq remain-on-exit off ;
	unbind C-z ;` // no shell is there to continue a suspended client

func (s Session) start(command []string) int {
	if _, err := exec.LookPath("tmux"); err != nil {
		return StatusMissing
	}
	err := os.Mkdir(s.path(""), 0o700)
	if err == nil {
		err = s.write(commandFile, strings.Join(command, "\x00"))
	}
	if err == nil {
		window := strings.Map(plain, command[0][strings.LastIndex(command[0], "/")+1:])
		create := []string{"new-session", "-d", "-P", "-F", "#{session_id}", "-s", string(s), "-n", window}
		cmd := s.tmux(slices.Concat(strings.Fields(settings), create, s.Command(pane))...)
		cmd.Stderr = os.Stdout
		var id []byte
		if id, err = cmd.Output(); err == nil {
			err = s.write(idFile, strings.TrimSpace(string(id)))
		}
	}
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

// plain drops what tmux might take for a format or a separator.
func plain(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' {
		return r
	}
	return -1
}

// awaitEnd sleeps while the command runs. Other windows may keep the session after that.
func (s Session) awaitEnd() {
	for s.free(runningLock, 0); s.alive(); s.free(runningLock, 0) {
		time.Sleep(250 * time.Millisecond)
	}
}

// ending returns the status and the last output of a session that has ended.
func (s Session) ending() (status int, screen string) {
	within(2*grace, func() bool { return s.free(runningLock, unix.LOCK_NB) })
	status, err := strconv.Atoi(s.read(statusFile))
	if err != nil {
		status = statusHungUp
	}
	return status, s.read(screenFile)
}

func (s Session) wait() {
	s.awaitEnd()
	within(5*grace, func() bool { return s.free(attachedLock, unix.LOCK_NB) })
	if s.read(shownFile) != "" {
		return
	}
	status, screen := s.ending()
	fmt.Printf("with status %d", status)
	if lines := slices.Collect(strings.Lines(screen)); len(lines) > 0 {
		fmt.Print(", after this output:\n", strings.Join(lines[max(0, len(lines)-20):], ""))
	}
}

func within(limit time.Duration, happened func() bool) {
	for deadline := time.Now().Add(limit); !happened() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}
