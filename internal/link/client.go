package link

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

// ErrClosed reports that the guest has gone.
var ErrClosed = errors.New("the sandbox has ended")

// Duplex is a connection that can be half closed.
type Duplex interface {
	net.Conn
	CloseWrite() error
}

// Client is the host's end of a link. It trusts nothing that it reads: a frame
// that it did not ask for ends the link.
type Client struct {
	conn    Conn
	connect func(Connect, Duplex)
	done    chan struct{}
	err     error // set before done is closed

	mu     sync.Mutex
	lastID uint32
	calls  map[uint32]*call
}

// call is one request, or one command from its start to its end.
type call struct {
	id      uint32
	answers chan Frame
	stopped chan struct{}
}

// NewClient starts reading from the guest. It hands each connection made inside
// to connect, which must not block.
func NewClient(conn Conn, connect func(Connect, Duplex)) *Client {
	c := &Client{conn: conn, connect: connect, done: make(chan struct{}), calls: map[uint32]*call{}}
	go func() {
		c.err = c.read()
		_ = conn.Close()
		close(c.done)
	}()
	return c
}

// Done is closed once the link has ended and all its frames have been handled.
func (c *Client) Done() <-chan struct{} { return c.done }

// Explain adds to ErrClosed what the guest did, if that has ended the link.
func (c *Client) Explain(err error) error {
	select {
	case <-c.done:
		if errors.Is(err, ErrClosed) && !errors.Is(c.err, ErrClosed) {
			return fmt.Errorf("%w: %w", err, c.err)
		}
	default:
	}
	return err
}

func (c *Client) read() error {
	for {
		frame, err := c.conn.Receive()
		if errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) {
			return ErrClosed
		}
		if err == nil {
			err = c.deliver(frame)
		}
		if err != nil {
			return fmt.Errorf("the guest broke the link's protocol: %w", err)
		}
	}
}

func (c *Client) deliver(frame Frame) error {
	if m, ok := frame.Message.(*Connect); ok {
		if conn, err := frame.duplex(); err == nil {
			c.connect(*m, conn)
		}
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.calls[frame.ID]
	if call == nil {
		frame.Close()
		return fmt.Errorf("%T answers no request", frame.Message)
	}
	if _, ok := frame.Message.(*Stopped); ok {
		frame.Close()
		select {
		case call.stopped <- struct{}{}:
		default:
		}
		return nil
	}
	select {
	case call.answers <- frame:
		return nil
	default:
		frame.Close()
		return errors.New("too many answers to one request")
	}
}

// duplex takes over the frame's one file, which must be a stream socket.
func (f Frame) duplex() (Duplex, error) {
	defer f.Close()
	if len(f.Files) != 1 {
		return nil, errors.New("no connection came with the message")
	}
	conn, err := net.FileConn(f.Files[0])
	if err != nil {
		return nil, err
	}
	if socket, ok := conn.(*net.UnixConn); ok && f.Resets != nil {
		return carried{socket, f.Resets}, nil
	}
	if duplex, ok := conn.(Duplex); ok && conn.LocalAddr() != nil {
		if network := conn.LocalAddr().Network(); network == "tcp" || network == "unix" {
			return duplex, nil
		}
	}
	_ = conn.Close()
	return nil, errors.New("the connection is not a stream")
}

func (c *Client) begin() *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	// Two answers may wait: a short command's Started and Exited.
	call := &call{id: c.lastID, answers: make(chan Frame, 2), stopped: make(chan struct{}, 1)}
	c.calls[call.id] = call
	return call
}

func (c *Client) end(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, call.id)
	for len(call.answers) > 0 {
		(<-call.answers).Close()
	}
}

// await returns the next answer, which must be a T or a Failed.
func await[T Message](c *Client, call *call) (T, Frame, error) {
	var none T
	var frame Frame
	select {
	case frame = <-call.answers:
	case <-c.done:
		select {
		case frame = <-call.answers:
		default:
			return none, Frame{}, c.err
		}
	}
	if m, ok := frame.Message.(T); ok {
		return m, frame, nil
	}
	frame.Close()
	if failed, ok := frame.Message.(*Failed); ok {
		return none, Frame{}, failed
	}
	_ = c.conn.Close()
	return none, Frame{}, fmt.Errorf("the guest broke the link's protocol: %T in place of %T", frame.Message, none)
}

func ask[T Message](c *Client, call *call, m Message, files ...syscall.Conn) (T, Frame, error) {
	err := c.conn.Send(call.id, m, files...)
	// If the guest has gone, await has the better account of why.
	if gone := errors.Is(err, syscall.EPIPE) || errors.Is(err, net.ErrClosed); err != nil && !gone {
		var none T
		return none, Frame{}, err
	}
	return await[T](c, call)
}

func request[T Message](c *Client, m Message) (T, Frame, error) {
	call := c.begin()
	defer c.end(call)
	return ask[T](c, call, m)
}

// Setup confines the guest. It comes before every other request.
func (c *Client) Setup(m *Setup) (*Ready, error) {
	ready, frame, err := request[*Ready](c, m)
	frame.Close()
	return ready, err
}

// Pause stops every process in the sandbox, or lets them go on.
func (c *Client) Pause(paused bool) error { return c.do(&Pause{Paused: paused}) }

// RelayPorts changes which of the host's ports appear inside.
func (c *Client) RelayPorts(ports []uint16) error { return c.do(&RelayPorts{Ports: ports}) }

// Terminate asks every process to end, and waits a while for that.
func (c *Client) Terminate(grace time.Duration) error {
	return c.do(&Terminate{Grace: uint64(grace.Milliseconds())})
}

func (c *Client) do(m Message) error {
	_, frame, err := request[*Done](c, m)
	frame.Close()
	return err
}

// Discard keeps an output open and empty for as long as anything writes to it.
func (c *Client) Discard(output syscall.Conn) error { return c.conn.Send(0, &Discard{}, output) }

// Close ends the link.
func (c *Client) Close() {
	_ = c.conn.Close()
	<-c.done
}

// Dial connects to a loopback port inside the sandbox.
func (c *Client) Dial(port uint16) (Duplex, error) {
	_, frame, err := request[*Done](c, &Dial{Port: port})
	if err != nil {
		return nil, err
	}
	return frame.duplex()
}
