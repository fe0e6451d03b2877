package intercept

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Lengths of a body that no number gives.
const (
	chunked    = -1
	untilClose = -2
)

// syntaxError is a message that is not HTTP/1, or that can be read in two ways.
type syntaxError struct{ error }

func malformed(why string) error { return syntaxError{errors.New(why)} }

// line is a header that remembers how it was written.
type line struct {
	Field
	// before and after are the blanks around the value.
	before, after string
}

// head is the start line and the headers of an HTTP/1 message.
type head struct {
	start string
	lines []line
}

// reader reads HTTP/1. A strict one takes only CRLF for the end of a line.
type reader struct {
	*bufio.Reader
	strict bool
}

func (r reader) line(limit int) (string, error) {
	var whole []byte
	for {
		part, err := r.ReadSlice('\n')
		if whole = append(whole, part...); len(whole) > limit {
			return "", malformed("its head is too large")
		}
		if err == nil {
			break
		}
		if errors.Is(err, io.EOF) {
			return "", io.ErrUnexpectedEOF
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return "", err
		}
	}
	text, crlf := strings.CutSuffix(string(whole[:len(whole)-1]), "\r")
	if r.strict && !crlf || strings.ContainsAny(text, "\r\x00") {
		return "", malformed("a line holds a NUL, or does not end in CRLF")
	}
	return text, nil
}

func (r reader) head() (h head, err error) {
	if h.start, err = r.line(maxHead); err == nil && h.start == "" {
		// Some clients end a body with a line break that is not part of it.
		h.start, err = r.line(maxHead)
	}
	if err == nil {
		h.lines, err = r.fields()
	}
	return h, err
}

func (r reader) fields() (lines []line, err error) {
	for left := maxHead; ; {
		text, err := r.line(left)
		if err != nil || text == "" {
			return lines, err
		}
		name, padded, ok := strings.Cut(text, ":")
		if !ok || !isToken(name) {
			return nil, malformed("a header is folded, or has no valid name")
		}
		rest := strings.TrimLeft(padded, " \t")
		value := strings.TrimRight(rest, " \t")
		lines = append(lines, line{Field{name, value}, padded[:len(padded)-len(rest)], rest[len(value):]})
		left -= len(text) + len("\r\n")
	}
}

func (h *head) values(name string) (values []string) {
	for _, l := range h.lines {
		if strings.EqualFold(l.Name, name) {
			values = append(values, l.Value)
		}
	}
	return values
}

func (h *head) remove(names ...string) {
	h.lines = slices.DeleteFunc(h.lines, func(l line) bool { return isAny(l.Name, names...) })
}

func (h *head) add(name, value string) {
	h.lines = append(h.lines, line{Field: Field{name, value}, before: " "})
}

func (h *head) String() string {
	var out strings.Builder
	out.WriteString(h.start + "\r\n")
	for _, l := range h.lines {
		out.WriteString(l.Name + ":" + l.before + l.Value + l.after + "\r\n")
	}
	return out.String() + "\r\n"
}

// bodyLength refuses any framing that two programs might read differently.
func (h *head) bodyLength(otherwise int64) (int64, error) {
	lengths, encodings := h.values("Content-Length"), h.values("Transfer-Encoding")
	switch {
	case len(lengths)+len(encodings) > 1:
		return 0, malformed("it gives its length more than once")
	case len(encodings) == 1 && strings.ToLower(encodings[0]) == "chunked" && len(encodings[0]) == len("chunked"):
		return chunked, nil
	case len(encodings) == 1:
		return 0, malformed("its Transfer-Encoding is not chunked")
	case len(lengths) == 1:
		n, err := strconv.ParseUint(lengths[0], 10, 63)
		if err != nil {
			return 0, malformed("its Content-Length is not a number")
		}
		return int64(n), nil
	}
	return otherwise, nil
}

// chunkLine reads the line that starts a chunk.
func (r reader) chunkLine() (text string, size int64, err error) {
	if text, err = r.line(4096); err != nil {
		return "", 0, err
	}
	digits, _, _ := strings.Cut(text, ";")
	n, err := strconv.ParseUint(strings.TrimRight(digits, " \t"), 16, 63)
	// An open quotation would run on into the data, for some servers.
	if err != nil || strings.Count(text, `"`)%2 != 0 || strings.Contains(text, `\`) {
		return "", 0, malformed("a chunk has no valid size")
	}
	return text, int64(n), nil
}

func (r reader) chunkEnd() error {
	rest, err := r.line(len("\r\n"))
	if err == nil && rest != "" {
		return malformed("a chunk is longer than it says")
	}
	return err
}
