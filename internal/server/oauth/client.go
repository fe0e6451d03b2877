// Package oauth finds out how to sign in to an MCP server, as MCP's authorization specification says.
//
// The MCP SDK gives the documents' types. Its functions that fetch them are not used: they judge addresses by
// rules of their own, where here the operator's decide, and they cannot wait for a browser across requests.
package oauth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/paddock/paddock/internal/server/outbound"
)

const (
	mostURL       = 2048
	mostDocument  = 256 << 10
	mostRedirects = 3
)

// errAbsent says that a document is not at an address, and may be at the next.
var errAbsent = errors.New("has no such document")

// ParseURL takes only what a browser and the server read in the same way.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || len(address) > mostURL || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil ||
		strings.ContainsFunc(address+u.Host, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' || r == '#' }) {
		return nil, fmt.Errorf("%+.200q is not an https:// URL in ASCII with no login and no fragment", address)
	}
	return u, nil
}

// guarded sends each request by a tenant's route. All count as confidential, since the documents say where secrets go.
type guarded struct{ outbound.Route }

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	transport := g.Transport(request.URL, true)
	transport.DisableKeepAlives = true
	return transport.RoundTrip(request)
}

// send follows a redirect only within an origin. body may be nil.
func (g guarded) send(ctx context.Context, method, address, accept string, body []byte) (*http.Response, error) {
	if _, err := ParseURL(address); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if request.Header.Set("Accept", accept); body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	client := http.Client{Transport: g, CheckRedirect: func(next *http.Request, before []*http.Request) error {
		if len(before) > mostRedirects || outbound.Origin(next.URL) != outbound.Origin(request.URL) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, unreachable(request.URL, failure.Err)
	}
	return response, err
}

func unreachable(u *url.URL, cause error) error {
	if errors.Is(cause, context.DeadlineExceeded) {
		return fmt.Errorf("%.200s has not answered in time; try again", u.Host)
	}
	return fmt.Errorf("cannot reach %.200s: %.500s", u.Host, cause.Error())
}

// fetch reads the first of some addresses that has a JSON document.
func fetch[T any](ctx context.Context, g guarded, addresses []string) (document *T, err error) {
	for _, address := range addresses {
		response, err := g.send(ctx, http.MethodGet, address, "application/json", nil)
		if err != nil {
			return nil, err
		}
		// Many sites answer an unknown path with their front page.
		found := response.StatusCode == http.StatusOK && decode(response, &document) == nil && document != nil
		_ = response.Body.Close() // it was only read
		if found {
			return document, nil
		} else if document = nil; response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
			return nil, fmt.Errorf("%.200s answered %d; try again", address, response.StatusCode)
		}
	}
	return nil, fmt.Errorf("%.200s %w", addresses[0], errAbsent)
}

func decode(response *http.Response, into any) error {
	return json.NewDecoder(io.LimitReader(response.Body, mostDocument)).Decode(into)
}

// reach holds an address to the route's rules without sending it anything.
func (g guarded) reach(ctx context.Context, address string) error {
	u, err := ParseURL(address)
	if err != nil {
		return err
	}
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	conn, err := g.Transport(u, true).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), port))
	if err != nil {
		return unreachable(u, err)
	}
	_ = conn.Close() // nothing was sent
	return nil
}
