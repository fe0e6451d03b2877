package stream

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
)

const (
	// A header is the magic, the version, the packet's kind, an ID (4 bytes) and the
	// body's size (4). No text has the magic in it.
	magic, version = 0xf5, 1
	headerSize     = 11
	maxData        = 128 << 10
	// maxPosted bounds the small packets that wait for the other side to read.
	maxPosted = 4 << 20
)

// The ID of a packetMessage is the frame's, and that of any other packet a channel's.
const (
	// packetMessage has the channels that it opens, the marks that it waits for, and a message.
	packetMessage = iota
	packetData
	// packetCredit lets the other side send so many bytes more.
	packetCredit
	// packetEnd says that no data follows.
	packetEnd
	// packetStop says that nothing reads the data any more.
	packetStop
	// packetReset ends both directions, as a failure.
	packetReset
	// packetDiscard is packetStop, but the writer is not to notice.
	packetDiscard
	// packetAfter holds later data back until the standard output has reached an offset.
	packetAfter
	// packetRoom asks for room for the last output of a terminal.
	packetRoom
)

var errMalformed = errors.New("malformed packet")

type packet struct {
	kind byte
	id   uint32
	body []byte
}

// seal fills in the header, for which data begins with room.
func seal(data []byte, kind byte, id uint32) []byte {
	data[0], data[1], data[2] = magic, version, kind
	binary.BigEndian.PutUint32(data[3:], id)
	binary.BigEndian.PutUint32(data[7:], uint32(len(data)-headerSize))
	return data
}

func pack(kind byte, id uint32, body []byte) []byte {
	return seal(append(make([]byte, headerSize, headerSize+len(body)), body...), kind, id)
}

type reader struct {
	from         *bufio.Reader
	messageLimit uint32
	buffer       []byte
}

func newReader(from io.Reader, messageLimit uint32) *reader {
	return &reader{from: bufio.NewReaderSize(from, 16<<10), messageLimit: messageLimit}
}

// next returns a packet. Unless it is a message, its body is good until the next call.
func (r *reader) next() (packet, error) {
	if first, err := r.from.Peek(1); err != nil {
		return packet{}, readError(err)
	} else if first[0] != magic {
		stray, _ := r.from.Peek(min(r.from.Buffered(), 200))
		return packet{}, fmt.Errorf("something else wrote to the link: %+q", stray)
	}
	var header [headerSize]byte
	if _, err := io.ReadFull(r.from, header[:]); err != nil {
		return packet{}, readError(err)
	}
	if header[1] != version {
		return packet{}, fmt.Errorf("the other side speaks stream version %d, not %d", header[1], version)
	}
	p := packet{kind: header[2], id: binary.BigEndian.Uint32(header[3:])}
	size, limit := binary.BigEndian.Uint32(header[7:]), uint32(maxData)
	if p.kind == packetMessage {
		limit = r.messageLimit
	}
	switch {
	case size > limit:
		return packet{}, fmt.Errorf("a packet of %d bytes is over the limit of %d", size, limit)
	case p.kind == packetMessage:
		p.body = make([]byte, size)
	case int(size) > len(r.buffer):
		r.buffer = make([]byte, min(2*size, maxData))
		fallthrough
	default:
		p.body = r.buffer[:size]
	}
	_, err := io.ReadFull(r.from, p.body)
	return p, readError(err)
}

// readError is io.EOF for a side that has gone, even in the middle of a packet.
func readError(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return io.EOF
	case errors.Is(err, os.ErrClosed), errors.Is(err, io.ErrClosedPipe):
		return net.ErrClosed
	}
	return err
}

// fields takes a body apart. It gives zeros after the end, which end then reports.
type fields struct {
	data  []byte
	short bool
}

func (f *fields) take(n int) (field []byte) {
	if len(f.data) < n {
		f.short = true
		return make([]byte, n)
	}
	field, f.data = f.data[:n], f.data[n:]
	return field
}

func (f *fields) byte() byte     { return f.take(1)[0] }
func (f *fields) uint32() uint32 { return binary.BigEndian.Uint32(f.take(4)) }
func (f *fields) uint64() uint64 { return binary.BigEndian.Uint64(f.take(8)) }

func (f *fields) end() error {
	if f.short || len(f.data) > 0 {
		return errMalformed
	}
	return nil
}

// writer puts whole packets on the stream.
type writer struct {
	to                 io.Writer
	failed, overflowed atomic.Bool
	writing            sync.Mutex

	mu     sync.Mutex
	posted []byte
}

// write sends what has been posted, and then data.
func (w *writer) write(data []byte) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	w.mu.Lock()
	posted := w.posted
	w.posted = nil
	w.mu.Unlock()
	if len(posted) > 0 && len(data) < 4096 {
		posted, data = append(posted, data...), nil
	}
	for _, part := range [][]byte{posted, data} {
		if len(part) == 0 {
			continue
		}
		if w.failed.Load() {
			return net.ErrClosed
		}
		if _, err := w.to.Write(part); err != nil {
			w.failed.Store(true)
			return fmt.Errorf("%w: %w", net.ErrClosed, err)
		}
	}
	return nil
}

// post sends a small packet without waiting. If the goroutine that reads the stream
// waited to write, the two sides could wait for each other.
func (w *writer) post(kind byte, id uint32, body ...byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.posted) > maxPosted {
		w.overflowed.Store(true)
		return
	}
	if len(w.posted) == 0 {
		go w.write(nil) //nolint:errcheck // reading finds a broken stream
	}
	w.posted = append(w.posted, pack(kind, id, body)...)
}
