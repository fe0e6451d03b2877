package mcpclient

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/server/outbound"
	"github.com/paddock/paddock/internal/server/wire"
)

// mostMessage bounds what a server says in one answer.
const mostMessage = 8 << 20

// courier carries the requests for one server. It adds the token, and keeps them to the server's origin,
// whatever a redirect or an SSE endpoint event says.
type courier struct {
	address             string
	origin              string
	tokens              Tokens
	plain, confidential *http.Transport
	used                func(serverURL string, err error)

	mu sync.Mutex
	// sent are the latest tokens, to be masked.
	sent []string
	last trouble
}

// trouble is why a request has failed. The SDK's errors do not keep that.
type trouble struct {
	response *wire.HTTPResponse
	err      error
	noToken  bool
}

func (t trouble) unauthorised() bool {
	return t.noToken || t.response != nil && (t.response.StatusCode == http.StatusUnauthorized || t.response.StatusCode == http.StatusForbidden)
}

func newCourier(address string, route outbound.Route, tokens Tokens) *courier {
	u, err := url.Parse(address)
	if err != nil {
		u = new(url.URL) // no request can be made of it either
	}
	return &courier{address: address, origin: outbound.Origin(u), tokens: tokens, used: route.Used, plain: route.Transport(u, false), confidential: route.Transport(u, true)}
}

func (c *courier) trouble() trouble {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

func (c *courier) note(t trouble) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = t
	return t.err
}

func (c *courier) secrets() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.sent)
}

func (c *courier) redact(text string) string { return secret.Redact(text, c.secrets()...) }

func (c *courier) RoundTrip(request *http.Request) (*http.Response, error) {
	if to := outbound.Origin(request.URL); to != c.origin {
		return nil, c.note(trouble{err: fmt.Errorf("it leads on to another site, %.200s; name that one in the agent", to)})
	}
	token, err := c.tokens.Token(request.Context(), c.address, "")
	if err != nil {
		return nil, c.note(trouble{err: err, noToken: true})
	}
	response, err := c.send(request, token)
	// A 401 has done nothing, so the request may go again.
	if err == nil && response.StatusCode == http.StatusUnauthorized && token != "" {
		renewed, renewErr := c.tokens.Token(request.Context(), c.address, token)
		if renewErr != nil || renewed != token {
			_ = response.Body.Close() // it is not read
			if renewErr != nil {
				return nil, c.note(trouble{err: renewErr, noToken: true})
			}
			response, err = c.send(request, renewed)
		}
	}
	if err != nil {
		return nil, c.note(trouble{err: err})
	}
	return c.bound(response), nil
}

func (c *courier) send(original *http.Request, token string) (response *http.Response, err error) {
	request := original.Clone(original.Context())
	if original.GetBody != nil {
		if request.Body, err = original.GetBody(); err != nil {
			return nil, err
		}
	}
	if token == "" {
		return c.plain.RoundTrip(request)
	}
	c.mu.Lock()
	if !slices.Contains(c.sent, token) {
		c.sent = append(c.sent[max(0, len(c.sent)-7):], token)
	}
	c.mu.Unlock()
	request.Header.Set("Authorization", "Bearer "+token)
	response, err = c.confidential.RoundTrip(request)
	if c.used != nil {
		c.used(c.address, err)
	}
	return response, err
}

// bound notes a refusal, and limits any other body but an event stream, whose events the SDK limits.
func (c *courier) bound(response *http.Response) *http.Response {
	if response.StatusCode >= http.StatusBadRequest {
		refusal := outbound.Excerpt(response, c.secrets()...)
		_ = c.note(trouble{response: refusal})
		response.Body, response.ContentLength = io.NopCloser(strings.NewReader(refusal.Body)), -1
	} else if kind, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";"); response.StatusCode != http.StatusOK || kind != "text/event-stream" {
		response.Body = http.MaxBytesReader(nil, response.Body, mostMessage)
	}
	return response
}

// explain words an operation's error with what the SDK has dropped of it.
func (t trouble) explain(err error) string {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fmt.Sprintf("its answer has more than %d MiB", mostMessage>>20)
	}
	switch {
	case t.err != nil:
		return t.err.Error()
	case t.unauthorised():
		return fmt.Sprintf("it answered %d; check that one of the session's vaults has a credential for its URL", t.response.StatusCode)
	case t.response != nil:
		return fmt.Sprintf("it answered %d: %.200q", t.response.StatusCode, t.response.Body)
	}
	return err.Error()
}
