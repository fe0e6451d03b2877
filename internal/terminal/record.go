package terminal

import (
	"bytes"
	"encoding/binary"
)

// A terminal under another kernel is reached through a byte stream. Keys and output
// travel as they are, with records between them: the mark, a kind, and a body whose
// size the kind fixes. The mark, which UTF-8 never uses, is doubled to stand for itself.
// A program built on one release may speak this to a later one, so add only new kinds.
const (
	mark = 0xff
	// recordMode sets the mode, or reports it. It is the first thing that a Server says.
	recordMode = 'm'
	recordSize = 's'
	// recordReport asks for a recordMode after each change.
	recordReport = 'r'
)

// wireMode is a mode in the numbers that Linux uses.
type wireMode struct {
	Iflag, Oflag, Cflag, Lflag uint32
	Cc                         [19]uint8
}

func bodySize(kind byte) int {
	switch kind {
	case recordMode:
		return 4*4 + len(wireMode{}.Cc)
	case recordSize:
		return 4 * 2
	}
	return 0
}

func appendRecord(to []byte, kind byte, body any) []byte {
	to, _ = binary.Append(append(to, mark, kind), binary.BigEndian, body) // bodies have fixed sizes
	return to
}

func decodeBody[T any](record []byte) (body T) {
	_, _ = binary.Decode(record[2:], binary.BigEndian, &body) // the parser has counted the bytes
	return body
}

func appendPlain(to, plain []byte) []byte {
	for {
		i := bytes.IndexByte(plain, mark)
		if i < 0 {
			return append(to, plain...)
		}
		to, plain = append(append(to, plain[:i+1]...), mark), plain[i+1:]
	}
}

// parser splits a stream that comes in pieces.
type parser struct{ begun []byte }

// next hands the start of data to plain, which returns how much it has taken, or to
// record once that is whole. It returns the number of bytes used.
func (p *parser) next(data []byte, plain func([]byte) int, record func([]byte)) int {
	switch {
	case len(p.begun) == 0 && data[0] != mark:
		run, _, _ := bytes.Cut(data, []byte{mark})
		return plain(run)
	case len(p.begun) == 1 && data[0] == mark:
		n := plain(data[:1])
		p.begun = p.begun[:1-n]
		return n
	}
	p.begun = append(p.begun, data[0])
	if len(p.begun) > 1 && len(p.begun) == 2+bodySize(p.begun[1]) {
		record(p.begun)
		p.begun = p.begun[:0]
	}
	return 1
}
