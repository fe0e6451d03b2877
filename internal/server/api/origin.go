package api

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/paddock/paddock/internal/server/wire"
)

// Site tells the console's own requests from those of other pages. A request with a key needs no such check:
// no browser adds a key by itself.
type Site struct {
	// Public is the origin of a proxy in front, or "".
	Public string
}

// direct returns the origin that a request's Host stands for, if a browser may use that. Any other name
// may be a stranger's, whose DNS points here. Under TLS the browser has held the name to the certificate.
func (s Site) direct(in *http.Request) (string, error) {
	host := strings.ToLower(in.Host)
	name := (&url.URL{Host: host}).Hostname()
	address, _ := netip.ParseAddr(name) // that of a name is not loopback
	switch secure := "https://" + strings.TrimSuffix(host, ":443"); {
	case in.TLS != nil || secure == s.Public:
		return secure, nil
	case name == "localhost" || address.IsLoopback():
		return "http://" + strings.TrimSuffix(host, ":80"), nil
	}
	return "", wire.Forbidden("Host: the console is not served at %.200q; open it at localhost, or behind a proxy set console.public_url and pass Host on", in.Host)
}

// check returns the origin of the page that has sent a request, if that is the console. Another port of
// the same host is the same site to a browser, so only the same origin will do.
func (s Site) check(in *http.Request) (string, error) {
	own, err := s.direct(in)
	if err != nil {
		return "", err
	}
	if from := in.Header.Get("Sec-Fetch-Site"); from != "" && from != "same-origin" {
		return "", wire.Forbidden("Sec-Fetch-Site: only the console's own pages may use a sign-in; a program sends a key")
	}
	switch origin := in.Header.Get("Origin"); {
	case origin == "" && (in.Method == http.MethodGet || in.Method == http.MethodHead):
		return own, nil
	case origin != "" && (origin == own || origin == s.Public):
		return origin, nil
	default:
		return "", wire.Forbidden("Origin: %.200q is not the console's; behind a proxy, set console.public_url", origin)
	}
}
