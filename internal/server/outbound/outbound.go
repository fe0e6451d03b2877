// Package outbound makes the HTTP requests that the server sends for a tenant.
package outbound

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/server/wire"
)

// Route is a tenant's way out.
type Route struct {
	// Dial judges each destination, and dials the address that it has checked.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Roots is nil for the system's.
	Roots *x509.CertPool
	// Used, if set, is told how each request has ended that was to carry a token to an MCP server.
	Used func(serverURL string, err error)
}

// ErrClearText refuses a credential that others could read on its way.
var ErrClearText = errors.New("a credential is sent over http:// only to a private address that the operator has allowed; use https://")

// Transport is for requests to one URL's origin. If they carry a credential, confidential is set.
func (r Route) Transport(to *url.URL, confidential bool) *http.Transport {
	transport := &http.Transport{
		DialContext: r.Dial, TLSClientConfig: &tls.Config{RootCAs: r.Roots}, ForceAttemptHTTP2: true,
		IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 64 << 10,
	}
	if to.Scheme == "http" && confidential {
		transport.DialContext = r.dialNearby
	}
	return transport
}

func (r Route) dialNearby(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := r.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	// A peer on another port is a proxy, which may lead anywhere.
	peer, err := netip.ParseAddrPort(conn.RemoteAddr().String())
	if addr := peer.Addr().Unmap(); err != nil || !addr.IsLoopback() && !addr.IsPrivate() || !strings.HasSuffix(address, ":"+strconv.Itoa(int(peer.Port()))) {
		_ = conn.Close() // nothing was sent
		return nil, ErrClearText
	}
	return conn, nil
}

// Origin spells a URL's scheme, host and port in one way.
func Origin(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	// Only ASCII is folded: İ would become i, and the name that is dialled is another.
	host := strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf {
			return unicode.ToLower(r)
		}
		return r
	}, u.Hostname())
	return u.Scheme + "://" + net.JoinHostPort(strings.TrimSuffix(host, "."), port)
}

// Excerpt reads the start of a refusal, and closes it.
func Excerpt(response *http.Response, secrets ...string) *wire.HTTPResponse {
	// Far more is read than is kept, so that the cut cannot leave a part of a secret.
	const mostKept, mostRead = 2 << 10, 256 << 10
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, mostRead)) // what has come will do
	body := secret.Redact(string(data), secrets...)
	kind := secret.Redact(response.Header.Get("Content-Type"), secrets...)
	return &wire.HTTPResponse{
		StatusCode: response.StatusCode, ContentType: kind[:min(len(kind), 200)],
		Body: strings.ToValidUTF8(body[:min(len(body), mostKept)], "\uFFFD"), BodyTruncated: len(body) > mostKept,
	}
}
