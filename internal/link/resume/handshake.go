package resume

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"
)

// The accepting end greets, the dialling end says hello, and the accepting end gives its verdict.
// A hello is the stream's random ID (16 bytes), and the number of the attempt (8).
const (
	greeting  = "paddock stream 1\n"
	helloSize = 24

	accepted, refused = 'y', 'n'
)

// Dialer makes a connection, which may end when ctx does. Its Close interrupts its Read and Write.
type Dialer func(ctx context.Context) (io.ReadWriteCloser, error)

// Dial returns a stream once its first connection stands, and connects again whenever it has to.
// It goes on trying for the first until ctx ends, which has no hold on the stream after that.
func Dial(ctx context.Context, dial Dialer, lease time.Duration) (*Stream, error) {
	const never = 1<<63 - 1
	s, first := newStream(lease, never), make(chan struct{})
	_, _ = rand.Read(s.id[:]) // it never fails
	go s.keepConnected(dial, first)
	select {
	case <-first:
		return s, nil
	case <-s.done:
	case <-ctx.Done():
		s.mu.Lock()
		s.finish(errors.Join(context.Cause(ctx), s.cause))
		s.mu.Unlock()
	}
	if err := s.Err(); err != nil {
		return nil, err
	}
	return s, nil // the other end has already said all
}

// attempt is a connection that has been greeted, or the reason that there is none.
type attempt struct {
	rw  io.ReadWriteCloser
	err error
}

// keepConnected lets a slow attempt go on beside the next: either may be the one that gets through.
// A silent connection stays in use until then, for the same reason.
func (s *Stream) keepConnected(dial Dialer, first chan<- struct{}) {
	const soonest = 10 * time.Millisecond
	attempts, pause := make(chan attempt), soonest
	next := time.NewTimer(0)
	defer next.Stop()
	var dropped <-chan struct{}
	var began time.Time
	for {
		select {
		case <-s.done:
			return
		case <-dropped:
			if dropped = nil; time.Since(began) > s.lease/beats {
				pause = soonest
			}
			next.Reset(pause)
			pause = min(2*pause, s.lease/(2*beats))
		case <-next.C:
			wait := s.untilSilent()
			if wait <= 0 {
				go s.try(dial, attempts)
				wait = s.silence()
			}
			next.Reset(wait)
		case <-s.doubts:
			next.Reset(pause)
		case a := <-attempts:
			c, err := s.join(a)
			if c != nil {
				if dropped, began = c.dropped, time.Now(); first != nil {
					close(first)
					first = nil
				}
			} else if err != nil {
				next.Reset(pause)
				pause = min(2*pause, s.lease/(2*beats))
			}
		}
	}
}

func (s *Stream) untilSilent() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil || s.current.unheard {
		return 0
	}
	return s.silence() - time.Since(s.heard)
}

// cancelling ends a dial's context with its connection.
type cancelling struct {
	io.ReadWriteCloser
	cancel func()
}

func (c cancelling) Close() error {
	defer c.cancel()
	return c.ReadWriteCloser.Close()
}

func (s *Stream) try(dial Dialer, attempts chan<- attempt) {
	ctx, cancel := context.WithCancel(context.Background())
	handedOver := make(chan struct{})
	defer close(handedOver)
	go func() {
		select {
		case <-handedOver:
			return
		case <-s.done:
		case <-time.After(s.lease):
		}
		cancel()
	}()
	var a attempt
	if a.rw, a.err = dial(ctx); a.err == nil {
		a.rw = cancelling{a.rw, cancel}
		rw := a.rw
		defer context.AfterFunc(ctx, func() { _ = rw.Close() })()
		got := make([]byte, len(greeting))
		if _, a.err = io.ReadFull(rw, got); a.err == nil && string(got) != greeting {
			a.err = fmt.Errorf("%w: it greets with %q, so it may be of another release", ErrGone, got)
		}
	}
	if a.err != nil {
		cancel()
	}
	select {
	case attempts <- a:
	case <-s.done:
		cancel()
	}
}

// join returns neither if the connection is no longer needed.
func (s *Stream) join(a attempt) (*connection, error) {
	err := a.err
	if err == nil && s.untilSilent() > 0 {
		go a.rw.Close() //nolint:errcheck // it was never used
		return nil, nil
	}
	if err == nil {
		err = s.sayHello(a.rw)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && !s.finished {
		return s.adopt(a.rw), nil
	}
	if a.err == nil {
		go a.rw.Close() //nolint:errcheck // it has failed
	}
	if s.cause = err; errors.Is(err, ErrGone) {
		s.finish(err)
	}
	return nil, err
}

func (s *Stream) sayHello(rw io.ReadWriteCloser) error {
	defer time.AfterFunc(s.silence(), func() { _ = rw.Close() }).Stop()
	s.generation++ // only this goroutine uses it at this end
	if _, err := rw.Write(binary.BigEndian.AppendUint64(s.id[:], s.generation)); err != nil {
		return err
	}
	var verdict [1]byte
	if _, err := io.ReadFull(rw, verdict[:]); err != nil || verdict[0] == accepted {
		return err
	}
	return fmt.Errorf("%w: its stream has ended, or is another's", ErrGone)
}

// Listen returns the accepting end, which waits for its first connection as long as patience.
func Listen(lease, patience time.Duration) *Stream { return newStream(lease, patience) }

// Accept takes over a connection, and returns once it has been adopted or refused. The stream
// belongs to whoever has said hello first.
func (s *Stream) Accept(rw io.ReadWriteCloser) {
	late := time.AfterFunc(s.lease, func() { _ = rw.Close() })
	defer late.Stop()
	var hello [helloSize]byte
	_, err := io.WriteString(rw, greeting)
	if err == nil {
		_, err = io.ReadFull(rw, hello[:])
	}
	generation, verdict := binary.BigEndian.Uint64(hello[16:]), []byte{refused}
	s.mu.Lock()
	if err == nil && !s.finished && generation > 0 && (s.generation == 0 || subtle.ConstantTimeCompare(s.id[:], hello[:16]) == 1) {
		s.id, s.generation, verdict[0] = [16]byte(hello[:]), max(s.generation, generation), accepted
	}
	s.mu.Unlock()
	if err == nil {
		_, err = rw.Write(verdict)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A hello that has been overtaken is from a connection that the other end has given up.
	if err == nil && verdict[0] == accepted && !s.finished && generation == s.generation {
		s.adopt(rw)
	} else {
		go rw.Close() //nolint:errcheck // it is refused
	}
}
