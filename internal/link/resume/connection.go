package resume

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"time"
)

// Every frame says where its sender stands, so an empty one is both an acknowledgement and a
// heartbeat. A new connection starts from the last byte that was acknowledged, and the receiver
// passes over what it already has.
const (
	// A header is the flags (1 byte), the size of the data (4), its offset (8), and how much the
	// sender has received (8) and read (8), all big-endian.
	headerSize = 29
	mostData   = 32 << 10

	// flagEnd says that nothing follows this frame's data. flagEnded says that such a frame has arrived.
	flagEnd, flagEnded = 1, 2
	// flagDeaf says that nothing has arrived for a while. A connection may fail in one direction only.
	flagDeaf = 4

	// beats is the number of heartbeats in a lease.
	beats = 6
)

var errMalformed = errors.New("the other end broke the stream's protocol")

type connection struct {
	rw io.ReadWriteCloser
	// dropped is closed once it is no longer the stream's.
	dropped chan struct{}

	// The stream's mu guards these. sent, toldReceived and toldRead are as in the last frame.
	sent, toldReceived, toldRead uint64
	due, toldEnd                 bool
	// unheard is set while the other end says flagDeaf.
	unheard bool
}

// adopt is called with mu held.
func (s *Stream) adopt(rw io.ReadWriteCloser) *connection {
	s.drop(s.current, nil)
	if s.heard.IsZero() {
		s.watch.Reset(s.lease)
	}
	c := &connection{rw: rw, dropped: make(chan struct{}), due: true}
	s.current, s.heard, s.cause = c, time.Now(), nil
	go s.receive(c)
	go s.send(c)
	return c
}

// drop is called with mu held.
func (s *Stream) drop(c *connection, why error) {
	if c == nil || c != s.current {
		return
	}
	s.current, s.cause = nil, why
	close(c.dropped)
	go c.rw.Close() //nolint:errcheck // it is given up, and may be stuck
	s.changed.Broadcast()
}

func (s *Stream) send(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	beat := time.AfterFunc(s.lease/beats, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.due = true
		s.shrink()
		s.changed.Broadcast()
	})
	defer beat.Stop()
	var frame []byte
	for s.current == c {
		if !s.hasNews(c) {
			s.changed.Wait()
			continue
		}
		ended := s.ended
		frame = s.nextFrame(c, frame[:0])
		s.mu.Unlock()
		_, err := c.rw.Write(frame)
		beat.Reset(s.lease / beats)
		s.mu.Lock()
		if err != nil {
			s.drop(c, err)
		} else if ended {
			s.finish(nil)
		}
	}
}

// shrink lets an idle stream hold no memory.
func (s *Stream) shrink() {
	for _, buffer := range []*bytes.Buffer{&s.in, &s.out} {
		if buffer.Len() == 0 {
			*buffer = bytes.Buffer{}
		}
	}
}

// hasNews lets small acknowledgements wait for the next data or heartbeat.
func (s *Stream) hasNews(c *connection) bool {
	const worthTelling = window / 8
	return c.due || s.ended || s.closed && !c.toldEnd || max(c.sent, s.delivered) < s.written() ||
		s.received()-c.toldReceived >= worthTelling || s.read-c.toldRead >= worthTelling
}

func (s *Stream) nextFrame(c *connection, frame []byte) []byte {
	offset := max(c.sent, s.delivered)
	data := s.out.Bytes()[offset-s.delivered:]
	data = data[:min(len(data), mostData)]
	c.sent, c.toldReceived, c.toldRead, c.due = offset+uint64(len(data)), s.received(), s.read, false
	var flags byte
	if c.toldEnd = s.closed && c.sent == s.written(); c.toldEnd {
		flags |= flagEnd
	}
	if s.ended {
		flags |= flagEnded
	}
	if time.Since(s.heard) >= s.silence() {
		flags |= flagDeaf
	}
	frame = binary.BigEndian.AppendUint32(append(frame, flags), uint32(len(data)))
	for _, n := range []uint64{offset, c.toldReceived, c.toldRead} {
		frame = binary.BigEndian.AppendUint64(frame, n)
	}
	return append(frame, data...)
}

// receive never waits for Read, so a stalled reader does not pass for a silent connection.
func (s *Stream) receive(c *connection) {
	in := bufio.NewReaderSize(c.rw, headerSize+mostData)
	for ok := true; ok; {
		frame, err := in.Peek(headerSize)
		if err == nil {
			size := min(binary.BigEndian.Uint32(frame[1:]), mostData) // take refuses a larger one
			frame, err = in.Peek(headerSize + int(size))
		}
		s.mu.Lock()
		if err != nil {
			s.drop(c, err)
		} else if s.current == c && !s.take(frame) {
			s.finish(errMalformed)
		}
		ok = s.current == c
		s.mu.Unlock()
		_, _ = in.Discard(len(frame)) // it is in the buffer
	}
}

// take reports whether a frame is sound.
func (s *Stream) take(frame []byte) bool {
	flags, size, data := frame[0], binary.BigEndian.Uint32(frame[1:]), frame[headerSize:]
	offset, delivered, taken := binary.BigEndian.Uint64(frame[5:]), binary.BigEndian.Uint64(frame[13:]), binary.BigEndian.Uint64(frame[21:])
	end := offset + uint64(size)
	if flags > flagEnd|flagEnded|flagDeaf || size > mostData || offset > s.received() || end > s.read+window ||
		delivered < s.delivered || delivered > s.written() || taken < s.taken || taken > delivered ||
		flags&flagEnded != 0 && !s.closed || flags&flagEnd != 0 && end < s.received() || s.ended && end > s.received() {
		return false
	}
	if end > s.received() {
		s.in.Write(data[s.received()-offset:])
	}
	s.out.Next(int(delivered - s.delivered))
	s.delivered, s.taken, s.heard = delivered, taken, time.Now()
	if unheard := flags&flagDeaf != 0; unheard != s.current.unheard {
		s.current.unheard = unheard
		select {
		case s.doubts <- struct{}{}:
		default:
		}
	}
	s.ended = s.ended || flags&flagEnd != 0
	if flags&flagEnded != 0 {
		s.finish(nil)
	}
	s.changed.Broadcast()
	return true
}
