package api

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// leastRate is the bytes a second that a body must keep up.
	leastRate = 4 << 10
	// mostInWrite is what a client must take of an answer within the patience.
	mostInWrite = 64 << 10
	// lastWords is how long a Raw may still write once its context has ended.
	lastWords = 250 * time.Millisecond
)

// exchange is one request's response. Its deadlines run only while the server waits for the client,
// so they stop a slow one but neither a quiet stream nor a long upload.
type exchange struct {
	http.ResponseWriter
	control  *http.ResponseController
	body     *pacedBody
	patience time.Duration

	id        string
	began     time.Time
	caller    Caller
	status    int
	streaming bool
	onStream  func()

	mu sync.Mutex
	// last, once set, is the deadline of every write.
	last     time.Time
	finished bool
}

func newExchange(out http.ResponseWriter, in *http.Request, patience time.Duration) *exchange {
	control := http.NewResponseController(out)
	return &exchange{
		ResponseWriter: out, control: control, patience: patience, id: wire.NewID("req"), began: time.Now(),
		body: &pacedBody{ReadCloser: in.Body, control: control, patience: patience, credit: patience, ended: in.ContentLength == 0},
	}
}

// Unwrap is for http.ResponseController.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) WriteHeader(status int) {
	if x.status != 0 {
		return
	}
	x.status = status
	if !x.body.ended {
		// net/http reads some of the rest before it answers.
		_ = x.control.SetReadDeadline(time.Now().Add(x.body.credit))
	}
	if x.onStream != nil && strings.HasPrefix(x.Header().Get("Content-Type"), "text/event-stream") {
		x.streaming = true
		x.onStream()
	}
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(data []byte) (written int, err error) {
	x.WriteHeader(http.StatusOK)
	defer x.setDeadline(time.Time{})
	for written < len(data) && err == nil {
		x.setDeadline(time.Now().Add(x.patience))
		var n int
		n, err = x.ResponseWriter.Write(data[written:min(len(data), written+mostInWrite)])
		written += n
	}
	return written, err
}

// FlushError is for http.ResponseController.
func (x *exchange) FlushError() error {
	x.WriteHeader(http.StatusOK)
	x.setDeadline(time.Now().Add(x.patience))
	defer x.setDeadline(time.Time{})
	return x.control.Flush()
}

func (x *exchange) Flush() { _ = x.FlushError() }

func (x *exchange) setDeadline(at time.Time) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.last.IsZero() {
		at = x.last
	}
	if !x.finished {
		_ = x.control.SetWriteDeadline(at) // if the connection has gone, the write says so
	}
}

// cutOff also ends a write that is waiting. It may be called at any time.
func (x *exchange) cutOff() {
	x.mu.Lock()
	x.last = time.Now().Add(lastWords)
	x.mu.Unlock()
	x.setDeadline(time.Time{})
}

// close leaves a deadline for what net/http still has to send.
func (x *exchange) close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.finished = true
	_ = x.control.SetWriteDeadline(time.Now().Add(x.patience + max(0, x.body.credit)))
}

// pacedBody spends credit while it waits, and earns it with bytes. So a trickle ends as silence does.
type pacedBody struct {
	io.ReadCloser
	control          *http.ResponseController
	patience, credit time.Duration
	ended            bool
}

func (b *pacedBody) Read(into []byte) (int, error) {
	if b.ended {
		return 0, io.EOF // net/http now watches the connection, and a deadline would look like the client's going
	}
	began := time.Now()
	_ = b.control.SetReadDeadline(began.Add(b.credit))
	n, err := b.ReadCloser.Read(into)
	b.credit = min(b.patience, b.credit-time.Since(began)+time.Duration(n)*time.Second/leastRate)
	if b.ended = err == io.EOF; b.ended || err == nil {
		_ = b.control.SetReadDeadline(time.Time{})
	}
	return n, err
}
