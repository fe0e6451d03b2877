package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/readable"
	"github.com/paddock/paddock/internal/server/web/domain"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// mostBody counts the bytes after decompression.
	mostBody      = 10 << 20
	mostRedirects = 10
	mostURL       = 8 << 10
)

var (
	usualPorts = map[string]string{"http": "80", "https": "443"}
	redirects  = []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect}
)

// Route is a session's way out.
type Route struct {
	Gateway *gateway.Gateway
	// Roots is nil for the system's.
	Roots *x509.CertPool
	// Refused, if set, is told of a host:port that the call's own domains do not allow.
	Refused func(target string, why error)
}

// page is what a URL has led to.
type page struct {
	readable.Document
	status int
	// cut says that there is more than its Body.
	cut bool
}

// download follows redirects itself, so that each is judged as the first URL was, and no Referer is sent.
func (r Route) download(ctx context.Context, address string, options wire.WebOptions, clock *stopwatch) (*page, error) {
	transport := &http.Transport{
		// A transport's own context for a dial outlives the request.
		DialContext:     func(_ context.Context, _, address string) (net.Conn, error) { return r.Gateway.Dial(ctx, address) },
		TLSClientConfig: &tls.Config{RootCAs: r.Roots}, TLSHandshakeTimeout: requestTime,
		DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
	}
	defer transport.CloseIdleConnections()
	from := new(url.URL)
	for hop := range mostRedirects + 1 {
		clock.pause() // a person may be asked
		to, err := r.admit(from, address, options)
		clock.resume()
		var p *page
		if err == nil {
			p, address, err = get(ctx, transport, to)
		}
		if err != nil && hop > 0 {
			return nil, fmt.Errorf("after a redirect from %.300s: %w", from, err)
		} else if err != nil || p != nil {
			return p, err
		}
		from = to
	}
	return nil, fmt.Errorf("it redirects more than %d times", mostRedirects)
}

// admit judges a URL, and returns it with its host and port spelt just as they were judged.
func (r Route) admit(from *url.URL, address string, options wire.WebOptions) (*url.URL, error) {
	u, err := from.Parse(strings.TrimSpace(address))
	switch {
	case len(address) > mostURL:
		return nil, fmt.Errorf("a URL may have at most %d bytes", mostURL)
	case err != nil || usualPorts[u.Scheme] == "" || u.Hostname() == "":
		return nil, fmt.Errorf("%.200q is not an http or https URL", address)
	case u.User != nil:
		return nil, errors.New("a URL must hold no user or password")
	}
	host, err := policy.NormalizeHost(u.Hostname())
	port, badPort := strconv.ParseUint(cmp.Or(u.Port(), usualPorts[u.Scheme]), 10, 16)
	if err != nil || badPort != nil || port == 0 {
		return nil, fmt.Errorf("%.200q is not a host with an optional port", u.Host)
	}
	u.Host = strings.TrimSuffix(net.JoinHostPort(host, strconv.FormatUint(port, 10)), ":"+usualPorts[u.Scheme])
	u.RawQuery, u.Fragment = strings.ReplaceAll(u.RawQuery, " ", "%20"), "" // a space would end the request's target
	if err := domain.Check(options, u); err != nil {
		if r.Refused != nil {
			r.Refused(net.JoinHostPort(host, strconv.FormatUint(port, 10)), err)
		}
		return nil, err
	}
	return u, r.Gateway.CheckRequest(host, uint16(port), http.MethodGet, u.RequestURI())
}

// get returns a page, or else where it has moved to.
func get(ctx context.Context, transport *http.Transport, u *url.URL) (p *page, moved string, err error) {
	request := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{
		"User-Agent": {userAgent}, "Accept": {"text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5"},
	}}
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, "", withoutAddresses(err)
	}
	defer response.Body.Close()
	if moved = response.Header.Get("Location"); moved != "" && slices.Contains(redirects, response.StatusCode) {
		return nil, moved, nil
	} else if response.StatusCode < http.StatusOK { // the body of a 101 is the connection, which no context ends
		return nil, "", fmt.Errorf("%s answered %d, which is not a page", u.Host, response.StatusCode)
	}
	// The transport has asked for gzip, and has taken that off.
	if coding := response.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, "", fmt.Errorf("%s answered in the encoding %.40q, which was not asked for", u.Host, coding)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, mostBody+1))
	if err != nil {
		return nil, "", fmt.Errorf("the answer broke off: %w", withoutAddresses(err))
	}
	document := readable.Document{URL: u.String(), ContentType: response.Header.Get("Content-Type"), Body: body[:min(len(body), mostBody)]}
	return &page{document, response.StatusCode, len(body) > mostBody}, "", nil
}

// withoutAddresses keeps from a tenant the server's address, and what a name resolves to. It also bounds what a peer has said.
func withoutAddresses(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return fmt.Errorf("%.1000s", err.Error())
}
