// Package stream is a link over one plain byte stream, such as a container's standard
// streams or a VM's serial port.
//
// A descriptor cannot cross such a stream. So each file that is sent becomes a channel:
// the sender keeps a copy of the file, the receiver gets a new one of the same kind, and
// the bytes are carried between the two. The host sends a command's standard streams,
// and the guest sends connections and terminals.
//
// It does not use a multiplexer such as yamux, whose streams know nothing of each other.
// Here a message has to wait until certain bytes are in their destination, a window has
// to follow what a command has really read, and all windows share one budget.
package stream

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/link"
)

type conn struct {
	rw     io.ReadWriteCloser
	isHost bool
	out    writer
	// frames is closed when reading has ended, and err then says why.
	frames chan link.Frame
	err    error
	// held counts the messages that wait for bytes to be delivered.
	held sync.WaitGroup
	// spare is what is left of the budget for windows.
	spare atomic.Int64

	closeOnce sync.Once
	closed    chan struct{}
	closeErr  error

	// opening is held from numbering channels until they have been announced.
	opening sync.Mutex

	mu       sync.Mutex
	ended    bool
	channels map[uint32]*channel
	// lastOurs and lastTheirs number the channels of each side: the host's are odd.
	lastOurs, lastTheirs uint32
	// accepted counts the open channels that the other side has opened.
	accepted, mostAccepted int
	commands               map[uint32]*command
}

// Host is the host's end of a link over rw, which it takes over and starts to read.
// It trusts nothing that it reads. Closing rw should interrupt its Read and Write.
func Host(rw io.ReadWriteCloser) link.Conn { return open(rw, true) }

// Guest is the other end.
func Guest(rw io.ReadWriteCloser) link.Conn { return open(rw, false) }

func open(rw io.ReadWriteCloser, isHost bool) *conn {
	c := &conn{
		rw: rw, isHost: isHost, out: writer{to: rw}, frames: make(chan link.Frame, 16), closed: make(chan struct{}),
		channels: map[uint32]*channel{}, commands: map[uint32]*command{}, mostAccepted: channelLimit(isHost),
	}
	c.lastOurs, c.lastTheirs = 2, 1
	if isHost {
		c.lastOurs, c.lastTheirs = 1, 2
	}
	c.spare.Store(windowBudget)
	go func() {
		c.err = c.read()
		c.end()
		c.held.Wait()
		close(c.frames)
	}()
	return c
}

func (c *conn) Receive() (link.Frame, error) {
	select {
	case frame, ok := <-c.frames:
		if !ok {
			return link.Frame{}, c.err
		}
		return frame, nil
	case <-c.closed:
		return link.Frame{}, net.ErrClosed
	}
}

func (c *conn) Close() error {
	c.closeOnce.Do(func() {
		close(c.closed)
		c.closeErr = c.rw.Close()
		c.end()
		go func() {
			for frame := range c.frames {
				frame.Close()
			}
		}()
	})
	return c.closeErr
}

// end lets each channel deliver what has already arrived, and then close.
func (c *conn) end() {
	c.out.failed.Store(true)
	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	for _, ch := range c.matching(func(*channel) bool { return true }) {
		ch.windDown(false)
	}
}

func (c *conn) matching(match func(*channel) bool) (found []*channel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range c.channels {
		if match(ch) {
			found = append(found, ch)
		}
	}
	return found
}

func (c *conn) isOurs(id uint32) bool { return (id%2 == 1) == c.isHost }

// add reports false if the link has ended, or the other side has too many channels.
func (c *conn) add(ch *channel) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	theirs := !c.isOurs(ch.id)
	if c.ended || theirs && c.accepted >= c.mostAccepted {
		return false
	}
	if theirs {
		c.accepted++
	}
	c.channels[ch.id] = ch
	return true
}

func (c *conn) remove(ch *channel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.channels[ch.id] != ch {
		return
	}
	delete(c.channels, ch.id)
	if !c.isOurs(ch.id) {
		c.accepted--
	}
}

// find returns nil for a channel that has closed, as packets for it may be on their way.
func (c *conn) find(id uint32) (*channel, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.lastTheirs
	if c.isOurs(id) {
		last = c.lastOurs
	}
	if id <= 2 || id > last {
		return nil, fmt.Errorf("channel %d was never opened", id)
	}
	return c.channels[id], nil
}

func (c *conn) read() error {
	limit := uint32(link.FromHost)
	if c.isHost {
		limit = link.FromGuest
	}
	in := newReader(c.rw, limit)
	for {
		p, err := in.next()
		if err != nil {
			return err
		}
		if p.kind == packetMessage {
			err = c.receive(p.id, p.body)
		} else {
			err = c.dispatch(p)
		}
		if err != nil {
			return err
		}
		if c.out.overflowed.Load() {
			return errors.New("the other side sends, but does not read")
		}
	}
}

func (c *conn) dispatch(p packet) error {
	ch, err := c.find(p.id)
	if ch == nil {
		return err
	}
	body := fields{data: p.body}
	switch {
	case p.kind == packetData:
		return ch.take(p.body)
	case p.kind == packetCredit:
		err = ch.grant(body.uint32())
	case p.kind == packetEnd:
		ch.takeEnd()
	case p.kind == packetStop:
		ch.stopSending(false)
	case p.kind == packetReset:
		ch.windDown(true)
	case p.kind == packetDiscard && !c.isHost:
		ch.stopSending(true)
	case p.kind == packetAfter && c.isHost:
		err = ch.waitFor(body.uint64())
	case p.kind == packetRoom && c.isHost && ch.kind == pty:
		ch.makeRoom()
	default:
		return errMalformed
	}
	return errors.Join(err, body.end())
}
