package stream

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostfile"
)

// pipeAtom is as much as a pipe that has room is sure to take.
const pipeAtom = 4096

// port is a channel's own descriptor.
type port struct {
	file *os.File
	raw  syscall.RawConn
	// info is of the file that the rest of the program knows.
	info os.FileInfo
	// blocks is for a file whose mode is shared with others, and so is left alone.
	blocks  bool
	onePage bool
}

func newPort(file *os.File, info os.FileInfo, blocks bool) *port {
	raw, _ := file.SyscallConn() // it fails only for nil
	return &port{file: file, raw: raw, info: info, blocks: blocks}
}

func duplicate(file syscall.Conn) (again *os.File, err error) {
	err = hostfile.WithDescriptor(file, func(fd int) error {
		if fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3); err == nil {
			again = os.NewFile(uintptr(fd), "link")
		}
		return err
	})
	return again, err
}

// borrow makes a port of a file that is being sent.
func borrow(file syscall.Conn, k kind) (p *port, err error) {
	err = hostfile.WithDescriptor(file, func(fd int) error {
		own, ok := -1, false
		if k < connection {
			own, ok = reopen(fd, k == input)
		}
		if !ok {
			if own, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3); err != nil {
				return err
			}
		}
		if k == connection {
			_ = unix.SetNonblock(own, true) // the guest has no other use for it
			// Packets are already as large as they can be made.
			_ = unix.SetsockoptInt(own, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
		}
		flags, _ := unix.FcntlInt(uintptr(own), unix.F_GETFL, 0)
		copied := os.NewFile(uintptr(own), "link")
		info, err := copied.Stat()
		if err != nil {
			return errors.Join(err, copied.Close())
		}
		p = newPort(copied, info, flags&unix.O_NONBLOCK == 0 || info.Mode().IsRegular())
		return nil
	})
	return p, err
}

// makePair makes a port, and the file that stands for the one that was sent.
func makePair(k kind) (*port, *os.File, error) {
	fds, err := descriptorPair(k >= connection)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := fds[0], fds[1]
	if k == input {
		ours, theirs = theirs, ours
	}
	_ = unix.SetNonblock(ours, true) // these cannot fail on new descriptors
	if k == pty {
		_ = unix.SetNonblock(theirs, true)
		_ = unix.SetsockoptInt(ours, unix.SOL_SOCKET, unix.SO_SNDBUF, firstWindow)
	}
	file := os.NewFile(uintptr(theirs), "link")
	var info os.FileInfo
	if k == pty {
		info, _ = file.Stat() // without it, a Discard reads the bytes on this side
	}
	p := newPort(os.NewFile(uintptr(ours), "link"), info, false)
	p.onePage = k == input && p.resize(1)
	return p, file, nil
}

func (p *port) close() { _ = p.file.Close() }

func (p *port) isPipe() bool { return p.info == nil || p.info.Mode()&os.ModeNamedPipe != 0 }

// control does nothing once the port is closed.
func (p *port) control(use func(fd int)) { _ = p.raw.Control(func(fd uintptr) { use(int(fd)) }) }

func poll(fd int, events int16, milliseconds int) int16 {
	fds := []unix.PollFd{{Fd: int32(fd), Events: events}}
	for {
		if _, err := unix.Poll(fds, milliseconds); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents
		}
	}
}

func (p *port) poll(events int16) (ready int16) {
	p.control(func(fd int) { ready = poll(fd, events, 0) })
	return ready
}

// when calls try whenever the file may be ready, until it reports true or the port closes.
func (p *port) when(event int16, try func(fd int) bool) error {
	switch {
	case p.blocks:
		const recheck = 100 // milliseconds, to notice a close
		for done := false; !done; {
			if err := p.raw.Control(func(fd uintptr) { done = poll(int(fd), event, recheck) != 0 && try(int(fd)) }); err != nil {
				return err
			}
		}
		return nil
	case event == unix.POLLOUT:
		return p.raw.Write(func(fd uintptr) bool { return try(int(fd)) })
	}
	return p.raw.Read(func(fd uintptr) bool { return try(int(fd)) })
}

// awaitBreak reports whether a pipe has lost its last reader, or else the port has closed.
func (p *port) awaitBreak() bool {
	const broken = unix.POLLERR | unix.POLLHUP
	// The end that writes is never readable, but its errors wake a reader.
	_ = p.when(unix.POLLIN, func(fd int) bool { return poll(fd, unix.POLLOUT, 0)&broken != 0 })
	return p.poll(unix.POLLOUT)&broken != 0
}

// discard reads the file to its end, and closes it.
func (p *port) discard() {
	defer p.close()
	for ended := false; !ended; {
		if p.when(unix.POLLIN, func(fd int) bool {
			b := takeBuffer()
			defer buffers.Put(b)
			n, err := unix.Read(fd, b[:])
			ended = n <= 0 && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR)
			return !errors.Is(err, unix.EAGAIN)
		}) != nil {
			return
		}
	}
}
