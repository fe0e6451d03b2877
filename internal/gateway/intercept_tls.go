package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"

	"github.com/paddock/paddock/internal/intercept"
)

const alpnHTTP2 = "h2"

// secured is TLS over an end. Only CloseWrite announces a clean end.
type secured struct {
	*tls.Conn
	under *end
}

func (c secured) CloseWrite() error { return errors.Join(c.Conn.CloseWrite(), c.under.closeWrite()) }

func (c secured) Close() error {
	c.under.close()
	return nil
}

// serveTLS ends the client's TLS. It first shakes hands with the server, so that
// the client is given the protocol that the server chose.
func (s *session) serveTLS(plain *end) {
	var server secured
	var unverified *refusal
	client := secured{tls.Server(stream{s.client.conn, s.client}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			leaf, err := s.g.opts.Authority.Leaf(s.host)
			if err != nil {
				return nil, err
			}
			config := &tls.Config{Certificates: []tls.Certificate{*leaf}, SessionTicketsDisabled: true}
			if server, unverified = s.secure(plain, hello.SupportedProtos); unverified != nil {
				s.record(unverified)
				if slices.Contains(hello.SupportedProtos, alpnHTTP2) {
					config.NextProtos = []string{alpnHTTP2}
				}
			} else if chosen := server.ConnectionState().NegotiatedProtocol; chosen != "" {
				config.NextProtos = []string{chosen}
			}
			return config, nil
		},
	}), s.client}
	if err := client.Handshake(); err != nil {
		s.record(handshakeFailure(err))
		_ = s.client.closeWrite() // A reset could overtake the alert.
		return
	}
	s.client = newEnd(client)

	switch {
	case client.ConnectionState().NegotiatedProtocol == alpnHTTP2:
		s.serveHTTP2(client, server, unverified)
	case unverified != nil:
		s.tell(s.sniff(io.Discard), unverified)
	default:
		s.serveSecured(newEnd(server))
	}
}

// serveSecured serves whatever is spoken inside TLS, other than HTTP/2.
func (s *session) serveSecured(server *end) {
	spoken, r := s.listen(server)
	switch {
	case r != nil:
		s.record(r)
		s.tell(spoken, r)
	case spoken == protocolHTTP:
		s.record(nil)
		intercept.ServeHTTP1(stream{s.client.conn, s.client}, stream{server.conn, server}, &judge{s: s, secure: true}, s.sent)
	case !s.refuseOther(server):
		s.pass(server)
	}
}

func (s *session) serveHTTP2(client, first secured, unverified *refusal) {
	s.record(nil)
	// HTTP/2 marks the end of each stream itself, so no reset has to.
	client.under.finished.Store(true)
	var mu sync.Mutex
	var used, ended bool
	intercept.ServeHTTP2(client, func() (net.Conn, error) {
		mu.Lock()
		defer mu.Unlock()
		server, r := first, unverified
		if ended {
			return nil, net.ErrClosed
		}
		if used {
			server, r = s.redial()
		}
		if used = true; r != nil {
			return nil, r
		}
		server.under.finished.Store(true)
		return server, nil
	}, &judge{s: s, secure: true, unverified: unverified})
	s.sent()
	mu.Lock()
	defer mu.Unlock()
	ended = true
}

// redial replaces an HTTP/2 connection that the server has retired.
func (s *session) redial() (secured, *refusal) {
	// A copy, because requests are reading the session's decision.
	again := &session{g: s.g, snapshot: s.snapshot, watch: s.watch, host: s.host, port: s.port}
	plain, r := again.dial()
	s.cleanups = append(s.cleanups, again.cleanups...)
	if r != nil {
		return secured{}, r
	}
	server, r := s.secure(plain, []string{alpnHTTP2})
	if r == nil && server.ConnectionState().NegotiatedProtocol != alpnHTTP2 {
		plain.close()
		r = failed("it no longer speaks HTTP/2", "try again")
	}
	return server, r
}

// secure shakes hands with the server, and verifies it.
func (s *session) secure(plain *end, protocols []string) (secured, *refusal) {
	ctx, cancel := context.WithTimeout(s.g.ctx, dialTime)
	defer cancel()
	conn := tls.Client(stream{plain.conn, plain}, &tls.Config{ServerName: s.host, RootCAs: s.g.roots(), NextProtos: protocols})
	err := conn.HandshakeContext(ctx)
	if err == nil {
		return secured{conn, plain}, nil
	}
	plain.close()
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return secured{}, failed("its certificate cannot be verified, so nothing was sent: "+show(bad.Err.Error()),
			"if a private CA signed it, add that CA to network.ca_files")
	}
	return secured{}, failed("its TLS handshake failed: "+cause(err), "check that it serves TLS 1.2 or later on that port")
}

// handshakeFailure is nil for a client that only went away.
func handshakeFailure(err error) *refusal {
	if errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return failed("the client refused the gateway's TLS, which a secret or a request rule needs: "+cause(err),
		"make the client trust the certificates in $SSL_CERT_FILE")
}

// loadRoots is called on first use, since it takes longer than a start.
func loadRoots(extra []byte) *x509.CertPool {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(extra)
	return roots
}
