package stream

import (
	"errors"
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
)

// With descriptors, whatever was written before a message was sent can be read when
// the message arrives. This file keeps that true where something relies on it.

const (
	// A connection's last bytes hold up a command's end for only so long, since a
	// server may be slow, and the connection may be another command's. On native a
	// server has the gateway's 500 ms, which begin only once the sandbox has been taken down.
	stallTime, settleTime = 750 * time.Millisecond, 3 * time.Second
	// ptyHolds is more than a terminal can hold, as a channel counts it.
	ptyHolds = 256 << 10
	// toTheEnd is the offset that only the end of the data reaches.
	toTheEnd = math.MaxUint64
)

// mark is a place in a channel's data.
type mark struct {
	channel *channel
	offset  uint64
}

// command is what has to be in order with the messages of one ID.
type command struct {
	channels []*channel
	// since is the number of the last connection from before the command.
	since uint32
	// all is for Terminate, after which the whole sandbox is stopped.
	all bool
}

// note follows the commands, from the messages in either direction.
func (c *conn) note(id uint32, m link.Message, channels []*channel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cmd := c.commands[id]
	switch m.(type) {
	case *link.OpenTerminal, *link.Exec, *link.Terminate:
		if cmd == nil && c.isHost {
			return // only what the host has sent counts: see sendInOrder
		}
		if cmd == nil {
			cmd = &command{since: c.lastOurs}
			_, cmd.all = m.(*link.Terminate)
			c.commands[id] = cmd
		}
	case *link.Failed:
		delete(c.commands, id)
	}
	if cmd != nil && len(cmd.channels) <= maxFiles {
		cmd.channels = append(cmd.channels, channels...)
	}
}

// takeLast forgets a command and returns it, if this is its last message.
func (c *conn) takeLast(id uint32, m link.Message) *command {
	c.mu.Lock()
	defer c.mu.Unlock()
	cmd := c.commands[id]
	switch m.(type) {
	case *link.Exited, *link.Failed:
	case *link.Done:
		if cmd == nil || !cmd.all {
			return nil
		}
	default:
		return nil
	}
	delete(c.commands, id)
	return cmd
}

// sendInOrder sends what must come before a message. It reports whether it has also
// taken on sending the message.
func (c *conn) sendInOrder(id uint32, m link.Message) bool {
	if c.isHost {
		c.begin(id, m)
		return false
	}
	cmd := c.takeLast(id, m)
	if _, failed := m.(*link.Failed); cmd == nil || failed {
		return false
	}
	// Not in the caller, which has other commands to reap.
	go func() { _ = c.out.write(encode(id, m, nil, c.settle(cmd))) }()
	return true
}

// begin sends a terminal's mode and size ahead of its command.
func (c *conn) begin(id uint32, m link.Message) {
	switch m.(type) {
	case *link.OpenTerminal, *link.Exec, *link.Terminate:
	default:
		return
	}
	c.mu.Lock()
	if c.commands[id] == nil {
		_, all := m.(*link.Terminate)
		c.commands[id] = &command{all: all}
	}
	terminals := slices.Clone(c.commands[id].channels)
	c.mu.Unlock()
	for _, ch := range terminals {
		ch.catchUp(firstWindow/2, time.Time{})
	}
}

// settle returns how far an ended command's outputs have got.
func (c *conn) settle(cmd *command) (marks []mark) {
	for _, ch := range cmd.channels {
		switch ch.kind {
		case input:
			ch.mu.Lock()
			ch.acknowledge()
			ch.mu.Unlock()
		case pty:
			c.out.post(packetRoom, ch.id)
			marks = append(marks, mark{ch, ch.catchUp(ptyHolds, time.Time{})})
		default:
			marks = append(marks, mark{ch, ch.reach()})
		}
	}
	// The host goes on delivering these after the link has ended, so they need no marks.
	deadline := time.Now().Add(settleTime)
	busy := c.matching(func(ch *channel) bool { return cmd.all || ch.kind == connection && ch.id > cmd.since })
	done := make(chan struct{}, len(busy))
	for _, ch := range busy {
		go func() {
			ch.catchUp(math.MaxUint32, deadline)
			done <- struct{}{}
		}()
	}
	for range busy {
		<-done
	}
	return marks
}

// reach returns the offset of the last byte that has been written to a pipe.
func (ch *channel) reach() uint64 {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if !ch.sending || ch.port.poll(unix.POLLIN)&unix.POLLHUP != 0 {
		return toTheEnd
	}
	return ch.read + uint64(ch.port.unread())
}

// catchUp waits until all that can be read has been sent, or else most bytes, and returns
// the offset. With a deadline it also gives up on a channel that has stalled.
func (ch *channel) catchUp(most uint64, deadline time.Time) uint64 {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	most += ch.read
	// The offset is fixed when the file is first found empty, as more may follow.
	for empty := false; ch.sending; {
		if !empty && ch.port.poll(unix.POLLIN) == 0 {
			empty, most = true, min(most, ch.read)
		}
		if ch.sent >= most {
			break
		}
		var giveUp <-chan time.Time
		if !deadline.IsZero() {
			giveUp = time.After(min(stallTime, time.Until(deadline)))
		}
		if !ch.await(giveUp) || giveUp != nil && time.Now().After(deadline) {
			break
		}
	}
	return ch.sent
}

func (c *conn) readMarks(body *fields) (marks []mark, err error) {
	for range body.byte() {
		ch, err := c.find(body.uint32())
		if err != nil {
			return nil, err
		}
		if offset := body.uint64(); ch != nil {
			marks = append(marks, mark{ch, offset})
		}
	}
	return marks, nil
}

// deliverInOrder holds a command's last message back until its marks have been reached.
func (c *conn) deliverInOrder(frame link.Frame, marks []mark) error {
	var cmd *command
	if c.isHost {
		cmd = c.takeLast(frame.ID, frame.Message)
	}
	if len(marks) == 0 {
		c.deliver(frame)
		return nil
	}
	if cmd == nil || slices.ContainsFunc(marks, func(m mark) bool { return !slices.Contains(cmd.channels, m.channel) }) {
		return errors.New("a message waits for a channel that is not its own")
	}
	c.held.Go(func() {
		for _, m := range marks {
			m.wait()
		}
		c.deliver(frame)
	})
	return nil
}

// wait returns when the bytes up to the mark have been delivered, or never can be.
func (m mark) wait() {
	ch := m.channel
	ch.mu.Lock()
	defer ch.mu.Unlock()
	slow := time.After(100 * time.Millisecond)
	for ch.receiving && ch.written < m.offset {
		if !ch.await(slow) {
			ch.makeRoom()
		}
	}
}

// makeRoom is for a command that has ended thanks to the room on the way. Without as
// much room here, a reader that has stalled would hide its end, even if it was killed.
func (ch *channel) makeRoom() {
	if ch.kind == pty {
		ch.port.control(func(fd int) { _ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, ptyHolds) })
	} else {
		ch.port.resize(1 << 20) // as much as drain expects of a pipe
	}
}
