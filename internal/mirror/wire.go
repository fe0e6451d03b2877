package mirror

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/tree"
)

// The host side sends a message, and the keeper answers it with one. A message is any number of
// data frames and an end, which may hold an error: so either side can fail halfway, and both stay in
// step. Notices travel between the frames. A frame is its kind (1 byte), its size (4) and its bytes.
const (
	frameData, frameEnd, frameNotice = 'd', 'e', 'n'
	// frameTooLarge is an end whose error is tree.ErrTooLarge.
	frameTooLarge = 'l'

	mostFrame = 64 << 10
)

// request is the first line of the host side's message.
type request struct {
	Op     string
	Remote string
	// Skip are the mount points within Remote.
	Skip []string
	// Filling says that no command has run yet.
	Filling bool
	NoExec  bool
	Mode    uint32
	Target  string
	// Again says that the host side has what the last pull of Remote sent, so no manifest follows.
	Again     bool
	MostBytes int64
	// Dirs and Limit are the disk watch's.
	Dirs  []string
	Limit uint64
}

// The operations, and what follows the request.
const (
	opScan  = "scan" // the answer is a manifest
	opPush  = "push" // a stream
	opPull  = "pull" // a manifest, and the answer is a stream and any word of what it leaves out
	opFile  = "file" // its content
	opLink  = "link"
	opWatch = "watch"
	opEnd   = "end" // the answer comes once the guest has ended
)

// notice is the disk watch's. The host side answers a pause or a question about unlinked files in kind.
type notice struct {
	Kind  string
	Bytes uint64
	Error string
}

const noticePause, noticeResume, noticeUnlinked, noticeStartedOver, noticeOver = "pause", "resume", "unlinked", "started over", "over"

type frame struct {
	kind byte
	data []byte
}

type wire struct {
	rw      io.ReadWriteCloser
	sending sync.Mutex
	// frames and ended are closed when reading has ended, and err then says why.
	frames  chan frame
	ended   chan struct{}
	err     error
	notices chan notice

	// pace is watched only on the host side, which sets stalled when it gives up.
	pace    pace
	stalled atomic.Bool

	closing sync.Once
	closed  chan struct{}
}

func newWire(rw io.ReadWriteCloser) *wire {
	w := &wire{rw: rw, frames: make(chan frame), ended: make(chan struct{}), notices: make(chan notice, 64), closed: make(chan struct{})}
	go func() {
		cause := w.read()
		if w.stalled.Load() {
			cause = errStalled
		}
		w.err = fmt.Errorf("%w: %v", backend.ErrUnreachable, cause) //nolint:errorlint // an io.EOF must not pass for a message's end
		w.close()
		close(w.frames)
		close(w.ended)
	}()
	return w
}

func (w *wire) close() {
	w.closing.Do(func() {
		close(w.closed)
		_ = w.rw.Close()
	})
}

func (w *wire) giveUp() {
	w.stalled.Store(true)
	w.close()
}

func (w *wire) read() error {
	for {
		var header [5]byte
		if _, err := io.ReadFull(w.rw, header[:]); err != nil {
			return err
		}
		size := binary.BigEndian.Uint32(header[1:])
		if kind := header[0]; size > mostFrame || kind != frameData && kind != frameEnd && kind != frameTooLarge && kind != frameNotice {
			return errors.New("a frame is malformed")
		}
		f := frame{header[0], make([]byte, size)}
		if _, err := io.ReadFull(w.rw, f.data); err != nil {
			return err
		}
		frames, notices, n := w.frames, w.notices, notice{}
		if f.kind != frameNotice {
			notices = nil
		} else if frames = nil; json.Unmarshal(f.data, &n) != nil {
			return errors.New("a notice is malformed")
		}
		select {
		case frames <- f:
		case notices <- n:
		case <-w.closed:
			return io.ErrClosedPipe
		}
	}
}

func (w *wire) send(kind byte, data []byte) error {
	w.sending.Lock()
	defer w.sending.Unlock()
	_, err := w.rw.Write(append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(data))), data...))
	return err
}

func (w *wire) notify(n notice) {
	data, _ := json.Marshal(n)    // it is text and a number
	_ = w.send(frameNotice, data) // the reader sees a broken connection
}

// ignoreNotices keeps those that nobody reads from holding up the frames behind them.
func (w *wire) ignoreNotices() {
	for {
		select {
		case <-w.notices:
		case <-w.closed:
			return
		}
	}
}

// outgoing is a message. Nothing is sent before it has a frame's worth.
type outgoing struct {
	w       *wire
	pending []byte
	begun   bool
}

func (o *outgoing) Write(p []byte) (int, error) {
	for o.pending = append(o.pending, p...); len(o.pending) >= mostFrame; o.pending = o.pending[mostFrame:] {
		o.begun = true
		if err := o.send(frameData, o.pending[:mostFrame]); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (o *outgoing) send(kind byte, data []byte) (err error) {
	o.w.pace.wait(func() int { err = o.w.send(kind, data); return len(data) })
	return err
}

// end tells the other side of failure, unless that is nil.
func (o *outgoing) end(failure error) {
	var reason string
	if failure != nil {
		reason = fmt.Sprintf("%.2000v", failure)
	}
	if len(o.pending) > 0 {
		_ = o.send(frameData, o.pending) // the reader sees a broken connection
	}
	kind := byte(frameEnd)
	if errors.Is(failure, tree.ErrTooLarge) {
		kind = frameTooLarge
	}
	_ = o.send(kind, []byte(reason))
}

// incoming is a message. It ends with io.EOF, or with the other side's failure.
type incoming struct {
	w    *wire
	rest []byte
	err  error
}

func (w *wire) receive() (*bufio.Reader, *incoming) {
	in := &incoming{w: w}
	return bufio.NewReader(in), in
}

func (in *incoming) Read(p []byte) (int, error) {
	for len(in.rest) == 0 && in.err == nil {
		var f frame
		var ok bool
		in.w.pace.wait(func() int { f, ok = <-in.w.frames; return len(f.data) })
		switch {
		case !ok:
			in.err = in.w.err
		case f.kind == frameData:
			in.rest = f.data
		case f.kind == frameTooLarge:
			in.err = tree.ErrTooLarge
		case len(f.data) == 0:
			in.err = io.EOF
		default:
			in.err = errors.New(text.Escape(string(f.data[:min(len(f.data), 2000)])))
		}
	}
	if len(in.rest) == 0 {
		return 0, in.err
	}
	n := copy(p, in.rest)
	in.rest = in.rest[n:]
	return n, nil
}

// finish passes over the rest, and returns the other side's failure.
func (in *incoming) finish() error {
	_, err := io.Copy(io.Discard, in)
	return err
}
