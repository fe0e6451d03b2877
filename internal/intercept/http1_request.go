package intercept

import (
	"errors"
	"io"
	"strings"
)

// upload returns nil if the client ended its stream between two requests.
func (c *http1) upload() error {
	for {
		if _, err := c.fromClient.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		ex := &exchange{becomesSocket: make(chan bool, 1)}
		request, err := c.fromClient.head()
		var length int64
		if err == nil {
			length, err = c.prepare(ex, &request)
		}
		if bad, ok := errors.AsType[syntaxError](err); ok {
			ex.refusal = c.judge.Malformed(bad)
		} else if err != nil {
			return err
		}
		// The request before this one may still be in the buffer.
		if err := c.toServer.Flush(); err != nil {
			return err
		}
		select {
		case c.exchanges <- ex:
		case <-c.downloaded:
			return errAnswered
		}
		if ex.refusal != nil {
			return errAnswered
		}
		if _, err := c.toServer.WriteString(request.String()); err != nil {
			return err
		}
		if err := c.uploadBody(length); err != nil {
			return err
		}
		if ex.wantsSocket {
			if switched, err := c.uploadSocket(ex); switched || err != nil {
				return err
			}
		}
	}
}

// prepare has a request judged, and returns the length of its body.
func (c *http1) prepare(ex *exchange, h *head) (int64, error) {
	words := strings.Split(h.start, " ")
	if len(words) != 3 || words[2] != "HTTP/1.1" && words[2] != "HTTP/1.0" {
		return 0, malformed("its first line is not that of HTTP/1.1")
	}
	ex.method, ex.old = words[0], words[2] == "HTTP/1.0"
	request := &Request{Method: words[0], Target: words[1], Hosts: h.values("Host")}
	if len(request.Hosts) != 1 {
		return 0, malformed("it does not have exactly one Host header")
	}
	if scheme, rest, ok := strings.Cut(request.Target, "://"); ok && isAny(scheme, "http", "https") {
		authority, path, _ := strings.Cut(rest, "/")
		request.Hosts, request.Target = append(request.Hosts, authority), "/"+path
	}
	if err := CheckLine(request.Method, request.Target); err != nil {
		return 0, syntaxError{err}
	}
	length, err := h.bodyLength(0)
	if err != nil {
		return 0, err
	}
	if length == chunked && ex.old {
		return 0, malformed("it has chunks, which HTTP/1.0 does not know")
	}

	// After any other upgrade, such as h2c, requests would pass unjudged.
	upgrades := h.values("Upgrade")
	if ex.wantsSocket = len(upgrades) == 1 && isAny(upgrades[0], "websocket"); !ex.wantsSocket {
		h.remove("Upgrade")
	}
	var judged []int
	for i, l := range h.lines {
		if !isAny(l.Name, "Host") {
			judged, request.Fields = append(judged, i), append(request.Fields, l.Field)
		}
	}
	ex.masker, ex.refusal = c.judge.Request(request)
	for i, at := range judged {
		h.lines[at].Value = request.Fields[i].Value
	}
	if ex.masker != nil {
		h.remove("Sec-WebSocket-Extensions") // They compress frames.
	}
	return length, nil
}

// uploadBody copies a body as it was written.
func (c *http1) uploadBody(length int64) error {
	if length != chunked {
		return c.uploadBytes(length)
	}
	for {
		text, size, err := c.fromClient.chunkLine()
		if err != nil {
			return err
		}
		if size == 0 {
			return c.uploadTrailers(text)
		}
		_, _ = c.toServer.WriteString(text + "\r\n") // The writer keeps its error.
		if err := c.uploadBytes(size); err != nil {
			return err
		}
		if err := c.fromClient.chunkEnd(); err != nil {
			return err
		}
		_, _ = c.toServer.WriteString("\r\n")
	}
}

func (c *http1) uploadTrailers(lastChunk string) error {
	lines, err := c.fromClient.fields()
	if err != nil {
		return err
	}
	for _, l := range lines {
		if err := checkTrailer(l.Name); err != nil {
			return syntaxError{err}
		}
	}
	_, err = c.toServer.WriteString((&head{lastChunk, lines}).String())
	return err
}

// uploadBytes does not use io.Copy, which would read into the writer's buffer
// while flushFirst empties it.
func (c *http1) uploadBytes(size int64) error {
	for size > 0 {
		if _, err := c.fromClient.Peek(1); err != nil {
			return err
		}
		data, _ := c.fromClient.Peek(int(min(size, int64(c.fromClient.Buffered())))) // It is in the buffer.
		if _, err := c.toServer.Write(data); err != nil {
			return err
		}
		n, _ := c.fromClient.Discard(len(data))
		size -= int64(n)
	}
	return nil
}

// uploadSocket waits to see whether the server switches to WebSocket. Only then
// do the client's bytes pass unjudged.
func (c *http1) uploadSocket(ex *exchange) (switched bool, err error) {
	// Reading on flushes the request, and notices a client that gives up.
	if _, err := c.fromClient.Peek(1); errors.Is(err, io.EOF) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if err := c.toServer.Flush(); err != nil {
		return false, err
	}
	select {
	case switched = <-ex.becomesSocket:
	case <-c.downloaded:
		return false, errAnswered
	}
	if !switched {
		return false, nil
	}
	if err := c.uploadBytes(1 << 62); !errors.Is(err, io.EOF) {
		return true, err
	}
	return true, nil
}
