package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"
)

const (
	bom = "\xef\xbb\xbf"
	// bufferSize is the most of one line that is held in memory.
	bufferSize = 256 << 10
	// sniffSize is how far into a file a NUL makes it binary.
	sniffSize = 64 << 10
)

// line is one line, without its ending.
type line struct {
	// head is all of it, or the start of one that overflows the buffer. It lasts until the next line is read.
	head []byte
	// start and size place it in the file, and rest counts the characters after head.
	start, size, rest int64
}

// lineReader reads lines of any length in constant memory.
type lineReader struct {
	*bufio.Reader
	position int64
	long     []byte
}

func newLineReader() *lineReader { return &lineReader{Reader: bufio.NewReaderSize(nil, bufferSize)} }

// begin turns to a file, after its byte-order mark, and returns how it starts.
func (r *lineReader) begin(file io.Reader) ([]byte, error) {
	r.Reset(file)
	r.position = 0
	start, err := r.Peek(sniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.HasPrefix(start, []byte(bom)) {
		n, _ := r.Discard(len(bom)) // they are in the buffer
		r.position, start = int64(n), start[n:]
	}
	return start, nil
}

// next returns io.EOF after the last line.
func (r *lineReader) next() (line, error) {
	piece, err := r.ReadSlice('\n')
	l := line{head: piece, start: r.position, size: int64(len(piece))}
	var before byte
	for errors.Is(err, bufio.ErrBufferFull) {
		if l.size == int64(len(l.head)) {
			r.long = append(r.long[:0], piece...)
			l.head = r.long
		}
		before = piece[len(piece)-1]
		piece, err = r.ReadSlice('\n')
		l.size, l.rest = l.size+int64(len(piece)), l.rest+characters(piece)
	}
	if err != nil && (l.size == 0 || !errors.Is(err, io.EOF)) {
		return line{}, err
	}
	r.position += l.size
	if err == nil {
		ending := int64(1)
		if len(piece) > 1 {
			before = piece[len(piece)-2]
		}
		if before == '\r' {
			ending++
		}
		l.size, l.rest = l.size-ending, max(l.rest-ending, 0)
		l.head = l.head[:min(l.size, int64(len(l.head)))]
	}
	return l, nil
}

// characters counts the bytes that start a character, so that text can be counted in pieces.
func characters(text []byte) (n int64) {
	for _, b := range text {
		if utf8.RuneStart(b) {
			n++
		}
	}
	return n
}

// clip returns the first characters of text as valid UTF-8, and how many it left out.
func clip(text []byte, most int) (string, int64) {
	end := len(text)
	if end > most {
		for end = 0; most > 0 && end < len(text); most-- {
			_, size := utf8.DecodeRune(text[end:])
			end += size
		}
	}
	if utf8.Valid(text[:end]) {
		return string(text[:end]), characters(text[end:])
	}
	return string(bytes.Runes(text[:end])), characters(text[end:])
}

// shown is the line as a model sees it, and the number of characters cut from it.
func (l line) shown(most int) (string, int64) {
	text, cut := clip(l.head, most)
	if cut += l.rest; cut > 0 {
		text += "… [" + count(cut, "more character") + "]"
	}
	return text, cut
}
