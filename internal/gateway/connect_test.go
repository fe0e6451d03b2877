package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestConnectJudgesNameThenAddress(t *testing.T) {
	for _, c := range []struct {
		settings, host, denial string
		log                    []string
	}{
		{"allow=a.test", "A.TEST.", "", []string{"resolve a.test", "dial 11.0.0.1:80"}},
		{"", "a.test", "no rule allows it", nil},
		{"allow=a.test mode=none", "a.test", "mode is none", nil},
		{"mode=open deny=a.test", "A.TEST.", "deny rule", nil},
		{"mode=open", "a.test\x00.b.test", `a.test\x00.b.test`, nil},
		{"mode=open", "0x7f.1", "not a valid destination", nil},
		{"mode=open", "::ffff:10.0.0.1", "private", nil},
		{"mode=open", "private.test", "private", []string{"resolve private.test"}},
		{"mode=open", "own.test", "own address", []string{"resolve own.test"}},
		{"mode=open deny=11.0.0.0/8", "a.test", "deny rule", []string{"resolve a.test"}},
		{"mode=open", "mixed.test", "", []string{"resolve mixed.test", "dial 11.0.0.1:80"}},
		{"mode=open allow=10.0.0.0/8", "private.test", "", []string{"resolve private.test", "dial 10.0.0.1:80"}},
		{"allow=a.test hosts=a.test=10.0.0.1", "a.test", "", []string{"dial 10.0.0.1:80"}},
	} {
		t.Run(c.settings+" "+show(c.host), func(t *testing.T) {
			r := newRig(t, c.settings)
			r.server("11.0.0.1:80", echo)
			r.server("10.0.0.1:80", echo)
			request := "GET / HTTP/1.0\r\n\r\n"
			answer := ask(r.connect(c.host, 80), request)
			if c.denial != "" {
				r.wantOne(r.Denials(), c.denial)
				if !strings.HasPrefix(answer, "HTTP/1.1 403") || !strings.Contains(answer, c.denial) {
					t.Errorf("the client was told %q", answer)
				}
			} else if answer != request {
				t.Errorf("got %q", answer)
			}
			r.Close()
			r.wantLog(c.log...)
			if len(r.decisions) != 1 || r.decisions[0].Allowed != (c.denial == "") {
				t.Errorf("recorded %+v", r.decisions)
			}
		})
	}
}

func TestDenialIsToldInTheClientsProtocol(t *testing.T) {
	r := newRig(t, "")
	err := tls.Client(r.connect("a.test", 443), &tls.Config{ServerName: "a.test"}).Handshake()
	if err == nil || !strings.Contains(err.Error(), "access denied") {
		t.Errorf("TLS got %v", err)
	}
	if got := ask(r.connect("a.test", 443), "SSH-2.0-x\r\n"); got != "<reset>" {
		t.Errorf("ssh got %q", got)
	}
	r.wantOne(r.Denials(), "a.test:443 2 no rule")
	if _, err := r.connect("a.test", 25).Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "reset") {
		t.Errorf("a silent client got %v", err)
	}
}

func TestAnotherSitesNameNeverReachesTheServer(t *testing.T) {
	for _, c := range []struct {
		host, request string
		allowed       bool
	}{
		{"a.test", get("A.test.:443"), true},
		{"a.test", get("b.test"), false},
		{"a.test", hello("a.test", 9), true},
		{"a.test", hello("b.test", 9), false},
		{"11.0.0.1", hello("b.test", 999), true},
		{"11.0.0.1", hello("denied.test", 999), false},
		{"11.0.0.1", get("denied.test\x00"), false},
	} {
		r := newRig(t, "mode=open deny=denied.test")
		seen := r.sink("11.0.0.1:443")
		answer := ask(r.connect(c.host, 443), c.request)
		if got := <-seen; c.allowed && (got != c.request || answer != "ok") || !c.allowed && got != "" {
			t.Errorf("%s %.30q: the server saw %.30q and the client %q", c.host, c.request, got, answer)
		}
		if !c.allowed {
			r.wantOne(r.Denials(), ".test")
		}
	}
}

func TestHTTP2OverTLS(t *testing.T) {
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { send(w, req.Proto) }))
	site.EnableHTTP2 = true
	site.StartTLS()
	defer site.Close()
	r := newRig(t, "allow=example.com hosts=example.com=127.0.0.1")
	r.route("127.0.0.1:443", site.Listener.Addr().String())
	roots := x509.NewCertPool()
	roots.AddCert(site.Certificate())
	transport := &http.Transport{
		ForceAttemptHTTP2: true,
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return r.connect("example.com", 443), nil },
	}
	defer transport.CloseIdleConnections()
	expect(t, must((&http.Client{Transport: transport}).Get("https://example.com/")).Body, "HTTP/2.0")
}

func TestOtherProtocolsNeverStall(t *testing.T) {
	r := newRig(t, "allow=a.test")
	r.server("11.0.0.1:25", func(conn *net.TCPConn) {
		send(conn, "220 hello\r\n")
		echo(conn)
	})
	for _, message := range []string{"G", "GET key\r\n", "EHLO x\r\n", "\x16\x03", "\x00\x00\x00\x08", "PRI * HTTP/2.0\r\n\r\nSM"} {
		conn := r.connect("a.test", 25)
		expect(t, conn, "220 hello\r\n")
		send(conn, message)
		expect(t, conn, message)
	}
}

func TestABrokenAddressFamilyIsPassedOver(t *testing.T) {
	for _, ipv6 := range []string{"", "hang"} {
		r := newRig(t, "allow=dual.test")
		r.route("[2a00::1]:80", ipv6)
		r.server("11.0.0.1:80", echo)
		if got := ask(r.connect("dual.test", 80), "x"); got != "x" {
			t.Errorf("got %q", got)
		}
	}
}

func TestFailuresAreNotDenials(t *testing.T) {
	for host, reason := range map[string]string{"a.test": "connection refused", "typo.test": "no such host"} {
		r := newRig(t, "mode=open")
		if got := ask(r.connect(host, 80), get(host)); !strings.HasPrefix(got, "HTTP/1.1 502") || r.Denials() != nil {
			t.Errorf("got %q and %v", got, r.Denials())
		}
		r.wantOne(r.Failures(), reason)
	}
}

func TestDenialsAreBounded(t *testing.T) {
	r := newRig(t, "")
	for i := range maxEntries + 5 {
		ask(r.connect(fmt.Sprintf("h%d.test", i), 80), "")
	}
	if got := r.Denials(); len(got) != maxEntries+1 || got[0].Target != "h0.test:80" || got[maxEntries].Count != 5 {
		t.Errorf("got %+v", got)
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	r := newRig(t, "allow=a.test")
	r.limit = 1
	r.server("11.0.0.1:80", echo)
	first := r.connect("a.test", 80)
	send(first, "x")
	expect(t, first, "x")
	second := r.client(func(conn Conn) {
		// It is over at once, so that a flood holds no descriptors.
		if r.Connect(conn, "a.test", 80); conn.Close() == nil {
			t.Error("the second connection is still open")
		}
	})
	if _, err := io.ReadAll(second); err == nil {
		t.Error("the second connection was not reset")
	}
	r.wantOne(r.Denials(), "1 connections open")
	r.wantLog("resolve a.test", "dial 11.0.0.1:80")
}
