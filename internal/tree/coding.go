package tree

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A stream is streamMagic and then the steps for the top directory. Streams are stored, so the format only grows.
//
//	'd' name steps... '.' mode time     enter a directory, which is made if need be, and leave it
//	'f' name size pieces... 0 mode time a file; a piece is a length, the gap before it, and its bytes
//	's' name text                       a symbolic link
//	'h' name path                       another name for a file
//	'a' name mode time                  only a file's attributes
//	'x' name                            a removal
//	'.'                                 the end
//
// Numbers are varints, and a text is its length and its bytes.
const (
	streamMagic   = "paddock tree 1\n"
	manifestMagic = "paddock manifest 1\n"

	stepAttributes kind = 'a'
	stepRemove     kind = 'x'
	stepLeave      kind = '.'
)

// encoder keeps its first error.
type encoder struct {
	out *bufio.Writer
	err error
}

func newEncoder(out io.Writer, magic string) *encoder {
	e := &encoder{out: bufio.NewWriterSize(out, 64<<10)}
	e.bytes([]byte(magic))
	return e
}

func (e *encoder) bytes(data []byte) {
	if e.err == nil {
		_, e.err = e.out.Write(data)
	}
}

func (e *encoder) number(n int64) { e.bytes(binary.AppendVarint(e.out.AvailableBuffer(), n)) }

func (e *encoder) kind(k kind) { e.bytes(append(e.out.AvailableBuffer(), byte(k))) }

func (e *encoder) text(s string) {
	e.number(int64(len(s)))
	e.bytes(append(e.out.AvailableBuffer(), s...))
}

func (e *encoder) attributes(a attributes) {
	e.number(int64(a.mode))
	e.number(a.modified)
}

func (e *encoder) finish() error {
	if e.kind(stepLeave); e.err != nil {
		return e.err
	}
	return e.out.Flush()
}

// decoder keeps its first error, and returns zeros after it.
type decoder struct {
	in  *bufio.Reader
	err error
}

func newDecoder(in *bufio.Reader, magic string) *decoder {
	d, got := &decoder{in: in}, make([]byte, len(magic))
	number := len(magic) - len("1\n")
	switch d.bytes(got); {
	case string(got) == magic:
	case string(got[:number]) == magic[:number] && got[number] > magic[number] && got[number] <= '9':
		d.fail(ErrLater)
	default:
		d.refuse("it begins with %q", got)
	}
	return d
}

func (d *decoder) fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrCut
	}
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) refuse(format string, args ...any) {
	d.fail(fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...)))
}

func (d *decoder) bytes(into []byte) {
	if d.err == nil {
		_, err := io.ReadFull(d.in, into)
		d.fail(err)
	}
}

func (d *decoder) kind() kind {
	if d.err != nil {
		return 0
	}
	b, err := d.in.ReadByte()
	d.fail(err)
	return kind(b)
}

func (d *decoder) number() int64 {
	if d.err != nil {
		return 0
	}
	n, err := binary.ReadVarint(d.in)
	d.fail(err)
	return n
}

func (d *decoder) upTo(most int64) int64 {
	n := d.number()
	if n < 0 || n > most {
		d.refuse("%d is not between 0 and %d", n, most)
	}
	if d.err != nil {
		return 0
	}
	return n
}

func (d *decoder) text(most int64) string {
	data := make([]byte, d.upTo(most))
	d.bytes(data)
	return string(data)
}

func (d *decoder) name() string {
	name := d.text(mostName)
	if !validName(name) {
		d.refuse("%q is not the name of a file", name)
	}
	return name
}

func (d *decoder) attributes() attributes {
	return attributes{mode: uint32(d.upTo(0o777)), modified: d.number()}
}
