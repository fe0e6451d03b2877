package gateway

import (
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
)

// Proxy serves a client that was pointed at the gateway by proxy variables. It
// speaks HTTP CONNECT, plain HTTP with an absolute URI, and SOCKS5. It returns
// at once, and owns conn.
func (g *Gateway) Proxy(conn Conn) {
	g.serve(conn, Decision{Kind: KindProxy, Target: "a proxy request"}, func(s *session) {
		first := make([]byte, 1)
		if _, err := io.ReadFull(s.client, first); err != nil {
			return
		}
		s.client.unread = first
		if first[0] == socksVersion {
			s.serveSOCKS()
		} else if r := s.serveHTTP(); r != nil {
			s.record(r)
			s.tell(protocolHTTP, r)
		}
	})
}

func badProxyRequest() *refusal {
	return denied("it is not a proxy request that the gateway understands",
		"use HTTP CONNECT, a plain request for an http:// URL, or SOCKS5 CONNECT")
}

// serveHTTP returns a refusal only while the client can still be told of it.
func (s *session) serveHTTP() *refusal {
	request, err := readHead(s.client)
	if err != nil && !errors.Is(err, errMalformed) {
		return nil
	}
	words := strings.Split(request.start, " ")
	if err != nil || len(words) != 3 || !strings.HasPrefix(words[2], "HTTP/1.") {
		return badProxyRequest()
	}
	method, target, version := words[0], words[1], words[2]
	if method == "CONNECT" {
		return s.serveConnect(target)
	}

	authority, path, ok := splitAbsolute(target)
	if !ok || !strings.HasPrefix(strings.ToLower(target), "http://") {
		return badProxyRequest()
	}
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	request.start = method + " " + path + " " + version
	return s.forward(request, authority)
}

func (s *session) serveConnect(authority string) *refusal {
	host, port, ok := splitAuthority(authority)
	if !ok {
		return badProxyRequest()
	}
	server, r := s.open(host, port)
	if r != nil {
		return r
	}
	// If the client has gone, the tunnel finds that out.
	_, _ = io.WriteString(s.client, "HTTP/1.1 200 Connection established\r\n\r\n")
	s.tunnel(server)
	return nil
}

func splitAuthority(authority string) (host string, port uint16, ok bool) {
	host, digits, err := net.SplitHostPort(authority)
	if err != nil {
		return "", 0, false
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	return host, uint16(n), err == nil
}
