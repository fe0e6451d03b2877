package intercept

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// respond passes on the answer to one request, and reports whether the connection
// can carry another.
func (c *http1) respond(ex *exchange) (more bool, err error) {
	response, status, err := c.finalHead(ex)
	if _, bad := errors.AsType[syntaxError](err); bad {
		return false, c.refuse(ex, c.judge.Failed(fmt.Errorf("its response is malformed: %w", err)))
	} else if err != nil {
		return false, err
	}
	if status == http.StatusSwitchingProtocols {
		return false, c.switchToSocket(ex, response)
	}
	ex.becomesSocket <- false
	if ex.method == http.MethodHead || status == http.StatusNoContent || status == http.StatusNotModified {
		return true, c.sendHead(ex, response)
	}

	length, err := response.bodyLength(untilClose)
	if err != nil {
		return false, c.refuse(ex, c.judge.Failed(fmt.Errorf("its response is malformed: %w", err)))
	}
	var codings []string
	if ex.masker != nil && length != 0 {
		if codings, err = contentCodings(response.values("Content-Encoding"), status); err != nil {
			return false, c.refuse(ex, c.judge.Failed(err))
		}
	}
	inChunks, more := length == chunked, length != untilClose
	if len(codings) > 0 {
		response.remove("Content-Encoding", "Content-Length", "Transfer-Encoding")
		if inChunks = !ex.old && strings.HasPrefix(response.start, "HTTP/1.1"); inChunks {
			response.add("Transfer-Encoding", "chunked")
		}
		if more = more && inChunks; !more {
			response.remove("Connection", "Keep-Alive")
			response.add("Connection", "close")
		}
	}
	if err := c.sendHead(ex, response); err != nil {
		return false, err
	}
	return more, c.sendBody(ex, &body{from: c.fromServer, length: length, left: max(length, 0)}, codings, inChunks)
}

// finalHead passes on interim responses, and returns the head that follows them.
func (c *http1) finalHead(ex *exchange) (head, int, error) {
	for {
		response, err := c.fromServer.head()
		if err != nil {
			return head{}, 0, err
		}
		version, rest, _ := strings.Cut(response.start, " ")
		code, _, _ := strings.Cut(rest, " ")
		status, err := strconv.Atoi(code)
		if err != nil || status < 100 || !strings.HasPrefix(version, "HTTP/1.") {
			return head{}, 0, malformed("its first line is not that of HTTP/1.1")
		}
		if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
			return response, status, nil
		}
		if err := c.sendHead(ex, response); err != nil {
			return head{}, 0, err
		}
	}
}

func (c *http1) sendHead(ex *exchange, h head) error {
	_, err := c.toClient.WriteString(ex.masker.Redact(h.String()))
	return err
}

func (c *http1) switchToSocket(ex *exchange, response head) error {
	upgrades := response.values("Upgrade")
	switch {
	case !ex.wantsSocket || len(upgrades) != 1 || !isAny(upgrades[0], "websocket"):
		return c.refuse(ex, c.judge.Failed(errors.New("it switches to a protocol that was not asked for")))
	case ex.masker != nil && len(response.values("Sec-WebSocket-Extensions")) > 0:
		return c.refuse(ex, c.judge.Failed(UnmaskableError{"a WebSocket extension"}))
	}
	ex.becomesSocket <- true
	if err := c.sendHead(ex, response); err != nil {
		return err
	}
	return reported(c.judge, maskFrames(c.toClient, c.fromServer.Reader, ex.masker))
}

func (c *http1) sendBody(ex *exchange, from *body, codings []string, inChunks bool) error {
	send := func(data []byte) (err error) {
		if inChunks && len(data) > 0 {
			_, _ = fmt.Fprintf(c.toClient, "%x\r\n", len(data)) // The writer keeps its error.
			_, _ = c.toClient.Write(data)
			data = []byte("\r\n")
		}
		_, err = c.toClient.Write(data)
		return err
	}
	if err := maskBody(send, from, codings, ex.masker); err != nil || !inChunks {
		return reported(c.judge, err)
	}
	return c.sendHead(ex, head{"0", from.trailers})
}

// body reads a response's content out of its framing.
type body struct {
	from   reader
	length int64
	// left counts the bytes still to come of the body, or of the current chunk.
	left           int64
	inChunk, ended bool
	trailers       []line
}

func (b *body) Read(p []byte) (int, error) {
	if b.length == untilClose {
		return b.from.Read(p)
	}
	if b.length == chunked && b.left == 0 && !b.ended {
		if err := b.nextChunk(); err != nil {
			return 0, err
		}
	}
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.from.Read(p[:min(int64(len(p)), b.left)])
	if b.left -= int64(n); errors.Is(err, io.EOF) {
		if err = nil; b.left > 0 {
			err = io.ErrUnexpectedEOF
		}
	}
	return n, err
}

func (b *body) nextChunk() (err error) {
	if b.inChunk {
		if err := b.from.chunkEnd(); err != nil {
			return err
		}
	}
	b.inChunk = true
	if _, b.left, err = b.from.chunkLine(); err == nil && b.left == 0 {
		b.trailers, err = b.from.fields()
		b.ended = err == nil
	}
	return err
}
