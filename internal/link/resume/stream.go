// Package resume is one byte stream over a succession of connections, any of which may break or
// fall silent at any byte. Nothing is lost or doubled, and each end holds at most a window in
// each direction. An end that has not heard from the other for a lease gives up.
package resume

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

// window bounds what has been written at one end, and not yet read at the other.
const window = 1 << 20

// ErrLapsed ends a stream whose other end has been silent for a lease.
var ErrLapsed = errors.New("there was no connection for a whole lease")

// ErrGone says that the other end will not come back. A Dialer may wrap it.
var ErrGone = errors.New("the other end has gone")

// broken is what Read and Write return after a failure. To a link it is a closed connection.
type broken struct{ cause error }

func (b broken) Error() string   { return b.cause.Error() }
func (b broken) Unwrap() []error { return []error{b.cause, net.ErrClosed} }

// Stream is one end. Read, Write and Close may be called concurrently.
type Stream struct {
	lease   time.Duration
	done    chan struct{}
	writing sync.Mutex
	// doubts has the dialling end look at its connection again.
	doubts chan struct{}

	mu sync.Mutex
	// changed is signalled for whatever Read, Write or a connection's writer may wait for.
	changed sync.Cond
	current *connection
	// id and generation are those of the latest hello.
	id         [16]byte
	generation uint64
	// heard is when the other end last spoke, and watch ends the stream a lease later.
	heard time.Time
	watch *time.Timer
	// cause is why the last connection has ended, or the last attempt at one.
	cause error

	// out holds the bytes from delivered on. The other end has read up to taken.
	out              bytes.Buffer
	delivered, taken uint64
	// in holds the bytes from read on.
	in   bytes.Buffer
	read uint64

	// closed is set by Close here, and ended by Close there, once all before it has arrived.
	closed, ended bool
	finished      bool
	err           error
}

// newStream gives the first connection patience in place of the lease.
func newStream(lease, patience time.Duration) *Stream {
	s := &Stream{lease: lease, done: make(chan struct{}), doubts: make(chan struct{}, 1)}
	s.changed.L = &s.mu
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watch = time.AfterFunc(patience, s.lapse)
	return s
}

// silence is how long a connection may say nothing, before another is made.
func (s *Stream) silence() time.Duration { return s.lease / 3 }

func (s *Stream) lapse() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if left := s.lease - time.Since(s.heard); left > 0 && !s.finished {
		s.watch.Reset(left)
	} else {
		s.finish(errors.Join(ErrLapsed, s.cause))
	}
}

// finish is called with mu held.
func (s *Stream) finish(err error) {
	if s.finished {
		return
	}
	s.finished, s.out = true, bytes.Buffer{}
	if !s.ended {
		s.err = err
	}
	s.watch.Stop()
	s.drop(s.current, nil)
	close(s.done)
	s.changed.Broadcast()
}

// Done is closed once nothing more will travel. What has arrived can still be read.
func (s *Stream) Done() <-chan struct{} { return s.done }

// Err says why the stream has failed. It is nil while it works, and after an end in order.
func (s *Stream) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *Stream) written() uint64  { return s.delivered + uint64(s.out.Len()) }
func (s *Stream) received() uint64 { return s.read + uint64(s.in.Len()) }

// Read returns io.EOF only if the other end has closed the stream.
func (s *Stream) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; ; s.changed.Wait() {
		switch {
		case s.closed:
			return 0, net.ErrClosed
		case s.in.Len() > 0 || len(p) == 0:
			n, _ := s.in.Read(p)
			s.read += uint64(n)
			s.changed.Broadcast()
			return n, nil
		case s.ended:
			return 0, io.EOF
		case s.finished:
			return 0, broken{s.err}
		}
	}
}

// Write waits while the window is full.
func (s *Stream) Write(p []byte) (n int, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	for n < len(p) {
		switch room := int(s.taken + window - s.written()); {
		case s.closed:
			return n, net.ErrClosed
		case s.ended:
			return n, syscall.EPIPE
		case s.finished:
			return n, broken{s.err}
		case room == 0:
			s.changed.Wait()
		default:
			more, _ := s.out.Write(p[n:min(len(p), n+room)])
			n += more
			s.changed.Broadcast()
		}
	}
	return n, nil
}

// Close does not wait. What has been written is still delivered, and then Done is closed.
func (s *Stream) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.changed.Broadcast()
	return nil
}

// Abandon ends the stream at once, and does not tell the other end.
func (s *Stream) Abandon(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finish(why)
}
