package supervisor

import (
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/link"
)

// attachment plays the guest to one client, and passes its requests to the real
// one. That way each command is recorded, and gets the sandbox's environment.
type attachment struct {
	*Supervisor
	conn link.Conn
	// prepared holds a command from its OpenTerminal to its Exec.
	prepared map[uint32]link.Runner

	mu      sync.Mutex
	running map[uint32]link.Runner
}

func (s *Supervisor) serveLink(socket *net.UnixConn) {
	a := &attachment{
		Supervisor: s, conn: link.Over(socket, link.FromHost),
		prepared: map[uint32]link.Runner{}, running: map[uint32]link.Runner{},
	}
	gone := make(chan struct{})
	defer close(gone)
	go func() {
		select {
		case <-s.done:
			_ = socket.Close()
		case <-gone:
		}
	}()
	defer a.abandon()
	for {
		frame, err := a.conn.Receive()
		if err != nil || !a.handle(frame) {
			return
		}
	}
}

// handle leaves a failure to send for the next Receive to find.
func (a *attachment) handle(frame link.Frame) bool {
	defer frame.Close()
	files := make([]syscall.Conn, len(frame.Files))
	for i, file := range frame.Files {
		files[i] = file
	}
	switch m := frame.Message.(type) {
	case *link.OpenTerminal:
		command := a.Command()
		master, err := command.OpenTerminal()
		if err != nil {
			_ = link.Answer(a.conn, frame.ID, err)
			break
		}
		defer master.Close()
		a.prepared[frame.ID] = command
		_ = a.conn.Send(frame.ID, &link.Done{}, master)
	case *link.Exec:
		a.start(frame.ID, m, files)
	case *link.Signal:
		a.mu.Lock()
		defer a.mu.Unlock()
		if command := a.running[frame.ID]; command != nil {
			_ = command.Signal(syscall.Signal(m.Number), m.Job)
		}
	case *link.Kill:
		a.mu.Lock()
		defer a.mu.Unlock()
		if command := a.running[frame.ID]; command != nil {
			_ = command.Kill()
		}
	case *link.Discard:
		for _, file := range files {
			_ = a.Link().Discard(file)
		}
	case *link.Dial:
		a.activity.touch()
		go a.dial(frame.ID, m.Port)
	default:
		return false
	}
	return true
}

func (a *attachment) start(id uint32, m *link.Exec, files []syscall.Conn) {
	command := a.prepared[id]
	delete(a.prepared, id)
	if command == nil {
		command = a.Command()
	}
	a.activity.count(+1)
	if err := command.Start(m, files...); err != nil {
		a.activity.count(-1)
		if cause := a.Err(); statusOf(cause) == StatusOutOfMemory {
			err = &link.Failed{Reason: cause.Error(), Status: StatusOutOfMemory}
		}
		_ = link.Answer(a.conn, id, err)
		return
	}
	a.mu.Lock()
	a.running[id] = command
	a.mu.Unlock()
	_ = a.conn.Send(id, &link.Started{})
	a.following.Add(1)
	go a.follow(id, command)
}

func (a *attachment) follow(id uint32, command link.Runner) {
	defer a.following.Add(-1)
	var exited *link.Exited
	ended := make(chan error, 1)
	go func() {
		var err error
		exited, err = command.Wait()
		ended <- err
	}()
	for {
		select {
		case <-command.Stopped():
			_ = a.conn.Send(id, &link.Stopped{})
		case err := <-ended:
			a.activity.count(-1)
			a.mu.Lock()
			delete(a.running, id)
			a.mu.Unlock()
			// If the sandbox is ending, that is the news, not the signal that it sent.
			if cause := a.Err(); cause != nil {
				_ = a.conn.Send(id, &link.Failed{Reason: cause.Error(), Status: statusOf(cause)})
			} else if err == nil {
				_ = a.conn.Send(id, exited.Message())
			}
			return
		}
	}
}

// awaitFollowers lets each client hear why its command has ended, if it will listen.
func (s *Supervisor) awaitFollowers() {
	for deadline := time.Now().Add(2 * time.Second); s.following.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

func (a *attachment) dial(id uint32, port uint16) {
	conn, err := a.Link().Dial(port)
	if err != nil {
		_ = link.Answer(a.conn, id, err)
		return
	}
	defer conn.Close()
	file, _ := conn.(syscall.Conn)
	_ = a.conn.Send(id, &link.Done{}, file)
}

// abandon ends the commands of a client that has gone.
func (a *attachment) abandon() {
	for _, command := range a.prepared {
		_ = command.Start(&link.Exec{}) // it fails, and so frees the terminal
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, command := range a.running {
		_ = command.Kill()
	}
}
