package stream

import (
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/terminal"
)

type kind byte

const (
	// The host opens these.
	input kind = iota
	output
	orderedOutput
	// The guest opens these.
	connection
	pty
)

const (
	// A window starts small, and grows while its reader keeps up and the budget lasts.
	// So a guest can make the host hold maxChannels*firstWindow + windowBudget bytes.
	firstWindow, maxWindow = 32 << 10, 512 << 10
	windowBudget           = 32 << 20
	maxChannels            = 4096
	// exactInput is how much of a command's input is taken from the host's pipe only
	// once the command has read it. After that speed counts for more.
	exactInput = 256 << 10
	// lastWords is how long a channel that has lost its other side may go on delivering.
	lastWords = 2 * time.Second
)

// channelLimit also keeps a guest from using up the host side's descriptors. A
// connection holds two here, and its server's.
func channelLimit(isHost bool) int {
	const reserved, each, least = 128, 4, 8
	files := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // the usual value stands in
	if !isHost {
		return 1 << 30
	}
	return max((int(min(files.Cur, reserved+each*maxChannels))-reserved)/each, least)
}

// channel carries one file's bytes. source.go has the direction from the file to the
// stream, and sink.go the other.
type channel struct {
	conn *conn
	id   uint32
	kind kind
	port *port
	// follows is the output that an orderedOutput does not overtake.
	follows *channel

	// mu is also held for each read and write of the file, which do not block.
	mu      sync.Mutex
	changed chan struct{}
	// server translates for the guest's side of a pty.
	server *terminal.Server
	// The channel closes once it is neither sending nor receiving.
	sending, receiving, closed bool
	// broken says that the connection was reset on this side, and wasReset on the other.
	broken, wasReset bool
	// muted keeps the file open, for its bytes to be dropped.
	muted bool
	timer *time.Timer

	// The source's offsets, and the limit that the other side has set.
	read, sent, allowed uint64
	// peeked bytes have been sent, but are still in the file.
	peeked int

	// The sink's offsets. It has granted credited+window.
	received, written, credited, window uint64
	queue                               [][]byte
	flushing, atEnd                     bool
	// after is the offset that follows has to reach.
	after uint64
}

func (c *conn) newChannel(id uint32, k kind, p *port, before []*channel) *channel {
	ch := &channel{conn: c, id: id, kind: k, port: p, allowed: firstWindow, window: firstWindow}
	ch.sending = k >= connection || (k == input) == c.isHost
	ch.receiving = k >= connection || !ch.sending
	if k == pty && !c.isHost {
		ch.server = new(terminal.Server)
	}
	if last := len(before) - 1; k == orderedOutput && last >= 0 && before[last].kind == output {
		ch.follows = before[last]
	}
	return ch
}

func (ch *channel) start() {
	if ch.kind >= connection || (ch.kind == input) == ch.conn.isHost {
		go ch.pump()
	} else {
		go ch.watch()
	}
}

// await lets go of mu until something has changed. It reports false if giveUp came first.
func (ch *channel) await(giveUp <-chan time.Time) bool {
	if ch.changed == nil {
		ch.changed = make(chan struct{})
	}
	changed := ch.changed
	ch.mu.Unlock()
	defer ch.mu.Lock()
	select {
	case <-changed:
		return true
	case <-giveUp:
		return false
	}
}

// call reads or writes under mu, unless that may block: others may use the file too.
func (ch *channel) call(transfer func(int, []byte) (int, error), fd int, p []byte) (int, error) {
	if ch.port.blocks {
		ch.mu.Unlock()
		defer ch.mu.Lock()
	}
	return transfer(fd, p)
}

// update follows every change, under mu.
func (ch *channel) update() {
	if ch.changed != nil {
		close(ch.changed)
		ch.changed = nil
	}
	if ch.sending || ch.receiving || ch.closed {
		return
	}
	ch.closed, ch.queue = true, nil
	if ch.timer != nil {
		ch.timer.Stop()
	}
	ch.conn.spare.Add(int64(ch.window - firstWindow))
	ch.conn.remove(ch)
	if ch.wasReset && ch.kind == connection {
		ch.port.control(func(fd int) { _ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) })
	}
	if !ch.muted {
		go ch.port.close() // it waits for calls on the file, which may want mu
	}
}

// isShort says that a connection has bytes or its end still to deliver, under mu. If it
// closes now, it must not pass for one that has finished.
func (ch *channel) isShort() bool { return ch.kind == connection && ch.receiving }

func (ch *channel) close() {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.wasReset = ch.wasReset || ch.isShort()
	ch.sending, ch.receiving = false, false
	ch.update()
}

// windDown delivers what has arrived and closes, because the other side has gone.
func (ch *channel) windDown(reset bool) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.wasReset = ch.wasReset || reset || ch.isShort() && !ch.atEnd
	ch.sending, ch.atEnd = false, true
	if !ch.flushing || ch.server != nil {
		ch.receiving = false
	}
	ch.update()
	ch.soon(ch.close)
}

func (ch *channel) soon(do func()) {
	if !ch.closed && ch.timer == nil {
		ch.timer = time.AfterFunc(lastWords, do)
	}
}

// abort closes the channel on both sides, under mu.
func (ch *channel) abort() {
	if !ch.closed {
		ch.conn.out.post(packetReset, ch.id)
	}
	ch.sending, ch.receiving = false, false
	ch.update()
}

// Reset lets the bytes before it through, unless nothing reads them.
func (ch *channel) Reset() {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.broken = true
	if !ch.sending {
		ch.abort()
	}
	ch.soon(func() {
		ch.mu.Lock()
		defer ch.mu.Unlock()
		ch.abort()
	})
}

func (ch *channel) WasReset() bool {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return ch.wasReset
}
