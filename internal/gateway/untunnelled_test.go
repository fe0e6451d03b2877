package gateway

import (
	"io"
	"net"
	"strings"
	"testing"
)

// tunnelless is a proxy that refuses CONNECT, and echoes any other request.
func tunnelless(conn *net.TCPConn) {
	from := newEnd(conn)
	request, _ := readHead(from)
	switch {
	case strings.HasPrefix(request.start, "CONNECT"):
		send(conn, "HTTP/1.1 403 No\r\n\r\n")
		return
	case strings.Contains(request.start, "/broken"):
		send(conn, "HTTP/1.1 503 No\r\nX-Squid-Error: ERR_CONNECT_FAIL\r\n\r\n")
	default:
		send(conn, "HTTP/1.1 200 OK\r\n\r\n")
	}
	_ = request.write(conn)
	_, _ = io.Copy(conn, from)
}

func TestPlainHTTPWithoutATunnel(t *testing.T) {
	const tail = "Connection: close\r\nProxy-Authorization: Basic dTpw\r\n\r\n"
	const sent = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nGET http://11.0.0.1:80/ HTTP/1.1\r\nHost: a.test\r\n" + tail
	for request, want := range map[string]string{
		get("a.test"): sent,
		get("a.test") + "GET http://b.test/ HTTP/1.1\r\n\r\n": sent,
		"PUT /p HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi!":     "Host: a.test:80\r\n" + tail + "hi",
		get("b.test"):                         "names another site",
		"GET http://b.test/ HTTP/1.1\r\n\r\n": "status 403",
		"GET @b.test/ HTTP/1.1\r\n\r\n":       "status 403",
		"TRACE / HTTP/1.1\r\n\r\n":            "status 403",
		"GET /broken HTTP/1.1\r\n\r\n":        "status 503",
		"SSH-2.0-x\r\n":                       "<reset>",
	} {
		r := newRig(t, "allow=a.test HTTP_PROXY=u:p@proxy.test:1")
		r.server("proxy.test:1", tunnelless)
		got := ask(r.connect("a.test", 80), request)
		if carried := strings.Contains(want, tail); carried && !strings.HasSuffix(got, want) ||
			!carried && (!strings.Contains(got, want) || strings.Contains(got, "dTpw") || len(r.Denials())+len(r.Failures()) != 1) {
			t.Errorf("%q: got %q, want %q", request, got, want)
		}
	}

	r := newRig(t, "allow=a.test HTTP_PROXY=u:p@proxy.test:1")
	r.server("proxy.test:1", tunnelless)
	if got := ask(r.client(r.Proxy), "GET http://a.test/ HTTP/1.1\r\n\r\n"); got != sent {
		t.Errorf("a proxy client got %q", got)
	}
}
