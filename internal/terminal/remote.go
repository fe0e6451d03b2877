package terminal

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// remote is a pseudo-terminal that a Server holds. It answers from what it has last
// set or been told, so nothing waits for the guest.
type remote struct {
	socket *os.File
	parser parser
	output []byte
	// resizing keeps an earlier size from being sent after a later one.
	resizing sync.Mutex

	mu       sync.Mutex
	lastMode unix.Termios
	lastSize *unix.Winsize
}

func openRemote(socket *os.File) (master, error) {
	first := make([]byte, 2+bodySize(recordMode))
	if _, err := io.ReadFull(socket, first); err != nil {
		return nil, fmt.Errorf("read the terminal's mode: %w", err)
	}
	if first[0] != mark || first[1] != recordMode {
		return nil, fmt.Errorf("the guest's terminal began with %q, and not with its mode", first)
	}
	return &remote{socket: socket, lastMode: fromWire(decodeBody[wireMode](first))}, nil
}

func (r *remote) Close() error { return r.socket.Close() }

func (r *remote) Write(keys []byte) (int, error) {
	if _, err := r.socket.Write(appendPlain(nil, keys)); err != nil {
		return 0, err
	}
	return len(keys), nil
}

func (r *remote) mode() (unix.Termios, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lastMode, nil
}

func (r *remote) setMode(mode unix.Termios) {
	wire := toWire(mode)
	r.remember(wire)
	_, _ = r.socket.Write(appendRecord(nil, recordMode, wire))
}

// remember leaves out the line's framing, which a pseudo-terminal alters by itself.
func (r *remote) remember(wire wireMode) {
	wire.Cflag = 0
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastMode = fromWire(wire)
}

func (r *remote) size() (unix.Winsize, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lastSize == nil {
		return unix.Winsize{}, nil
	}
	return *r.lastSize, nil
}

func (r *remote) setSize(size unix.Winsize) {
	r.mu.Lock()
	first := r.lastSize == nil
	r.lastSize = &size
	r.mu.Unlock()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		r.resizing.Lock()
		defer r.resizing.Unlock()
		latest, _ := r.size()
		_, _ = r.socket.Write(appendRecord(nil, recordSize, latest))
	}()
	// Later on, keys that the command does not read may be in the way.
	var impatient <-chan time.Time
	if !first {
		impatient = time.After(100 * time.Millisecond)
	}
	select {
	case <-sent:
	case <-impatient:
	}
}

func (r *remote) reportModes() error {
	_, err := r.socket.Write([]byte{mark, recordReport})
	return err
}

func (r *remote) unpack(read []byte) (output []byte, modeChanged bool) {
	r.output = r.output[:0]
	plain := func(run []byte) int {
		r.output = append(r.output, run...)
		return len(run)
	}
	record := func(record []byte) {
		if record[1] == recordMode {
			wire := decodeBody[wireMode](record)
			wire.Lflag |= wireEXTPROC // the Server keeps it set
			r.remember(wire)
			modeChanged = true
		}
	}
	for len(read) > 0 {
		read = read[r.parser.next(read, plain, record):]
	}
	return r.output, modeChanged
}
