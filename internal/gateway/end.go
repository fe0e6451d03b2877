package gateway

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

// end is one side of a relayed connection. It keeps a stream that was cut short
// from passing for one that finished.
type end struct {
	conn net.Conn
	// raw is set for a plain socket, which can be spliced.
	raw syscall.RawConn
	// unread holds bytes that a parser took but did not use.
	unread []byte

	// finished says that the peer has been sent a whole stream and its end.
	finished  atomic.Bool
	closeOnce sync.Once

	// The kernel reports a reset once. If a write takes that report, the next
	// read sees a clean end of file, so writes note it in broken, under mu.
	mu     sync.Mutex
	broken error
}

// writeError is a failure of a copy's destination, rather than of its source.
type writeError struct{ error }

func newEnd(conn net.Conn) *end {
	e := &end{conn: conn}
	// A wrapper may buffer or encrypt, so only these exact types are spliced.
	switch conn.(type) {
	case *net.TCPConn, *net.UnixConn:
		e.raw, _ = conn.(syscall.Conn).SyscallConn() // Without it, bytes are copied.
	}
	return e
}

func (e *end) Read(p []byte) (int, error) {
	if len(e.unread) > 0 {
		n := copy(p, e.unread)
		if e.unread = e.unread[n:]; len(e.unread) == 0 {
			e.unread = nil
		}
		return n, nil
	}
	n, err := e.conn.Read(p)
	if errors.Is(err, io.EOF) {
		err = e.endOfStream()
	}
	return n, err
}

// endOfStream is io.EOF, unless a write has met a reset.
func (e *end) endOfStream() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.broken != nil {
		return e.broken
	}
	return io.EOF
}

func (e *end) Write(p []byte) (int, error) {
	var err error
	switch {
	case len(p) == 0:
	case e.raw != nil:
		err = e.send(len(p), func(fd, left int) (int, error) { return syscall.Write(fd, p[len(p)-left:]) })
	default:
		if _, err = e.conn.Write(p); err != nil {
			err = writeError{err}
		}
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// send repeats a non-blocking write until size bytes have gone to the socket.
func (e *end) send(size int, write func(fd, left int) (int, error)) error {
	var failure error
	err := e.raw.Write(func(fd uintptr) bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		for size > 0 && failure == nil {
			switch n, err := write(int(fd), size); {
			case err == nil:
				size -= n
			case errors.Is(err, syscall.EINTR):
			case errors.Is(err, syscall.EAGAIN):
				return false
			case errors.Is(err, syscall.EPIPE):
				failure = err // The peer had finished its own stream first.
			default:
				failure, e.broken = err, err
			}
		}
		return true
	})
	if err = errors.Join(err, failure); err != nil {
		return writeError{err}
	}
	return nil
}

// closeWrite ends the stream to the peer cleanly.
func (e *end) closeWrite() error {
	e.finished.Store(true)
	if conn, ok := e.conn.(Conn); ok {
		if err := conn.CloseWrite(); err != nil {
			return writeError{err}
		}
	}
	return nil
}

// close resets the connection, unless its stream was finished.
func (e *end) close() {
	e.closeOnce.Do(func() {
		conn := e.conn
		if secure, ok := conn.(*tls.Conn); ok {
			conn = secure.NetConn() // Its own Close would announce a clean end.
		}
		if !e.finished.Load() {
			switch conn := conn.(type) {
			case interface{ Reset() error }:
				if conn.Reset() == nil {
					return
				}
			case interface{ SetLinger(int) error }:
				_ = conn.SetLinger(0)
			}
		}
		_ = conn.Close()
	})
}
