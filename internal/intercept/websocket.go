package intercept

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/paddock/paddock/internal/secret"
)

// The parts of a WebSocket frame's first two bytes (RFC 6455).
const (
	frameFinal    = 0x80
	frameReserved = 0x70
	frameControl  = 0x08
	frameMasked   = 0x80

	frameSize16 = 126
	frameSize64 = 127
)

// maskFrames relays a server's WebSocket frames, and masks each message as one
// stream. It returns nil if the server ends between two frames.
func maskFrames(to io.Writer, from *bufio.Reader, masker *secret.Masker) error {
	if masker == nil {
		_, err := io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
		return err
	}
	buf := takeBuffer()
	defer buffers.Put(buf)
	for {
		if _, err := from.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		kind, size, err := readFrameHead(from)
		switch {
		case err != nil:
		case kind&frameControl != 0:
			if _, err = io.ReadFull(from, buf[:size]); err == nil {
				_, err = to.Write(append(frameHead(kind, size), masker.Redact(string(buf[:size]))...))
			}
		default:
			err = maskFrame(to, from, kind, size, buf[:], masker)
		}
		if err != nil {
			return err
		}
	}
}

// maskFrame keeps a message's last frame whole, since nothing stays behind it. Of
// any other it is not known how much will be kept back, so each piece of that
// becomes a fragment.
func maskFrame(to io.Writer, from io.Reader, kind byte, size uint64, buf []byte, masker *secret.Masker) error {
	final := kind&frameFinal != 0
	if final {
		if _, err := to.Write(frameHead(kind, size+uint64(masker.Held()))); err != nil {
			return err
		}
	}
	for {
		n, err := io.ReadAtLeast(from, buf[:min(size, uint64(len(buf)))], int(min(size, 1)))
		if err != nil {
			return err
		}
		var data []byte
		switch size -= uint64(n); {
		case final && size == 0:
			data = masker.End(buf[:n])
		case final:
			data = masker.Next(buf[:n])
		default:
			data = masker.Next(buf[:n])
			data, kind = append(frameHead(kind, uint64(len(data))), data...), 0
		}
		if _, err := to.Write(data); err != nil || size == 0 {
			return err
		}
	}
}

func readFrameHead(from io.Reader) (kind byte, size uint64, err error) {
	var start [2]byte
	if _, err := io.ReadFull(from, start[:]); err != nil {
		return 0, 0, err
	}
	var long [8]byte
	switch kind, long[7] = start[0], start[1]; long[7] {
	case frameSize16:
		_, err = io.ReadFull(from, long[6:])
	case frameSize64:
		_, err = io.ReadFull(from, long[:])
	}
	size = binary.BigEndian.Uint64(long[:])
	unusual := kind&frameReserved != 0 || start[1]&frameMasked != 0 || size > math.MaxInt64 || kind&frameControl != 0 && size >= frameSize16
	if err == nil && unusual {
		err = UnmaskableError{"a WebSocket frame that is encoded or malformed"}
	}
	return kind, size, err
}

func frameHead(kind byte, size uint64) []byte {
	switch {
	case size < frameSize16:
		return []byte{kind, byte(size)}
	case size <= math.MaxUint16:
		return binary.BigEndian.AppendUint16([]byte{kind, frameSize16}, uint16(size))
	}
	return binary.BigEndian.AppendUint64([]byte{kind, frameSize64}, size)
}
