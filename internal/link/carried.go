package link

import (
	"errors"
	"io"
	"net"
	"syscall"
)

// What follows is for a Conn that carries a file's bytes, and not its descriptor.

// Encode appends a message to data.
func Encode(data []byte, m Message) []byte { return encode(data, m) }

// Decode undoes Encode. The message may refer to data.
func Decode(data []byte) (Message, error) { return decode(data) }

// Ordered marks a command's standard error as one that must not overtake its standard
// output: when a byte can be read from it, so can all that was printed before.
// Pipes that are passed as descriptors are always like that.
type Ordered struct{ syscall.Conn }

// Resets passes a connection's resets, which the Unix socket that stands for it cannot.
type Resets interface {
	// Reset makes the socket's end, which follows, a reset for the other side.
	Reset()
	// WasReset reports whether the other side has reset the connection.
	WasReset() bool
}

// carried is a Unix socket that stands for a connection inside.
type carried struct {
	*net.UnixConn
	resets Resets
}

func (c carried) Read(p []byte) (int, error) {
	n, err := c.UnixConn.Read(p)
	if errors.Is(err, io.EOF) && c.resets.WasReset() {
		err = syscall.ECONNRESET
	}
	return n, err
}

// Reset closes the connection so that its stream does not pass for a finished one.
func (c carried) Reset() error {
	c.resets.Reset()
	return c.Close()
}
