package intercept

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/paddock/paddock/internal/secret"
)

// contentCodings lists what has to be undone to see a body, the outermost first.
func contentCodings(values []string, status int) (codings []string, err error) {
	for coding := range strings.SplitSeq(strings.ToLower(strings.Join(values, ",")), ",") {
		switch coding = strings.TrimSpace(coding); coding {
		case "", "identity":
		case "gzip", "x-gzip", "deflate", "br", "zstd":
			codings = append(codings, coding)
		default:
			return nil, UnmaskableError{"the unknown Content-Encoding " + strings.Join(values, ",")}
		}
	}
	switch {
	case len(codings) > 2:
		return nil, UnmaskableError{"more than two layers of compression"}
	case len(codings) > 0 && status == http.StatusPartialContent:
		return nil, UnmaskableError{"a part of a compressed body"}
	}
	slices.Reverse(codings)
	return codings, nil
}

func decoder(coding string, from *bufio.Reader) (io.ReadCloser, error) {
	switch coding {
	case "br":
		return io.NopCloser(brotli.NewReader(from)), nil
	case "zstd":
		const maxWindow = 8 << 20 // RFC 9659
		d, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	case "deflate":
		// Servers send it both with and without the zlib wrapping.
		if start, err := from.Peek(2); err == nil && start[0]&0x0f == 8 && (int(start[0])<<8|int(start[1]))%31 == 0 {
			return zlib.NewReader(from)
		}
		return flate.NewReader(from), nil
	}
	return gzip.NewReader(from)
}

// watched remembers whether a failure was the stream's, and so not a decoder's.
type watched struct {
	io.Reader
	failure error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failure = err
	}
	return n, err
}

// maskBody decodes and masks a body to its end, and sends each piece as it comes.
func maskBody(send func([]byte) error, body io.Reader, codings []string, masker *secret.Masker) error {
	raw := &watched{Reader: body}
	readFailure := func(err error) error {
		if raw.failure != nil {
			return raw.failure
		}
		return UnmaskableError{"a compressed body that does not decode (" + err.Error() + ")"}
	}
	var content io.Reader = raw
	for _, coding := range codings {
		buffered := bufio.NewReader(content)
		if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		decoded, err := decoder(coding, buffered)
		if err != nil {
			return readFailure(err)
		}
		defer decoded.Close()
		content = decoded
	}

	buf := takeBuffer()
	defer buffers.Put(buf)
	for {
		n, err := content.Read(buf[:])
		if errors.Is(err, io.EOF) {
			// A decoder may stop short of the framing's end.
			if _, _ = io.Copy(io.Discard, raw); raw.failure != nil {
				return raw.failure
			}
			return send(masker.End(buf[:n]))
		}
		if err := send(masker.Next(buf[:n])); err != nil {
			return err
		}
		if err != nil {
			return readFailure(err)
		}
	}
}

// reported tells the judge why a response that is under way has to be cut short,
// unless one of the two sides has simply gone.
func reported(judge Judge, err error) error {
	if _, ok := errors.AsType[UnmaskableError](err); ok {
		judge.Failed(err)
	}
	return err
}

var buffers sync.Pool

func takeBuffer() *[bufferSize]byte {
	if buf, ok := buffers.Get().(*[bufferSize]byte); ok {
		return buf
	}
	return new([bufferSize]byte)
}
