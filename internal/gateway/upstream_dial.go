package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"sync"
)

// proxyServer is one upstream proxy.
type proxyServer struct {
	// variable names it in messages, in place of a URL that may hold a password.
	variable     string
	scheme, host string
	port         uint16
	login        *login

	extraRoots []byte
	rootsOnce  sync.Once
	roots      *x509.CertPool
}

type login struct{ user, password string }

// Format keeps a login out of anything that is printed.
func (login) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[redacted]") }

// connect opens a tunnel through the proxy. Its error is a *refusal.
func (p *proxyServer) connect(ctx context.Context, dialer Dialer, to route) (net.Conn, error) {
	return p.open(ctx, dialer, func(conn net.Conn) error {
		if p.scheme == "socks5" {
			return p.requestSOCKS(conn, to.host, to.port)
		}
		return p.requestConnect(conn, to)
	})
}

// open reaches the proxy and runs greet. Its error is a *refusal.
func (p *proxyServer) open(ctx context.Context, dialer Dialer, greet func(net.Conn) error) (net.Conn, error) {
	raw, err := dialer.DialContext(ctx, "tcp", joinPort(p.host, p.port))
	if err != nil {
		return nil, p.unusable(err)
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn := raw
	if p.scheme == "https" {
		secure := tls.Client(raw, &tls.Config{ServerName: p.host, RootCAs: p.trusted()})
		conn, err = secure, secure.HandshakeContext(ctx)
	}
	if err == nil {
		err = greet(conn)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = raw.Close()
		return nil, p.unusable(err)
	}
	return conn, nil
}

// trusted loads the roots on first use, since that takes longer than a start.
func (p *proxyServer) trusted() *x509.CertPool {
	p.rootsOnce.Do(func() { p.roots = loadRoots(p.extraRoots) })
	return p.roots
}

func (p *proxyServer) authorize(request *head) {
	if p.login != nil {
		token := base64.StdEncoding.EncodeToString([]byte(p.login.user + ":" + p.login.password))
		request.headers = append(request.headers, "Proxy-Authorization: Basic "+token)
	}
}

func (p *proxyServer) requestConnect(conn io.ReadWriter, to route) error {
	target := joinPort(to.host, to.port)
	request := head{"CONNECT " + target + " HTTP/1.1", []string{"Host: " + target}}
	p.authorize(&request)
	if err := request.write(conn); err != nil {
		return err
	}
	// A byte at a time, because the server's own first bytes may follow at once.
	var answer []byte
	for !bytes.HasSuffix(answer, []byte("\n\r\n")) && !bytes.HasSuffix(answer, []byte("\n\n")) {
		b, err := readBytes(conn, 1)
		if err != nil {
			return err
		}
		if answer = append(answer, b...); len(answer) > maxHead {
			return errMalformed
		}
	}
	// Only the code is shown: the rest could echo the login to the sandbox.
	response := head{start: string(answer)}
	switch status := response.status(); {
	case status/100 == 2:
		return nil
	case status == 0:
		return errMalformed
	case status == 407:
		return p.badLogin()
	default:
		r := p.refused(fmt.Sprintf("status %d", status))
		if status == 403 || status == 405 || status == 501 {
			r.untunnelled = &to
		}
		return r
	}
}

func (p *proxyServer) unusable(err error) *refusal {
	r := dialFailure(err, "")
	if r.Fix == "" {
		r.Reason = fmt.Sprintf("cannot use the proxy in %s: %s", p.variable, r.Reason)
		r.Fix = fmt.Sprintf("check %s, or list the host in NO_PROXY", p.variable)
	}
	return r
}

func (p *proxyServer) badLogin() *refusal {
	return failed(fmt.Sprintf("the proxy in %s wants a valid login", p.variable),
		fmt.Sprintf("check the user and password in %s", p.variable))
}

func (p *proxyServer) refused(how string) *refusal {
	return failed(fmt.Sprintf("the proxy in %s refused it with %s", p.variable, how),
		"check the proxy's rules; if it takes only names, set proxy_resolves = true under [network]")
}
