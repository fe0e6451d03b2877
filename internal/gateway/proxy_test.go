package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestProxyTunnels(t *testing.T) {
	connect := func(host string) string { return "CONNECT " + host + ":443 HTTP/1.1\r\n\r\n" }
	socks := func(host string) string { return "\x05\x01\x00\x05\x01\x00\x03\x06" + host + "\x01\xbb" }
	const established, socksTail = "HTTP/1.1 200 Connection established\r\n\r\n", "\x00\x01\x00\x00\x00\x00\x00\x00"
	for request, want := range map[string]string{
		connect("a.test") + "early":                 established + "early",
		connect("b.test") + "early":                 "HTTP/1.1 403",
		connect("a.test") + get("b.test"):           established + "HTTP/1.1 403",
		socks("a.test") + "early":                   "\x05\x00\x05\x00" + socksTail + "early",
		socks("b.test") + "early":                   "\x05\x00\x05\x02" + socksTail,
		"\x05\x01\x00\x05\x03" + socksTail:          "\x05\x00\x05\x07",
		get("a.test"):                               "HTTP/1.1 403",
		"GET http://b.test:443/ HTTP/1.1\r\n\r\n":   "HTTP/1.1 403",
		"GET http://a.test:443" + get("b.test")[4:]: "HTTP/1.1 403",
		"PUT http://a.test:443/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n": "HTTP/1.1 403",
	} {
		r := newRig(t, "allow=a.test")
		r.server("11.0.0.1:443", echo)
		r.server("11.0.0.2:443", echo)
		got := ask(r.client(r.Proxy), request)
		if !strings.HasPrefix(got, want) || strings.HasSuffix(want, "early") != (r.Denials() == nil) {
			t.Errorf("%q: got %q and %v", request, got, r.Denials())
		}
	}
}

func TestProxyJudgesEachPlainRequest(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		send(w, req.Host+req.RequestURI+req.Header.Get("Proxy-Authorization")+" "+string(must(io.ReadAll(req.Body))))
	}))
	defer site.Close()
	r := newRig(t, "allow=a.test")
	r.route("11.0.0.1:80", site.Listener.Addr().String())
	client := http.Client{Transport: &http.Transport{
		Proxy:       http.ProxyURL(must(url.Parse("http://u:p@gateway.test"))),
		DialContext: func(context.Context, string, string) (net.Conn, error) { return r.client(r.Proxy), nil },
	}}
	for _, body := range []io.Reader{strings.NewReader("body"), io.MultiReader(strings.NewReader("bo"), strings.NewReader("dy"))} {
		expect(t, must(client.Post("http://a.test/p?q", "", body)).Body, "a.test/p?q body")
		expect(t, must(client.Get("http://b.test/")).Body, "paddock: denied b.test:80")
	}

	seen := r.sink("11.0.0.1:81")
	ask(r.client(r.Proxy), "GET http://a.test:81 HTTP/1.1\r\n\r\nGET http://b.test/ HTTP/1.1\r\n\r\n")
	if got := <-seen; got != "GET / HTTP/1.1\r\nHost: a.test:81\r\nConnection: close\r\n\r\n" {
		t.Errorf("after pipelining, the server saw %q", got)
	}
}

func TestProxyCarriesAnUpgrade(t *testing.T) {
	const switching = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n\r\n"
	r := newRig(t, "allow=a.test")
	r.server("11.0.0.1:80", func(conn *net.TCPConn) {
		if must(http.ReadRequest(bufio.NewReader(conn))).Header.Get("Connection") == "Upgrade" {
			send(conn, switching)
			echo(conn)
		}
	})
	if got := ask(r.client(r.Proxy), "GET http://a.test/ HTTP/1.1\r\nUpgrade: websocket\r\n\r\nframe"); got != switching+"frame" {
		t.Errorf("got %q", got)
	}
}

