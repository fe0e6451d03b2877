package stream

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// take delivers data, or queues it. It never waits, as all channels share its goroutine.
func (ch *channel) take(data []byte) error {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if ch.received += uint64(len(data)); ch.received > ch.credited+ch.window {
		return errors.New("a channel was sent more than its window")
	}
	if !ch.receiving || ch.atEnd {
		return nil
	}
	exact := ch.isExact()
	if !ch.flushing && !ch.port.blocks && ch.follows == nil {
		ch.port.control(func(fd int) { data = data[ch.writeSome(fd, data):] })
	}
	if ch.receiving && (len(data) > 0 || exact) {
		ch.enqueue(data)
		if !ch.flushing {
			ch.flushing = true
			go ch.flush()
		}
	}
	return nil
}

// enqueue fills blocks, so that the memory in use follows the bytes, however they come.
func (ch *channel) enqueue(data []byte) {
	const block = 4096
	if last := len(ch.queue) - 1; last >= 0 {
		n := min(len(data), cap(ch.queue[last])-len(ch.queue[last]))
		ch.queue[last], data = append(ch.queue[last], data[:n]...), data[n:]
	}
	if len(data) > 0 {
		ch.queue = append(ch.queue, append(make([]byte, 0, max(len(data), block)), data...))
	}
}

// writeSome writes what the file has room for, under mu.
func (ch *channel) writeSome(fd int, data []byte) (total int) {
	if ch.port.blocks {
		data = data[:min(len(data), pipeAtom)]
	}
	for total < len(data) && ch.receiving {
		write := unix.Write
		if ch.server != nil {
			write = ch.server.Write
		}
		n, err := ch.call(write, fd, data[total:])
		if errors.Is(err, unix.EAGAIN) {
			break
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			// The kernel reports a reset once, and reading would see a clean end.
			ch.broken = ch.broken || !ch.conn.isHost && errors.Is(err, unix.ECONNRESET)
			ch.stopReceiving()
		}
		total += max(n, 0)
		ch.written += uint64(max(n, 0))
	}
	ch.acknowledge()
	ch.update()
	return total
}

// flush empties the queue, as the file finds room.
func (ch *channel) flush() {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	for ch.receiving && (len(ch.queue) > 0 || ch.isExact() && ch.credited < ch.written) {
		after, limit := ch.after, ch.received
		ch.mu.Unlock()
		if ch.follows != nil {
			mark{ch.follows, after}.wait()
		}
		err := ch.port.when(unix.POLLOUT, func(fd int) bool { return ch.flushSome(fd, limit) })
		ch.mu.Lock()
		if err != nil {
			ch.stopReceiving()
		}
	}
	ch.flushing = false
	ch.passEnd()
}

// flushSome writes up to an offset at most, and reports false if it has to wait.
func (ch *channel) flushSome(fd int, limit uint64) bool {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	switch {
	case !ch.receiving, len(ch.queue) > 0 && ch.written == limit:
		return true
	case len(ch.queue) == 0:
		// An exact input's pipe has one page, and so has room only when it is empty.
		ready := ch.port.poll(unix.POLLOUT)
		if ready&(unix.POLLERR|unix.POLLHUP) != 0 {
			ch.stopReceiving()
		}
		ch.acknowledge()
		return !ch.receiving || ch.credited == ch.written
	}
	first := ch.queue[0]
	n := ch.writeSome(fd, first[:min(uint64(len(first)), limit-ch.written)])
	if !ch.receiving {
		return true
	}
	if ch.queue[0] = ch.queue[0][n:]; len(ch.queue[0]) == 0 {
		ch.queue[0], ch.queue = nil, ch.queue[1:]
	}
	return n > 0
}

// isExact says that credit is given only for what the command has read.
func (ch *channel) isExact() bool {
	return ch.kind == input && ch.port.onePage && ch.credited < exactInput
}

// acknowledge gives credit for what has been delivered, under mu.
func (ch *channel) acknowledge() {
	if !ch.receiving {
		return
	}
	credit := ch.written - ch.credited
	switch {
	case ch.isExact():
		credit -= min(credit, uint64(ch.port.unread()))
		if ch.credited += credit; !ch.isExact() {
			ch.port.resize(2 * maxData)
		}
	case credit < ch.window/4 && ch.kind != input:
		return
	default:
		ch.credited = ch.written
		credit += ch.grow()
	}
	if credit > 0 {
		ch.conn.out.post(packetCredit, ch.id, binary.BigEndian.AppendUint32(nil, uint32(credit))...)
	}
}

// grow doubles the window of a channel in bulk use. A terminal's stays small, because
// all that is on the way is still shown after Ctrl-C.
func (ch *channel) grow() uint64 {
	more := ch.window
	if ch.kind == pty || more >= maxWindow || ch.written < 4*more {
		return 0
	}
	if ch.conn.spare.Add(-int64(more)) < 0 {
		ch.conn.spare.Add(int64(more))
		return 0
	}
	ch.window += more
	return more
}

func (ch *channel) takeEnd() {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.atEnd = true
	ch.passEnd()
}

// passEnd ends the file's data once the queue is empty, under mu.
func (ch *channel) passEnd() {
	if !ch.atEnd || ch.flushing || !ch.receiving {
		return
	}
	if ch.kind >= connection && !ch.wasReset {
		ch.port.control(func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_WR) })
	}
	ch.receiving = false
	ch.update()
}

// stopReceiving tells the other side that the file's reader has gone, under mu.
func (ch *channel) stopReceiving() {
	if !ch.receiving {
		return
	}
	if ch.isExact() {
		ch.acknowledge()
	}
	switch {
	case ch.kind == pty && ch.conn.isHost:
		ch.abort()
	case ch.broken && ch.sending:
		// The reset follows what is left to read. A stop would pass for a clean close.
	default:
		ch.conn.out.post(packetStop, ch.id)
	}
	ch.receiving, ch.queue = false, nil
	ch.update()
}

// watch notices that a pipe's reader has gone, even while there is nothing to write.
func (ch *channel) watch() {
	if ch.port.isPipe() && ch.port.awaitBreak() {
		ch.mu.Lock()
		defer ch.mu.Unlock()
		ch.stopReceiving()
	}
}

func (ch *channel) waitFor(offset uint64) error {
	if ch.kind != orderedOutput {
		return errMalformed
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.after = offset
	return nil
}
