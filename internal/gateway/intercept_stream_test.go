package gateway

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

type compressor interface {
	io.WriteCloser
	Flush() error
}

type uncompressed struct{ io.Writer }

func (uncompressed) Flush() error { return nil }
func (uncompressed) Close() error { return nil }

func TestEventStreamsAreMaskedAsTheyCome(t *testing.T) {
	inBothVersions(t, func(t *testing.T, r *keyRig, major int) {
		compressors := map[string]func(io.Writer) compressor{
			"identity": func(w io.Writer) compressor { return uncompressed{w} },
			"gzip":     func(w io.Writer) compressor { return gzip.NewWriter(w) },
			"deflate":  func(w io.Writer) compressor { return zlib.NewWriter(w) },
			"Deflate":  func(w io.Writer) compressor { return must(flate.NewWriter(w, 1)) },
			"br":       func(w io.Writer) compressor { return brotli.NewWriter(w) },
			"zstd":     func(w io.Writer) compressor { return must(zstd.NewWriter(w)) },
		}
		next := make(chan struct{})
		client := r.web(major, func(w http.ResponseWriter, request *http.Request) {
			coding := request.URL.RawQuery
			w.Header().Set("Content-Encoding", coding)
			w.Header().Set("Trailer", "Last")
			out := compressors[coding](w)
			for _, part := range []string{"data: 1\n\n", "data: " + realKey[:9], realKey[9:] + "\n\nsk-0"} {
				send(out, part)
				_ = out.Flush()
				w.(http.Flusher).Flush()
				<-next
			}
			_ = out.Close()
			w.Header().Set("Last", realKey)
		})
		for coding := range compressors {
			t.Log(coding)
			response := must(client.Get("https://a.test/?" + coding))
			for _, part := range []string{"data: 1\n\n", "data: ", maskedKey + "\n\n"} {
				expect(t, response.Body, part)
				next <- struct{}{}
			}
			if end, err := io.ReadAll(response.Body); string(end) != "sk-0" || err != nil || response.Trailer.Get("Last") != maskedKey || response.ProtoMajor != major {
				t.Errorf("%s ended with %q (%v) and %v in %s", coding, end, err, response.Trailer, response.Proto)
			}
		}
		r.wantLog("resolve a.test", "dial 11.0.0.1:443")
	})
}

func TestAnUnknownEncodingIsRefused(t *testing.T) {
	inBothVersions(t, func(t *testing.T, r *keyRig, major int) {
		response := must(r.web(major, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "rot13-"+realKey)
			send(w, "unreadable")
		}).Get("https://a.test"))
		if got := rest(response.Body); response.StatusCode != http.StatusBadGateway || strings.Contains(got, "unreadable") {
			t.Errorf("got %s: %s", response.Status, got)
		}
		r.wantOne(r.Failures(), "Content-Encoding rot13-"+maskedKey)
	})
}

func TestLargeBodiesFlowBothWaysAtOnce(t *testing.T) {
	inBothVersions(t, func(t *testing.T, r *keyRig, major int) {
		// More than all the buffers on the way, so it cannot be gathered first.
		data := make([]byte, 48<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		response := must(r.web(major, func(w http.ResponseWriter, request *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			_, _ = io.Copy(w, request.Body)
		}).Post("https://a.test", "", strings.NewReader(string(data))))
		if got := rest(response.Body); got != string(data) {
			t.Errorf("%d bytes came back, or other ones", len(got))
		}
	})
}

func TestGRPCCallsDoNotStall(t *testing.T) {
	r := newKeyRig(t)
	client := r.web(2, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		w.(http.Flusher).Flush()
		for turn := make([]byte, 1); ; {
			if _, err := io.ReadFull(request.Body, turn); err != nil {
				break
			}
			send(w, "\x00\x00\x00\x00\x16"+request.Header.Get("Key")+"sk")
			w.(http.Flusher).Flush()
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", request.Trailer.Get("Sum")+request.Header.Get("Te"))
	})
	body, calls := io.Pipe()
	request := must(http.NewRequest(http.MethodPost, "https://a.test", body))
	request.Header, request.Trailer = http.Header{"Key": {r.placeholder}, "Te": {"trailers"}}, http.Header{"Sum": {"0 "}}
	response := must(client.Do(request))
	for range 3 {
		send(calls, "?")
		expect(t, response.Body, "\x00\x00\x00\x00\x16"+maskedKey+"sk")
	}
	_ = calls.Close()
	if more, status := rest(response.Body), response.Trailer.Get("Grpc-Status"); more != "" || !strings.HasPrefix(status, "0") || !strings.HasSuffix(status, "trailers") {
		t.Errorf("it ended with %q and %v", more, response.Trailer)
	}
}

func TestServersMayRetireConnections(t *testing.T) {
	inBothVersions(t, func(t *testing.T, r *keyRig, major int) {
		client := r.web(major, func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Connection", "close")
			_, _ = fmt.Fprint(w, request.RequestURI, request.Header.Get("Key") == realKey)
		})
		for _, target := range []string{"/a%2fb?", "//a/./%7e?x=%zz", "/"} {
			request := must(http.NewRequest(http.MethodGet, "https://a.test"+target, nil))
			request.Header.Set("Key", r.placeholder)
			if got := rest(must(client.Do(request)).Body); got != target+"true" {
				t.Errorf("%s gave %q", target, got)
			}
		}
	})
}

func TestAClientThatLeavesEndsItsStream(t *testing.T) {
	inBothVersions(t, func(t *testing.T, r *keyRig, major int) {
		ended := make(chan struct{})
		response := must(r.web(major, func(w http.ResponseWriter, request *http.Request) {
			w.(http.Flusher).Flush()
			<-request.Context().Done()
			close(ended)
		}).Get("https://a.test"))
		_ = response.Body.Close()
		if <-ended; len(r.Failures()) > 0 {
			t.Errorf("it counts as a failure: %v", r.Failures())
		}
	})
}