// httpProxy wants the login u:p@ss, and answers a tunnel with its target.
func httpProxy(conn net.Conn) {
	request, err := http.ReadRequest(bufio.NewReader(conn))
	switch {
	case err != nil:
	case request.Header.Get("Proxy-Authorization") != "Basic dTpwQHNz":
		send(conn, "HTTP/1.1 407 No\r\n\r\n")
	case strings.HasPrefix(request.Host, "11.0.0.2"):
		send(conn, "HTTP/1.1 403 No\r\n\r\n")
	default:
		send(conn, "HTTP/1.1 200 OK\r\n\r\nvia "+request.Host)
	}
}

func socksProxy(conn *net.TCPConn) {
	for _, step := range [][2]string{{"\x05\x02\x00\x02", "\x05\x02"}, {"\x01\x01u\x04p@ss", "\x01\x00"}} {
		if got, _ := readBytes(conn, len(step[0])); string(got) != step[0] {
			return
		}
		send(conn, step[1])
	}
	_, host, port, _ := readSOCKSMessage(conn)
	send(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00via "+joinPort(host, port))
}

func TestUpstreamProxy(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw})
	const proxy = "HTTPS_PROXY=u:p%40ss@proxy.test:1 "
	for _, c := range []struct{ settings, host, want, failure string }{
		{proxy, "a.test", "via 11.0.0.1:443", ""},
		{"https_proxy=https://u:p%40ss@example.com:2/", "a.test", "via 11.0.0.1:443", ""},
		{"ALL_PROXY=socks5://u:p%40ss@proxy.test:3", "a.test", "via 11.0.0.1:443", ""},
		{proxy + "proxy_resolves=true", "only-proxy.test", "via only-proxy.test:443", ""},
		{proxy + "proxy_resolves=true no_proxy=<local>,.test", "a.test", "direct", ""},
		{proxy + "NO_PROXY=11.0.0.0/8", "a.test", "direct", ""},
		{proxy + "NO_PROXY=st,a.test:80", "a.test", "via 11.0.0.1:443", ""},
		{proxy + "hosts=a.test=11.0.0.1", "a.test", "direct", ""},
		{proxy, "b.test", "", "status 403"},
		{"HTTPS_PROXY=u:hunter2@proxy.test:1", "a.test", "", "wants a valid login"},
		{"HTTPS_PROXY=u:hunter2@proxy.test:9", "a.test", "", "cannot use the proxy in HTTPS_PROXY: connection refused"},
		{"HTTPS_PROXY=https://u:hunter2@proxy.test:2", "a.test", "", "certificate"},
	} {
		r := newRig(t, "mode=open "+c.settings, func(o *Options) { o.ExtraRoots = root })
		r.server("11.0.0.1:443", func(conn *net.TCPConn) { send(conn, "direct") })
		r.server("proxy.test:1", func(conn *net.TCPConn) { httpProxy(conn) })
		for _, address := range []string{"example.com:2", "proxy.test:2"} {
			r.server(address, func(conn *net.TCPConn) { httpProxy(tls.Server(conn, certified.TLS)) })
		}
		r.server("proxy.test:3", socksProxy)
		if got := strings.TrimSuffix(ask(r.connect(c.host, 443), ""), "<reset>"); got != c.want {
			t.Errorf("%s: got %q, want %q", c.settings, got, c.want)
		}
		if c.failure != "" {
			r.wantOne(r.Failures(), c.failure)
		}
	}
}

func TestNewRefusesWhatCannotWork(t *testing.T) {
	for settings, want := range map[string]string{
		"HTTPS_PROXY=ftp://u:hunter2@p":       "HTTPS_PROXY does not name a proxy",
		"http_proxy=http://u:hunter2%@p":      "http_proxy",
		"HTTP_PROXY=http://hunter2:1/x@p":     "not a URL",
		"ALL_PROXY=http://u:hunter2@p:99999":  "port",
		"HTTPS_PROXY=http://":                 "host",
		"proxy_resolves=true deny=10.0.0.0/8": "deny rule 10.0.0.0/8",
	} {
		if _, err := New(options(settings)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", settings, err)
		}
	}
}
