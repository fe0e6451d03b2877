package mcpserver

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Path is where the HTTP endpoint is.
const Path = "/mcp"

// Listen listens on HOST:PORT, which must be on loopback. No name is resolved.
func Listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil || !isLoopback(host) {
		return nil, fmt.Errorf("%q is not a loopback address with a port\nuse one such as 127.0.0.1:8765, and reach it from elsewhere through ssh -L", address)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w\nchoose another port, or 0 for any that is free", err)
	}
	return listener, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// ServeListener serves streamable HTTP to clients that have the token, until ctx ends.
func (s *Server) ServeListener(ctx context.Context, listener net.Listener, token string) error {
	server := &http.Server{
		Handler: admit(token, s.endpoint()), ErrorLog: log.New(io.Discard, "", 0),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("cannot serve HTTP: %w\nstart paddock mcp again", err)
	case <-ctx.Done():
	}
	s.drain()
	for session := range s.mcp.Sessions() {
		go session.Close() //nolint:errcheck // it only ends the streams that Shutdown would wait for
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	_ = server.Shutdown(last) // Close takes what is left
	return nil
}

// endpoint has two handlers, because the SDK's serves either sessions or the versions without them.
func (s *Server) endpoint() http.Handler {
	server := func(*http.Request) *mcp.Server { return s.mcp }
	with := mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{MaxRequestBodyBytes: maxMessage, SessionTimeout: idleLimit})
	without := mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{
		MaxRequestBodyBytes: maxMessage, Stateless: true, PropagateRequestCancellation: true,
	})
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Protocol-Version") >= sessionless {
			without.ServeHTTP(out, r)
		} else {
			with.ServeHTTP(out, r)
		}
	})
}

// admit keeps out web pages, by Host and Origin, and other local users, by the token.
func admit(token string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(given))
		origins := r.Header.Values("Origin")
		switch {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(out, "the Host is not loopback\nuse the address that paddock mcp printed", http.StatusForbidden)
		case len(origins) > 1 || len(origins) == 1 && origins[0] != "http://"+r.Host:
			http.Error(out, "the Origin is another site\nconnect from a program, not from a web page", http.StatusForbidden)
		case r.URL.Path != Path:
			http.Error(out, "there is no such path\nuse "+Path, http.StatusNotFound)
		case subtle.ConstantTimeCompare(got[:], want[:]) != 1 || given == "" || !strings.EqualFold(scheme, "Bearer"):
			out.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(out, "the token is missing or wrong\nsend the header Authorization: Bearer TOKEN", http.StatusUnauthorized)
		default:
			next.ServeHTTP(out, r)
		}
	})
}
