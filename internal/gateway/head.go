package gateway

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
)

var errMalformed = errors.New("malformed HTTP")

// head is the start line and header lines of an HTTP/1 message.
type head struct {
	start   string
	headers []string
}

// readLine reads a line of at most limit bytes, and leaves what follows it unread.
func (e *end) readLine(limit int) (string, error) {
	var line []byte
	for {
		if len(e.unread) == 0 {
			buf := make([]byte, 4096)
			n, err := e.Read(buf)
			if n == 0 && err != nil {
				return "", err
			}
			e.unread = buf[:n]
		}
		part, rest, found := bytes.Cut(e.unread, []byte("\n"))
		line, e.unread = append(line, part...), rest
		if len(line) > limit {
			return "", errMalformed
		}
		if found {
			line = bytes.TrimSuffix(line, []byte("\r"))
			if bytes.ContainsAny(line, "\r\x00") {
				return "", errMalformed
			}
			return string(line), nil
		}
	}
}

func readHead(from *end) (head, error) {
	start, err := from.readLine(maxHead)
	if err != nil {
		return head{}, err
	}
	headers, err := readHeaders(from)
	return head{start, headers}, err
}

func readHeaders(from *end) ([]string, error) {
	var headers []string
	for left := maxHead; ; {
		line, err := from.readLine(left)
		if err != nil || line == "" {
			return headers, err
		}
		if name, _, ok := strings.Cut(line, ":"); !ok || name == "" || strings.ContainsAny(name, " \t") {
			return nil, errMalformed
		}
		headers = append(headers, line)
		left -= len(line) + 2
	}
}

func (h *head) values(name string) (values []string) {
	for _, line := range h.headers {
		if key, value, _ := strings.Cut(line, ":"); strings.EqualFold(key, name) {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

func (h *head) remove(names ...string) {
	h.headers = slices.DeleteFunc(h.headers, func(line string) bool {
		key, _, _ := strings.Cut(line, ":")
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(key, name) })
	})
}

// status returns a response's code, or 0 if the head is not that of a response.
func (h *head) status() int {
	words := strings.Fields(h.start)
	if len(words) < 2 || !strings.HasPrefix(words[0], "HTTP/") {
		return 0
	}
	code, _ := strconv.Atoi(words[1])
	return code
}

func (h *head) write(to io.Writer) error {
	_, err := io.WriteString(to, strings.Join(slices.Concat([]string{h.start}, h.headers, []string{"", ""}), "\r\n"))
	return err
}
