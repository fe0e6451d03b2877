package link

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// The largest message that each side accepts.
const (
	// FromGuest is small, because the guest is untrusted.
	FromGuest = 64 << 10
	// FromHost leaves room for long plans and argument lists.
	FromHost = 64 << 20
)

const (
	// A header is the version (2 bytes), the number of files (2), the ID (4)
	// and the message's size (4), all big-endian.
	headerSize = 12
	maxFiles   = 4
)

// Frame is a received message. Whoever receives it owns its files.
type Frame struct {
	ID      uint32
	Message Message
	Files   []*os.File
	// Resets is set if the one file only stands for a connection.
	Resets Resets
}

// Close closes the frame's files.
func (f Frame) Close() {
	for _, file := range f.Files {
		_ = file.Close()
	}
}

// Conn is one end of a link. Any goroutine may send, and one may receive.
type Conn interface {
	// Send shares the files with the other side. The caller still closes its own.
	Send(id uint32, m Message, files ...syscall.Conn) error
	// Receive returns io.EOF once the other side has gone.
	Receive() (Frame, error)
	Close() error
}

// socketConn is a link over a Unix socket, which passes files as descriptors.
type socketConn struct {
	socket  *net.UnixConn
	limit   uint32
	sending sync.Mutex
}

// Open makes a link of a Unix stream socket, which it takes over. It refuses
// messages that are larger than limit.
func Open(socket *os.File, limit uint32) (Conn, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, fmt.Errorf("open the link: %w", err)
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		_ = conn.Close()
		return nil, errors.New("open the link: not a Unix socket")
	}
	return Over(unixConn, limit), nil
}

// Over is Open for a socket that is already a connection.
func Over(socket *net.UnixConn, limit uint32) Conn { return &socketConn{socket: socket, limit: limit} }

// Answer replies Done, or Failed if there was an error.
func Answer(conn Conn, id uint32, err error) error {
	if err == nil {
		return conn.Send(id, &Done{})
	}
	failed := Failed{Reason: err.Error()}
	if given, ok := errors.AsType[*Failed](err); ok {
		failed = *given
	}
	const longest = 8 << 10 // well within FromGuest
	failed.Reason = failed.Reason[:min(len(failed.Reason), longest)]
	return conn.Send(id, &failed)
}

// Pair returns a link, and the socket for a child process to Open.
func Pair(limit uint32) (Conn, *os.File, error) {
	fds, err := SocketPair()
	if err != nil {
		return nil, nil, fmt.Errorf("make the link: %w", err)
	}
	theirs := os.NewFile(uintptr(fds[1]), "link")
	conn, err := Open(os.NewFile(uintptr(fds[0]), "link"), limit)
	if err != nil {
		_ = theirs.Close()
		return nil, nil, err
	}
	return conn, theirs, nil
}

func (c *socketConn) Close() error { return c.socket.Close() }

func (c *socketConn) Send(id uint32, m Message, files ...syscall.Conn) error {
	data := encode(make([]byte, headerSize, 256), m)
	binary.BigEndian.PutUint16(data, Version)
	binary.BigEndian.PutUint16(data[2:], uint16(len(files)))
	binary.BigEndian.PutUint32(data[4:], id)
	binary.BigEndian.PutUint32(data[8:], uint32(len(data)-headerSize))

	c.sending.Lock()
	defer c.sending.Unlock()
	return withDescriptors(files, nil, func(fds []int) error {
		var rights []byte
		if len(fds) > 0 {
			rights = unix.UnixRights(fds...)
		}
		n, _, err := c.socket.WriteMsgUnix(data, rights, nil)
		if err == nil && n < len(data) {
			_, err = c.socket.Write(data[n:])
		}
		return err
	})
}

// withDescriptors keeps the files open while use runs. Unlike File.Fd, it leaves
// their blocking mode alone.
func withDescriptors(files []syscall.Conn, fds []int, use func([]int) error) error {
	if len(files) == 0 {
		return use(fds)
	}
	raw, err := files[0].SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) {
		err = withDescriptors(files[1:], append(fds, int(fd)), use)
	})
	return errors.Join(controlErr, err)
}

func (c *socketConn) Receive() (Frame, error) {
	var frame Frame
	err := c.receive(&frame)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		err = io.EOF
	}
	if err != nil {
		frame.Close()
		return Frame{}, err
	}
	return frame, nil
}

func (c *socketConn) receive(frame *Frame) error {
	// Descriptors arrive with a frame's first byte, so never read past its end.
	var header [headerSize]byte
	rights := make([]byte, unix.CmsgSpace(4*maxFiles))
	n, rightsSize, flags, _, err := c.socket.ReadMsgUnix(header[:], rights)
	if err != nil {
		return err
	}
	frame.Files = filesIn(rights[:rightsSize])
	if _, err := io.ReadFull(c.socket, header[n:]); err != nil {
		return err
	}
	if version := binary.BigEndian.Uint16(header[:]); version != Version {
		return fmt.Errorf("the other side speaks link version %d, not %d", version, Version)
	}
	// When descriptors run out the kernel drops them. That costs one
	// connection, and the receiver sees a frame without files.
	count := int(binary.BigEndian.Uint16(header[2:]))
	if flags&unix.MSG_CTRUNC != 0 {
		frame.Close()
		frame.Files = nil
	} else if count != len(frame.Files) {
		return errMalformed
	}
	frame.ID = binary.BigEndian.Uint32(header[4:])
	size := binary.BigEndian.Uint32(header[8:])
	if size > c.limit {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", size, c.limit)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c.socket, body); err != nil {
		return err
	}
	frame.Message, err = decode(body)
	return err
}

func filesIn(control []byte) []*os.File {
	var files []*os.File
	messages, _ := unix.ParseSocketControlMessage(control) // the kernel wrote them
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "link"))
		}
	}
	return files
}
