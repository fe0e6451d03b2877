package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

var errInput = errors.New("cannot read its messages")

// lineReader passes on only the lines that are JSON, because the SDK stops reading at any other.
type lineReader struct {
	io.Closer
	in   *bufio.Reader
	out  *lineWriter
	rest []byte
	err  error
}

func (r *lineReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if errors.Is(r.err, io.EOF) {
			return 0, io.EOF
		} else if r.err != nil {
			return 0, fmt.Errorf("%w: %w", errInput, r.err)
		}
		switch line, fits := r.next(); {
		case !fits:
			r.out.refuse(jsonrpc.CodeInvalidRequest, fmt.Sprintf("the message takes more than %d MiB\ndo it in parts", maxMessage>>20))
		case json.Valid(line):
			r.rest = line
			r.rest = append(r.rest, '\n')
		case len(line) > 0:
			r.out.refuse(jsonrpc.CodeParseError, "the line is not JSON\nsend one message on each line")
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// next reads a whole line, but keeps no more of it than a message may take.
func (r *lineReader) next() (line []byte, fits bool) {
	for fits = true; ; {
		part, err := r.in.ReadSlice('\n')
		part = bytes.TrimSuffix(part, []byte("\n"))
		if fits = fits && len(line)+len(part) <= maxMessage; fits {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			r.err = err
			return bytes.TrimSpace(line), fits
		}
	}
}

// lineWriter keeps refusals apart from the SDK's messages, each of which is one write.
type lineWriter struct {
	io.WriteCloser
	mu sync.Mutex
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.WriteCloser.Write(p)
}

// refuse answers a message that has no usable id. A client that has gone shows in the next read.
func (w *lineWriter) refuse(code int64, message string) {
	_ = json.NewEncoder(w).Encode(map[string]any{"jsonrpc": "2.0", "id": nil, "error": &jsonrpc.Error{Code: code, Message: message}})
}
