package gateway

import (
	"errors"
	"io"
	"sync"
	"syscall"
	"time"
)

// lastWords is how long the bytes of a peer that has gone may take to arrive.
const lastWords = 2 * time.Second

// relay runs both directions of a connection to their ends. If upload stops
// with a refusal, relay returns it and leaves the client open to be told.
func (s *session) relay(client, server *end, upload, download func() error) *refusal {
	downloaded := make(chan struct{})
	refused := make(chan struct{})
	go func() {
		defer close(downloaded)
		err := download()
		select {
		case <-refused:
		default:
			settle(client, server, err)
		}
	}()
	err := upload()
	r, ok := errors.AsType[*refusal](err)
	if ok {
		close(refused)
		server.close()
		_ = client.conn.SetWriteDeadline(time.Now().Add(lastWords))
	} else {
		settle(server, client, err)
	}
	// Not before the end has been passed on, or Close would reset a whole stream.
	s.sent()
	<-downloaded
	return r
}

// settle passes on the way that the stream from src to dst ended.
func settle(dst, src *end, err error) {
	if err == nil {
		if err = dst.closeWrite(); err == nil {
			return
		}
	}
	if _, ok := errors.AsType[writeError](err); ok {
		// A server may answer and hang up in mid-upload. Let that answer through.
		deadline := time.Now().Add(lastWords)
		_ = dst.conn.SetReadDeadline(deadline)
		_ = src.conn.SetWriteDeadline(deadline)
		return
	}
	dst.close()
	src.close()
}

type buffer [64 << 10]byte

var buffers sync.Pool

func takeBuffer() *buffer {
	if buf, ok := buffers.Get().(*buffer); ok {
		return buf
	}
	return new(buffer)
}

// pump copies until src ends, and returns nil if it ended cleanly.
func pump(dst, src *end) error {
	if src.raw == nil {
		buf := takeBuffer()
		defer buffers.Put(buf)
		_, err := io.CopyBuffer(dst, src, buf[:])
		return err
	}
	if _, err := dst.Write(src.unread); err != nil {
		return err
	}
	src.unread = nil
	next := batch{splice: dst.raw != nil}
	fill := next.fill
	for {
		if err := src.raw.Read(fill); err != nil {
			return err
		}
		if next.err != nil {
			return next.err
		}
		if next.size == 0 {
			if err := src.endOfStream(); !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		}
		if err := next.flush(dst); err != nil {
			return err
		}
	}
}

// batch is the bytes between one read and their write. It borrows a pipe or a
// buffer only for that long, so an idle connection holds neither.
type batch struct {
	splice bool
	pipe   *pipe
	buf    *buffer
	size   int
	err    error
}

// fill reads from a socket without blocking, and reports false if it must wait.
func (b *batch) fill(fd uintptr) bool {
	// A pipe pays only while the data comes in bulk.
	const bulk = 16 << 10
	if b.splice && b.size >= bulk {
		if p := pipes.take(); p != nil {
			size, err := p.fill(int(fd))
			if size > 0 {
				b.pipe, b.size = p, size
				return true
			}
			pipes.release(p, true)
			if err != nil && !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR) {
				b.err = err
				return true
			}
			// Only read can tell an idle or ended stream from one that has
			// stopped splice with an urgent byte.
		}
	}
	buf := takeBuffer()
	size, err := syscall.Read(int(fd), buf[:])
	for err == syscall.EINTR {
		size, err = syscall.Read(int(fd), buf[:])
	}
	if size > 0 {
		b.buf, b.size = buf, size
		return true
	}
	buffers.Put(buf)
	if err == syscall.EAGAIN {
		return false
	}
	b.size, b.err = 0, err
	return true
}

func (b *batch) flush(dst *end) (err error) {
	if b.pipe != nil {
		err = dst.send(b.size, b.pipe.drain)
		pipes.release(b.pipe, err == nil)
	} else {
		_, err = dst.Write(b.buf[:b.size])
		buffers.Put(b.buf)
	}
	b.pipe, b.buf = nil, nil
	return err
}
