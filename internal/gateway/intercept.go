package gateway

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/paddock/paddock/internal/intercept"
)

// intercepts reports whether the session's requests have to be read.
func (s *session) intercepts() bool {
	return s.network.HasRules(s.host, s.port) || s.vault.Covers(s.host, s.port)
}

// intercept serves a connection to a host with a secret or a request rule. It
// returns false, with nothing consumed, for one that may pass untouched.
func (s *session) intercept(server *end) bool {
	spoken, r := s.listen(server)
	switch {
	case r != nil:
		s.record(r)
		s.tell(spoken, r)
	case spoken == protocolTLS:
		s.serveTLS(server)
	case spoken == protocolHTTP:
		s.record(nil)
		intercept.ServeHTTP1(stream{s.client.conn, s.client}, stream{server.conn, server}, &judge{s: s}, s.sent)
	default:
		return s.refuseOther(server)
	}
	return true
}

// refuseOther ends a connection that is not HTTP, if its host has request rules.
func (s *session) refuseOther(server *end) bool {
	if !s.network.HasRules(s.host, s.port) {
		return false
	}
	if len(s.client.unread)+len(server.unread) == 0 {
		// Clients open connections that they never use.
		s.record(nil)
		_ = s.client.closeWrite()
		return true
	}
	s.record(denied("it has request rules, which allow only HTTP, and this is another protocol",
		"give the rules' host a port, such as :443, and allow the other port with --allow"))
	return true
}

// listen learns the protocol from the client's first bytes, or from the server's
// speaking first. It sends nothing, and leaves unread what it has read.
func (s *session) listen(server *end) (protocol, *refusal) {
	now := time.Unix(1, 0)
	heard := make(chan struct{})
	go func() {
		defer close(heard)
		first := make([]byte, 1)
		n, _ := server.Read(first) // A failure shows again at the next read.
		server.unread = append(first[:n], server.unread...)
		_ = s.client.conn.SetReadDeadline(now)
	}()
	var seen bytes.Buffer
	in := &inspector{check: s.checkName}
	err := inspect(io.Discard, io.TeeReader(io.LimitReader(s.client, 2*maxHead), &seen), in)
	_ = server.conn.SetReadDeadline(now)
	<-heard
	_, _ = server.conn.SetReadDeadline(time.Time{}), s.client.conn.SetReadDeadline(time.Time{})
	s.client.unread = append(seen.Bytes(), s.client.unread...)

	if r := asRefusal(err); r != nil {
		return in.protocol, r
	}
	if bytes.HasPrefix(s.client.unread, []byte("PRI * HTTP/2.0")) {
		return protocolOther, nil
	}
	return in.protocol, nil
}

// checkAddresses keeps another name from leading around the rules for an address.
func (s *session) checkAddresses(routes []route) *refusal {
	for _, r := range routes {
		if addr := r.addr.String(); r.addr.IsValid() && addr != s.host && s.network.HasRules(addr, s.port) {
			return denied(fmt.Sprintf("it resolves to %s, which has request rules", addr), "connect to that address itself")
		}
	}
	return nil
}

// stream is an end as a net.Conn.
type stream struct {
	net.Conn
	end *end
}

func (s stream) Read(p []byte) (int, error)  { return s.end.Read(p) }
func (s stream) Write(p []byte) (int, error) { return s.end.Write(p) }
func (s stream) CloseWrite() error           { return s.end.closeWrite() }

func (s stream) Close() error {
	s.end.close()
	return nil
}
