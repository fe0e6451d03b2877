package sshagent

import (
	"encoding/binary"
	"errors"
	"io"
)

// The message types that the filter knows. It refuses every other.
const (
	msgFailure    = 5
	msgList       = 11
	msgIdentities = 12
	msgSign       = 13
	msgExtension  = 27
)

// maxMessage is OpenSSH's own limit.
const maxMessage = 256 << 10

var errMalformed = errors.New("the message is malformed")

// readMessage returns at least the byte that gives the type.
func readMessage(r io.Reader) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size == 0 || size > maxMessage {
		return nil, errMalformed
	}
	message := make([]byte, size)
	_, err := io.ReadFull(r, message)
	return message, err
}

func writeMessage(w io.Writer, message []byte) error {
	_, err := w.Write(appendField(nil, message))
	return err
}

func call(agent io.ReadWriter, request []byte) ([]byte, error) {
	if err := writeMessage(agent, request); err != nil {
		return nil, err
	}
	return readMessage(agent)
}

func appendField(out, field []byte) []byte {
	return append(binary.BigEndian.AppendUint32(out, uint32(len(field))), field...)
}

// cutFields takes n length-prefixed fields off the front of data.
func cutFields(data []byte, n int) (fields [][]byte, rest []byte, ok bool) {
	for range n {
		if len(data) < 4 || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-4) {
			return nil, nil, false
		}
		end := 4 + int(binary.BigEndian.Uint32(data))
		fields, data = append(fields, data[4:end]), data[end:]
	}
	return fields, data, true
}
