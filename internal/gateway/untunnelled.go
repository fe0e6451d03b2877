package gateway

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"strings"
	"time"
)

// serveUntunnelled serves a captured client for which the proxy has refused a
// tunnel. Many proxies tunnel only to port 443, and expect plain HTTP as requests.
func (s *session) serveUntunnelled(r *refusal) {
	var seen bytes.Buffer
	spoken := s.sniff(&seen)
	if spoken == protocolHTTP {
		_ = s.client.conn.SetReadDeadline(time.Time{})
		s.client.unread = seen.Bytes()
		r = s.resend(r)
	}
	if r != nil {
		s.record(r)
		s.tell(spoken, r)
	}
}

// resend reads and checks a captured client's request, and passes it to askProxy.
func (s *session) resend(noTunnel *refusal) *refusal {
	request, err := readHead(s.client)
	words := strings.Split(request.start, " ")
	length, framed := bodyLength(request)
	if err != nil || !framed || len(words) != 3 || !strings.HasPrefix(words[2], "HTTP/1.") {
		return noTunnel
	}
	if r := s.checkHost(&request, s.decision.Target); r != nil {
		return r
	}
	if r := s.judgeSingle(&request); r != nil {
		return r
	}
	return s.askProxy(request, length, noTunnel)
}

// askProxy has the proxy carry out a request, if what failed was only the tunnel.
// Otherwise it returns the failure.
func (s *session) askProxy(request head, length int64, failure *refusal) *refusal {
	to := failure.untunnelled
	method, rest, _ := strings.Cut(request.start, " ")
	// Only a path cannot change the authority put before it. The answer to TRACE
	// would hold the proxy's login.
	if to == nil || !strings.HasPrefix(rest, "/") || !isPlainMethod(method) {
		return failure
	}
	ctx, cancel := context.WithTimeout(s.g.ctx, dialTime)
	defer cancel()
	conn, err := to.via.open(ctx, s.g.opts.Dialer, func(net.Conn) error { return nil })
	if err != nil {
		return to.via.unusable(err)
	}
	s.decision.Addr, s.decision.Verdict = to.addr, to.verdict
	s.watch.dialled(to.addr)
	request.start = method + " http://" + joinPort(to.host, to.port) + rest
	return s.exchange(s.adopt(conn), request, length, to.via)
}

func isPlainMethod(method string) bool {
	return method != "" && strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") == "" &&
		method != "CONNECT" && method != "TRACE" && method != "TRACK"
}

// ownError recognises a response that the proxy made itself. Its page is not
// passed on, since it may quote the request and so the login.
func (p *proxyServer) ownError(response head) *refusal {
	switch status := response.status(); {
	case status == 407:
		return p.badLogin()
	case len(response.values("X-Squid-Error")) > 0:
		return p.refused(fmt.Sprintf("status %d", status))
	}
	return nil
}
