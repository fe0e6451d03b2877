package gateway

import (
	"crypto/tls"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestRequestsArriveByteForByte(t *testing.T) {
	r := newKeyRig(t)
	client, server := r.wire()
	request := func(key string) string {
		basic := func(login string) string { return base64.StdEncoding.EncodeToString([]byte(login)) }
		return "POST /a%2fb/../c?k=" + r.placeholder + " HTTP/1.1\r\nx-API-key:" + key + " \r\nhOsT: a.test\r\nZ:\t1\r\nA: \r\nZ: 2\r\n" +
			"Authorization: basic  " + basic(key+":") + "\r\nProxy-Authorization: Basic " + basic("me:"+key) + "\r\n" +
			"Cookie: a=" + key + "; b=" + key + "\r\nExpect: 100-continue\r\nTransfer-Encoding: Chunked\r\n\r\n"
	}
	body := "0027;x=y\r\n" + r.placeholder[3:] + "\r\n1\r\n!\r\n00\r\nSum: " + r.placeholder + "\r\n\r\n"
	for range 2 {
		send(client, request(r.placeholder))
		expect(t, server, request(realKey))
		send(server, "HTTP/1.1 100 Continue\r\n\r\n")
		expect(t, client, "HTTP/1.1 100 Continue\r\n\r\n")
		send(client, body)
		expect(t, server, body)
		send(server, "HTTP/1.1 200 "+realKey+"\r\ncontent-length: 20\r\n\r\n"+realKey)
		expect(t, client, "HTTP/1.1 200 "+maskedKey+"\r\ncontent-length: 20\r\n\r\n"+maskedKey)
	}

	trace := "TRACE / HTTP/1.1\r\nHost: a.test\r\nKey: " + r.placeholder + "\r\n\r\n"
	send(client, trace)
	expect(t, server, trace)
	r.wantOne(r.Withheld(), "would send the request back")
}

func TestUnclearRequestsGoNowhere(t *testing.T) {
	const post = "POST / HTTP/1.1\r\nHost: a.test\r\n"
	const ok = "HTTP/1.1 204 No Content\r\n\r\n"
	for _, request := range []string{
		post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
		post + "Content-Length: +1\r\n\r\n", post + "Transfer-Encoding: gzip, chunked\r\n\r\n", post + "Content-Length : 1\r\n\r\n",
		post + "A: 1\r\n folded\r\n\r\n", post + "A: 1\nB: 2\r\n\r\n", post + "A: 1\rB: 2\r\n\r\n", post + "Host: a.test\r\n\r\n",
		"POST / HTTP/1.0\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n", "GET / HTTP/1.1\r\n\r\n", get("b.test"), get("a.test:8443"),
		"GET https://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "GET https://a.test@b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n",
		"CONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n", "GET /\tx HTTP/1.1\r\nHost: a.test\r\n\r\n",
	} {
		r := newKeyRig(t)
		client, server := r.wire()
		send(client, get("A.test:443")+request)
		expect(t, server, get("A.test:443"))
		send(server, ok)
		expect(t, client, ok)
		if status, more := readResponse(client).StatusCode, rest(server); status != http.StatusForbidden || more != "" || len(r.Denials()) != 1 {
			t.Errorf("%q: got %d and denials %v, and the server saw %q", request, status, r.Denials(), more)
		}
	}
}

func TestARefusedUpgradeOpensNoTunnel(t *testing.T) {
	r := newKeyRig(t, onlyGET("a.test"))
	client, server := r.wire()
	const upgrade, ok = "GET / HTTP/1.1\r\nHost: a.test\r\nUpgrade: websocket\r\n\r\n", "HTTP/1.1 204 No Content\r\n\r\n"
	send(client, upgrade+"DELETE / HTTP/1.1\r\nHost: a.test\r\n\r\n")
	expect(t, server, upgrade)
	send(server, ok)
	expect(t, client, ok+"HTTP/1.1 403 ")
	if more := rest(server); more != "" {
		t.Errorf("the server saw %q", more)
	}
}

func TestWebSocketIsMaskedAcrossFragments(t *testing.T) {
	r := newKeyRig(t)
	client, server := r.wire()
	const offer, switched = "GET / HTTP/1.1\r\nHost: a.test\r\nUpgrade: WebSocket\r\n", "HTTP/1.1 101 Go\r\nUpgrade: websocket\r\n\r\n"
	send(client, offer+"Sec-WebSocket-Extensions: permessage-deflate\r\nKey: "+r.placeholder+"\r\n\r\n")
	expect(t, server, offer+"Key: "+realKey+"\r\n\r\n")
	send(server, switched+"\x81\x05sk-01")
	expect(t, client, switched+"\x81\x05sk-01")
	send(client, "\x81\x81maskX")
	expect(t, server, "\x81\x81maskX")

	send(server, "\x01\x0aa "+realKey[:8]+"\x89\x14"+realKey)
	expect(t, client, "\x01\x02a \x89\x14"+maskedKey)
	send(server, "\x80\x0c"+realKey[8:])
	expect(t, client, "\x80\x14"+maskedKey)

	long := "\x82\x7f\x00\x00\x00\x00\x00\x01\x38\x80"
	go send(server, long+strings.Repeat(realKey, 4000)+"\xc1\x01z")
	expect(t, client, long+strings.Repeat(maskedKey, 4000))
	if more := rest(client); more != "" {
		t.Errorf("a compressed frame passed: %q", more)
	}
	r.wantOne(r.Failures(), "WebSocket frame")
}

func TestACutResponseDoesNotPassForWhole(t *testing.T) {
	inBothVersions(t, func(t *testing.T, r *keyRig, major int) {
		cut := make(chan struct{})
		response := must(r.web(major, func(w http.ResponseWriter, _ *http.Request) {
			send(w, "half "+realKey[:19])
			w.(http.Flusher).Flush()
			<-cut
			panic(http.ErrAbortHandler)
		}).Get("https://a.test"))
		expect(t, response.Body, "half ")
		close(cut)
		if more, err := io.ReadAll(response.Body); err == nil || len(more) > 0 {
			t.Errorf("got %q (%v)", more, err)
		}
	})
}

func TestOtherProtocolsInsideTLS(t *testing.T) {
	client, server := newKeyRig(t).wire()
	send(server, "* OK ready\r\n")
	expect(t, client, "* OK ready\r\n")
	send(client, "a NOOP\r\n")
	expect(t, server, "a NOOP\r\n")

	r := newKeyRig(t, onlyGET("a.test"))
	client, server = r.wire()
	send(client, "DELETE /\r\n")
	if got := rest(server); got != "" {
		t.Errorf("the server saw %q", got)
	}
	r.wantOne(r.Denials(), "allow only HTTP")
}

func TestNoOtherNameLeadsAroundARule(t *testing.T) {
	for rule, via := range map[string]string{"a.test": "11.0.0.1", "11.0.0.2": "b.test"} {
		request := "DELETE / HTTP/1.1\r\nHost: " + map[string]string{"11.0.0.1": "a.test", "b.test": "b.test"}[via] + "\r\n\r\n"
		for ruled, want := range map[string]string{"other.test": "ok", rule: "request rules"} {
			r := newKeyRig(t, onlyGET(ruled))
			r.sink("11.0.0.1:80")
			r.sink("11.0.0.2:80")
			if got := ask(r.connect(via, 80), request); !strings.Contains(got, want) {
				t.Errorf("with a rule for %s, %s gave %q", ruled, via, got)
			}
		}
	}
}

func TestAClientThatDistrustsTheCAIsExplained(t *testing.T) {
	r := newKeyRig(t)
	r.web(1, func(http.ResponseWriter, *http.Request) { t.Error("the server saw a request") })
	conn := r.connect("a.test", 443)
	if tls.Client(conn, &tls.Config{ServerName: "a.test"}).Handshake() == nil {
		t.Fatal("the system trusts the CA")
	}
	rest(conn)
	r.wantOne(r.Failures(), "$SSL_CERT_FILE")
}
