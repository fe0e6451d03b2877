package stream

import (
	"encoding/binary"
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/terminal"
)

type buffer [headerSize + maxData]byte

// buffers are borrowed for one read, so an idle channel holds none.
var buffers sync.Pool

func takeBuffer() *buffer {
	if b, ok := buffers.Get().(*buffer); ok {
		return b
	}
	return new(buffer)
}

// pump sends the file's bytes, and then its end.
func (ch *channel) pump() {
	for ch.awaitCredit() {
		var b *buffer
		var n int
		var readErr error
		err := ch.port.when(unix.POLLIN, func(fd int) bool {
			b = takeBuffer()
			if n, readErr = ch.readOnce(fd, b[headerSize:]); n == 0 {
				buffers.Put(b)
			}
			return !errors.Is(readErr, unix.EAGAIN)
		})
		if n == 0 {
			ch.sendEnd(errors.Join(err, readErr))
			break
		}
		if ch.follows != nil {
			ch.conn.out.post(packetAfter, ch.id, binary.BigEndian.AppendUint64(nil, ch.follows.reach())...)
		}
		_ = ch.conn.out.write(seal(b[:headerSize+n], packetData, ch.id)) // reading finds a broken stream
		buffers.Put(b)
		ch.mu.Lock()
		ch.sent = ch.read
		ch.update()
		ch.mu.Unlock()
	}
	ch.mu.Lock()
	muted := ch.muted
	ch.mu.Unlock()
	if muted {
		ch.port.discard()
	}
}

func (ch *channel) awaitCredit() bool {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	for ch.sending && (ch.peeked > 0 || ch.allowed-ch.read < terminal.LeastRead) {
		ch.await(nil)
	}
	return ch.sending
}

func (ch *channel) readOnce(fd int, p []byte) (n int, err error) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if !ch.sending {
		return 0, nil
	}
	p = p[:min(uint64(len(p)), ch.allowed-ch.read)]
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		switch {
		case ch.server != nil:
			n, err = ch.server.Read(fd, p)
		case ch.kind == input && ch.read < exactInput && ch.port.isPipe():
			n, err = peek(fd, p[:min(uint64(len(p)), exactInput-ch.read)])
			if ch.peeked = max(n, 0); !errors.Is(err, errors.ErrUnsupported) {
				break
			}
			fallthrough
		default:
			n, err = ch.call(unix.Read, fd, p)
		}
	}
	n = max(n, 0)
	ch.read += uint64(n)
	if n == 0 {
		ch.update() // catchUp may have seen something to read that came to nothing
	}
	return n, err
}

func (ch *channel) sendEnd(err error) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	isHost := ch.conn.isHost
	switch {
	case !ch.sending:
	case ch.kind == pty && isHost, ch.broken, ch.kind == connection && !isHost && err != nil:
		ch.abort() // for a terminal, that is a hang-up
	default:
		ch.conn.out.post(packetEnd, ch.id)
		ch.sending = false
		// Only Linux tells a socket that is closed from one that is half closed.
		if isHost && runtime.GOOS == "linux" && ch.port.poll(unix.POLLIN)&unix.POLLHUP != 0 {
			ch.stopReceiving()
		}
		ch.update()
	}
}

// grant takes credit. For bytes that were peeked, it says that the command has read them.
func (ch *channel) grant(n uint32) error {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if ch.allowed += uint64(n); ch.allowed-ch.read > maxWindow {
		return errors.New("a channel was given more credit than a window holds")
	}
	if used := min(int(n), ch.peeked); used > 0 && ch.sending {
		ch.peeked -= used
		b := takeBuffer()
		defer buffers.Put(b)
		if ch.port.poll(unix.POLLIN)&unix.POLLIN != 0 {
			ch.port.control(func(fd int) { _, _ = unix.Read(fd, b[:used]) })
		}
	}
	ch.update()
	return nil
}

// stopSending closes the file if it has no other use, so that its writer gets EPIPE.
// If muted, the file stays open until its writers have gone.
func (ch *channel) stopSending(muted bool) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if muted {
		ch.muted, ch.receiving = ch.muted || ch.sending, false
	} else if ch.kind == connection && ch.conn.isHost && ch.sending {
		ch.port.control(func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_RD) })
	}
	ch.sending = false
	ch.update()
}
