package intercept

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/paddock/paddock/internal/secret"
)

const bufferSize = 32 << 10

// http1 is a connection that speaks HTTP/1. One goroutine uploads, and another
// downloads, so that neither direction waits for the other.
type http1 struct {
	client, server         Conn
	fromClient, fromServer reader
	toClient, toServer     *bufio.Writer
	judge                  Judge
	// exchanges has no buffer: a request is sent once the last is answered.
	exchanges chan *exchange
	// downloaded is closed when no more responses will be passed on.
	downloaded chan struct{}
}

// exchange is one request, as its response needs to know it.
type exchange struct {
	refusal       *Refusal
	method        string
	old           bool
	masker        *secret.Masker
	wantsSocket   bool
	becomesSocket chan bool
}

// ServeHTTP1 relays requests until the connection ends. It calls sent once the
// client has no more to deliver.
func ServeHTTP1(client, server Conn, judge Judge, sent func()) {
	c := &http1{
		client: client, server: server, judge: judge,
		toClient: bufio.NewWriterSize(client, bufferSize), toServer: bufio.NewWriterSize(server, bufferSize),
		exchanges: make(chan *exchange), downloaded: make(chan struct{}),
	}
	c.fromClient = reader{bufio.NewReaderSize(flushFirst{client, c.toServer}, bufferSize), true}
	c.fromServer = reader{bufio.NewReaderSize(flushFirst{server, c.toClient}, bufferSize), false}
	uploaded := make(chan struct{})
	go func() {
		defer close(uploaded)
		c.endUpload(c.upload(), sent)
	}()

	err := c.download()
	close(c.downloaded)
	if errors.Join(err, c.toClient.Flush()) != nil || client.CloseWrite() != nil {
		_ = client.Close()
	}
	_ = client.SetReadDeadline(time.Now().Add(lastWords))
	_ = server.SetWriteDeadline(time.Now().Add(lastWords))
	<-uploaded
	_ = server.Close()
}

// flushFirst passes on what has been gathered before it waits for more. So small
// pieces share a packet, and yet nothing lingers.
type flushFirst struct {
	from io.Reader
	to   *bufio.Writer
}

func (f flushFirst) Read(p []byte) (int, error) {
	if f.to.Buffered() > 0 {
		if err := f.to.Flush(); err != nil {
			return 0, err
		}
	}
	return f.from.Read(p)
}

// errAnswered ends an upload whose client has been, or will be, told why.
var errAnswered = errors.New("no more requests are taken")

func (c *http1) endUpload(err error, sent func()) {
	if bad, ok := errors.AsType[syntaxError](err); ok {
		_ = c.judge.Malformed(bad) // The request is under way, so it can only be cut short.
	}
	switch unsent := c.toServer.Flush(); {
	case unsent != nil, errors.Is(err, errAnswered):
		// A server may answer and hang up in mid-upload. Closing with bytes unread
		// would reset the client, which could lose that answer.
		sent()
		_, _ = io.Copy(io.Discard, c.client)
	case err == nil:
		_ = c.server.CloseWrite()
		sent()
	default:
		_, _ = c.server.Close(), c.client.Close()
		sent()
	}
}

// download returns nil if the client has been sent only whole responses.
func (c *http1) download() error {
	for {
		if err := c.toClient.Flush(); err != nil {
			return err
		}
		// An idle server that hangs up, or speaks unasked, ends the connection.
		spoke := make(chan struct{})
		var silence error
		go func() {
			defer close(spoke)
			_, silence = c.fromServer.Peek(1)
		}()
		var ex *exchange
		select {
		case <-spoke:
			return nil
		case ex = <-c.exchanges:
		}
		if ex.refusal != nil {
			_ = c.server.Close()
			<-spoke
			return c.refuse(ex, ex.refusal)
		}
		if <-spoke; errors.Is(silence, io.EOF) {
			return nil // Clients know to try again when a kept connection has just closed.
		} else if silence != nil {
			return silence
		}
		if more, err := c.respond(ex); err != nil || !more {
			return err
		}
	}
}

func (c *http1) refuse(ex *exchange, r *Refusal) error {
	_, err := c.toClient.Write(r.HTTP1(ex.method != http.MethodHead))
	return err
}

// HTTP1 returns the refusal as a connection's last response.
func (r *Refusal) HTTP1(withBody bool) []byte {
	response := fmt.Appendf(nil, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\n"+
		"Cache-Control: no-store\r\nConnection: close\r\n\r\n", r.Status, http.StatusText(r.Status), len(r.Body))
	if withBody {
		response = append(response, r.Body...)
	}
	return response
}
