package intercept

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/secret"
)

const (
	// These two bound what a connection can make the host side hold.
	maxStreams   = 100
	streamWindow = 1 << 20
)

// http2 is a connection that speaks HTTP/2.
type http2 struct {
	judge     Judge
	transport *http.Transport
}

// ServeHTTP2 relays requests until the client's connection ends. dial returns a
// connection on which the server has agreed to HTTP/2. It is called again when the
// server retires one, and the caller closes them all.
func ServeHTTP2(client net.Conn, dial func() (net.Conn, error), judge Judge) {
	// TLS has been dealt with, on both sides.
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	config := &http.HTTP2Config{MaxConcurrentStreams: maxStreams, StrictMaxConcurrentRequests: true, MaxReceiveBufferPerStream: streamWindow}
	c := &http2{judge, &http.Transport{
		Protocols: &protocols, HTTP2: config, DisableCompression: true, MaxResponseHeaderBytes: maxHead, MaxConnsPerHost: 1,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, err := dial()
			if err != nil {
				return nil, err
			}
			return opaque{conn}, nil
		},
	}}
	defer c.transport.CloseIdleConnections()

	// Held for reading by each request, so that none is judged after the return.
	var serving sync.RWMutex
	listener := &oneConn{conn: opaque{client}, closed: make(chan struct{})}
	server := &http.Server{
		Protocols: &protocols, HTTP2: config, MaxHeaderBytes: maxHead, DisableGeneralOptionsHandler: true,
		ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if serving.TryRLock() {
				defer serving.RUnlock()
				c.serve(w, r)
			}
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(listener.closed)
			}
		},
	}
	_ = server.Serve(listener) // It always ends with the listener's error.
	serving.Lock()
}

// opaque hides from net/http that a connection is TLS, which it would treat apart.
type opaque struct{ net.Conn }

// oneConn is a listener that gives one connection, and fails once that has ended.
type oneConn struct {
	conn   net.Conn
	given  bool
	closed chan struct{}
}

func (l *oneConn) Accept() (net.Conn, error) {
	if !l.given {
		l.given = true
		return l.conn, nil
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }

func (c *http2) serve(w http.ResponseWriter, in *http.Request) {
	out, masker, refusal := c.prepare(in)
	if refusal != nil {
		refuse(w, refusal)
		return
	}
	response, err := c.transport.RoundTrip(out)
	if in.Context().Err() != nil && err != nil {
		return
	}
	if err != nil {
		refuse(w, c.judge.Failed(err))
		return
	}
	defer response.Body.Close()
	if reported(c.judge, c.respond(w, response, masker)) != nil {
		panic(http.ErrAbortHandler) // resets the stream, so that it cannot pass for a whole one
	}
}

// prepare has a request judged, and returns what to send.
func (c *http2) prepare(in *http.Request) (*http.Request, *secret.Masker, *Refusal) {
	// Opaque has the path sent just as it was written and judged.
	path, query, hasQuery := strings.Cut(in.RequestURI, "?")
	target := &url.URL{Scheme: "http", Host: "server", Opaque: path, RawQuery: query, ForceQuery: hasQuery}
	if strings.HasPrefix(path, "//") {
		target.Opaque, target.Path, target.RawPath = "", in.URL.Path, path
	}
	err := CheckLine(in.Method, in.RequestURI)
	if err == nil && target.RequestURI() != in.RequestURI {
		err = errors.New("its path cannot be passed on as it is written")
	}
	for name := range in.Trailer {
		err = errors.Join(err, checkTrailer(name))
	}
	if err != nil {
		return nil, nil, c.judge.Malformed(err)
	}

	request := &Request{Method: in.Method, Target: in.RequestURI, Hosts: append([]string{in.Host}, in.Header["Host"]...)}
	delete(in.Header, "Host")
	for name, values := range in.Header {
		for _, value := range values {
			request.Fields = append(request.Fields, Field{name, value})
		}
	}
	masker, refusal := c.judge.Request(request)
	if refusal != nil {
		return nil, nil, refusal
	}
	out := &http.Request{
		Method: in.Method, URL: target, Host: in.Host, Header: http.Header{"User-Agent": nil},
		ContentLength: in.ContentLength, Trailer: in.Trailer,
	}
	if in.ContentLength != 0 {
		out.Body = in.Body
	}
	for _, field := range request.Fields {
		out.Header[field.Name] = append(out.Header[field.Name], field.Value)
	}
	if masker != nil && isGRPC(in.Header.Get("Content-Type")) {
		out.Header.Set("Grpc-Accept-Encoding", "identity")
	}
	return out.WithContext(in.Context()), masker, nil
}

func (c *http2) respond(w http.ResponseWriter, response *http.Response, masker *secret.Masker) (err error) {
	status, header := response.StatusCode, w.Header()
	empty := response.ContentLength == 0 || response.Request.Method == http.MethodHead ||
		status == http.StatusNoContent || status == http.StatusNotModified
	var codings []string
	if masker != nil && !empty {
		if codings, err = contentCodings(response.Header["Content-Encoding"], status); err != nil {
			refuse(w, c.judge.Failed(err))
			return nil
		}
	}
	if len(codings) > 0 {
		delete(response.Header, "Content-Encoding")
		delete(response.Header, "Content-Length")
	}
	header["Date"], header["Content-Type"] = nil, nil // or net/http would make them up
	copyMasked(header, "", response.Header, masker)
	w.WriteHeader(status)

	flush := http.NewResponseController(w).Flush
	send := func(data []byte) error {
		if len(data) == 0 {
			return nil
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
		return flush()
	}
	// A stream's headers go at once. Those of an empty response go with its end,
	// which is how gRPC tells that they hold the status.
	if !empty && response.ContentLength < 0 {
		if err := flush(); err != nil {
			return err
		}
	}
	if masker != nil && len(codings) == 0 && isGRPC(response.Header.Get("Content-Type")) {
		err = maskMessages(send, response.Body, masker)
	} else {
		err = maskBody(send, response.Body, codings, masker)
	}
	copyMasked(header, http.TrailerPrefix, response.Trailer, masker)
	return err
}

func copyMasked(to http.Header, prefix string, from http.Header, masker *secret.Masker) {
	for name, values := range from {
		key := prefix + http.CanonicalHeaderKey(masker.Redact(strings.ToLower(name)))
		for _, value := range values {
			to[key] = append(to[key], masker.Redact(value))
		}
	}
}

func refuse(w http.ResponseWriter, r *Refusal) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(r.Status)
	_, _ = io.WriteString(w, r.Body)
}
