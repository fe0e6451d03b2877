package guest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
)

// commands starts commands, and reaps every process in the sandbox.
type commands struct {
	conn   link.Conn
	settle func() (refused []uint16)
	// born wakes the reaper after it has run out of children.
	born chan struct{}
	// terminals holds a terminal from its OpenTerminal to its Exec.
	terminals map[uint32]*os.File

	// mu is held from a command's fork until its Started has been sent, so
	// that its end cannot be reported first.
	mu    sync.Mutex
	byID  map[uint32]*command
	byPID map[int]*command
}

type command struct {
	id  uint32
	pid int
	// leader is the link to the session leader of a command with a terminal.
	// Then pid is the leader's, and the leader reports the command's end.
	leader link.Conn
}

func newCommands(conn link.Conn, settle func() []uint16) *commands {
	c := &commands{
		conn: conn, settle: settle, born: make(chan struct{}, 1),
		terminals: map[uint32]*os.File{}, byID: map[uint32]*command{}, byPID: map[int]*command{},
	}
	go c.reap()
	return c
}

func (c *commands) start(id uint32, m *link.Exec, attached []*os.File) error {
	terminal := c.terminals[id]
	delete(c.terminals, id)
	defer terminal.Close()

	c.mu.Lock()
	defer c.mu.Unlock()
	streams, release, err := openStreams(m, attached, terminal)
	if err != nil {
		return link.Answer(c.conn, id, err)
	}
	defer release()
	cmd := &command{id: id}
	markChildren(id)
	if slices.Contains(m.Streams[:], link.Terminal) {
		cmd.pid, cmd.leader, err = startLeader(m, streams)
	} else {
		cmd.pid, err = Spawn(m, streams, &syscall.SysProcAttr{Setsid: true})
	}
	if err != nil {
		return link.Answer(c.conn, id, err)
	}
	c.byID[id] = cmd
	select {
	case c.born <- struct{}{}:
	default:
	}
	if cmd.leader != nil {
		go c.follow(cmd)
		return nil
	}
	c.byPID[cmd.pid] = cmd
	return c.conn.Send(id, &link.Started{})
}

func (c *commands) reap() {
	for range c.born {
		for {
			var status unix.WaitStatus
			pid, err := unix.Wait4(-1, &status, unix.WALL, nil)
			if errors.Is(err, unix.ECHILD) {
				break
			}
			c.mu.Lock()
			cmd := c.byPID[pid]
			delete(c.byPID, pid)
			c.mu.Unlock()
			if cmd != nil {
				c.finish(cmd, &link.Exited{Status: exitStatus(status), Signalled: status.Signaled(), Refused: c.settle()})
			}
		}
	}
}

// finish sends a command's last message.
func (c *commands) finish(cmd *command, last link.Message) {
	c.mu.Lock()
	delete(c.byID, cmd.id)
	c.mu.Unlock()
	_ = c.conn.Send(cmd.id, last) // the main loop sees a broken link
}

// follow passes on what a session leader says of its command.
func (c *commands) follow(cmd *command) {
	defer cmd.leader.Close()
	var last link.Message = &link.Failed{Reason: "the terminal's session leader ended before the command started"}
	for {
		frame, err := cmd.leader.Receive()
		if err != nil {
			c.finish(cmd, last)
			return
		}
		switch m := frame.Message.(type) {
		case *link.Failed:
			c.finish(cmd, m)
			return
		case *link.Exited:
			c.finish(cmd, &link.Exited{Status: m.Status, Signalled: m.Signalled, Refused: c.settle()})
			return
		case *link.Started:
			// If something inside kills the leader, the command is hung up on.
			last = &link.Exited{Status: uint8(statusSignalled + unix.SIGHUP), Signalled: true}
		}
		_ = c.conn.Send(cmd.id, frame.Message)
	}
}

// signal does nothing to a command that has just ended.
func (c *commands) signal(id uint32, m *link.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch cmd := c.byID[id]; {
	case cmd == nil:
	case cmd.leader != nil:
		// In a goroutine, because a command can stop its leader.
		go func() { _ = cmd.leader.Send(id, m) }()
	case m.Job:
		_ = unix.Kill(-cmd.pid, unix.Signal(m.Number))
	default:
		_ = unix.Kill(cmd.pid, unix.Signal(m.Number))
	}
}

// kill holds the lock, so that the command's end is reported only afterwards.
func (c *commands) kill(id uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cmd := c.byID[id]; cmd != nil {
		_ = unix.Kill(-cmd.pid, unix.SIGKILL) // in case it has lost its mark
	}
	killMarked(id)
}

func (c *commands) openTerminal(id uint32) error {
	master, terminal, err := newTerminal()
	if err != nil {
		return link.Answer(c.conn, id, fmt.Errorf("open a terminal: %w", err))
	}
	defer master.Close()
	c.terminals[id] = terminal
	return c.conn.Send(id, &link.Done{}, master)
}

// newTerminal asks the master for its other side, rather than trust a name in /dev/pts.
func newTerminal() (master, terminal *os.File, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	master = os.NewFile(uintptr(fd), "/dev/ptmx")
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
		return nil, nil, errors.Join(err, master.Close())
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return nil, nil, errors.Join(errno, master.Close())
	}
	return master, os.NewFile(peer, "terminal"), nil
}
