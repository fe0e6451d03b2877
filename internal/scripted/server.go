// Package scripted stands in for model providers in tests. It is an HTTPS proxy
// that answers every host itself, so an agent runs with its real addresses and
// nothing leaves the machine.
package scripted

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Answer is what the model says once its tool call has returned.
const Answer = "The task is finished."

// Request is one that the server has seen.
type Request struct {
	Host, Path, Body string
	// Credential is the API key or bearer token.
	Credential string
}

// Server is a model that runs one shell command, and then gives its Answer.
type Server struct {
	// Proxy is the value for HTTPS_PROXY, and Root the certificate to trust, as PEM.
	Proxy, Root string

	command string
	other   http.HandlerFunc
	key     *ecdsa.PrivateKey
	root    *x509.Certificate
	tunnels tunnels
	proxy   http.Server
	sites   http.Server

	mu   sync.Mutex
	seen []Request
}

// Start serves on loopback. Requests that are not for a model go to other.
func Start(command string, other http.HandlerFunc) (*Server, error) {
	s := &Server{command: command, other: other}
	if err := s.makeRoot(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.Proxy = "http://" + listener.Addr().String()
	s.tunnels = tunnels{listener.Addr(), make(chan net.Conn), make(chan struct{})}
	quiet := log.New(io.Discard, "", 0)
	s.proxy = http.Server{Handler: http.HandlerFunc(s.connect), ReadHeaderTimeout: time.Minute, ErrorLog: quiet}
	s.sites = http.Server{
		Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute, ErrorLog: quiet,
		TLSConfig: &tls.Config{GetCertificate: s.certificate},
	}
	go s.proxy.Serve(listener)             //nolint:errcheck // it ends with Close
	go s.sites.ServeTLS(s.tunnels, "", "") //nolint:errcheck // it ends with Close
	return s, nil
}

// Close ends every connection.
func (s *Server) Close() error { return errors.Join(s.proxy.Close(), s.sites.Close()) }

// Seen returns the requests so far.
func (s *Server) Seen() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

func (s *Server) makeRoot() (err error) {
	if s.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return err
	}
	template := certificateFor("scripted root")
	template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, s.key.Public(), s.key)
	if err != nil {
		return err
	}
	s.Root = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	s.root, err = x509.ParseCertificate(der)
	return err
}

func certificateFor(name string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
}

func (s *Server) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	template := certificateFor(hello.ServerName)
	template.DNSNames = []string{hello.ServerName}
	der, err := x509.CreateCertificate(rand.Reader, template, s.root, s.key.Public(), s.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: s.key}, err
}

func (s *Server) connect(out http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		http.Error(out, "only HTTPS is served", http.StatusMethodNotAllowed)
		return
	}
	conn, _, err := http.NewResponseController(out).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	select {
	case s.tunnels.conns <- conn:
	case <-s.tunnels.closed:
		_ = conn.Close()
	}
}

func (s *Server) serve(out http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	request := Request{Host: r.Host, Path: r.URL.Path, Body: string(data)}
	for _, header := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"} {
		request.Credential += strings.TrimPrefix(r.Header.Get(header), "Bearer ")
	}
	s.mu.Lock()
	s.seen = append(s.seen, request)
	s.mu.Unlock()
	switch path := request.Path; {
	case r.Header.Get("Upgrade") != "":
		out.WriteHeader(http.StatusUpgradeRequired) // Codex then falls back to an event stream
	case strings.HasSuffix(path, "/messages"):
		s.anthropic(out, request.Body)
	case strings.HasSuffix(path, "/responses"):
		s.openAI(out, request.Body)
	case strings.HasSuffix(path, ":streamGenerateContent"):
		s.gemini(out, request.Body)
	default:
		r.Body = io.NopCloser(strings.NewReader(request.Body))
		s.other(out, r)
	}
}

// tunnels is a listener for the connections that the proxy has accepted.
type tunnels struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
}

func (t tunnels) Accept() (net.Conn, error) {
	select {
	case conn := <-t.conns:
		return conn, nil
	case <-t.closed:
		return nil, net.ErrClosed
	}
}

func (t tunnels) Close() error   { close(t.closed); return nil }
func (t tunnels) Addr() net.Addr { return t.addr }
