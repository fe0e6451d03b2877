package vault

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/server/outbound"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const refreshTime = 20 * time.Second

// refreshError holds no secret.
type refreshError struct {
	outcome wire.RefreshOutcome
	cause   string
}

func (e *refreshError) Error() string { return "the OAuth token could not be renewed: " + e.cause }

// refresh is one that is under way.
type refresh struct {
	done  chan struct{}
	token string
	err   error
}

// renew replaces the access token old. Servers accept a refresh token once, so all who ask share
// one exchange, and it is carried through even if they give up.
func (k *Keeper) renew(ctx context.Context, workspace, id, old string) (string, error) {
	k.mu.Lock()
	r := k.refreshing[id]
	if r == nil {
		if r = (&refresh{done: make(chan struct{})}); k.refreshing == nil {
			k.refreshing = map[string]*refresh{}
		}
		k.refreshing[id] = r
		go func() {
			r.token, r.err = k.renewNow(context.WithoutCancel(ctx), workspace, id, old)
			k.mu.Lock()
			defer k.mu.Unlock()
			delete(k.refreshing, id)
			close(r.done)
		}()
	}
	k.mu.Unlock()
	select {
	case <-r.done:
		return r.token, r.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// Close waits for the refreshes that are under way, whose new tokens would otherwise be lost.
func (k *Keeper) Close() {
	for {
		var pending *refresh
		k.mu.Lock()
		for _, pending = range k.refreshing {
			break
		}
		k.mu.Unlock()
		if pending == nil {
			return
		}
		<-pending.done
	}
}

func (k *Keeper) load(tx *store.Tx, id string) (r *Record, s secrets, err error) {
	if r, err = Credentials.Get(tx, id); err != nil {
		return nil, s, err
	}
	if r.Credential.ArchivedAt != nil {
		return nil, s, wire.Invalid("credential_id: %s is archived", id)
	}
	s, err = k.open(tx, r)
	return r, s, err
}

func (k *Keeper) renewNow(ctx context.Context, workspace, id, old string) (string, error) {
	claimed, used, until, err := k.claim(ctx, workspace, id, old)
	// A reconnection may have left it without a way to renew.
	if err != nil || used.Value != old || claimed.Credential.Auth.Refresh == nil {
		return used.Value, err
	}
	// A replica that has stood still for longer sends nothing.
	asking, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {used.RefreshToken}}
	granted, err := exchange(asking, k.Route(workspace), *claimed.Credential.Auth.Refresh, form, used.ClientSecret, used.Value, used.RefreshToken)
	if err != nil {
		if claimed.Renewal != "" {
			_ = k.DB.Write(ctx, workspace, func(tx *store.Tx) error { return release(tx, claimed) }) // or else it lapses
		}
		return "", err
	}
	var s secrets
	err = k.keep(ctx, workspace, func(tx *store.Tx) (err error) {
		if err := release(tx, claimed); err != nil {
			return err
		}
		// What the user has set meanwhile wins.
		var r *Record
		if r, s, err = k.load(tx, id); err != nil || s.RefreshToken != used.RefreshToken {
			return err
		}
		s.RefreshToken, r.Credential.UpdatedAt = cmp.Or(granted.RefreshToken, s.RefreshToken), wire.Now()
		if s.Value == used.Value {
			s.Value, r.Credential.Auth.ExpiresAt = granted.AccessToken, granted.expiry()
		}
		return k.save(tx, r, s)
	})
	return s.Value, err
}

type grant struct {
	AccessToken  string `json:"access_token"`
	RefreshToken string `json:"refresh_token"`
	TokenType    string `json:"token_type"`
	// Some servers send a string.
	ExpiresIn json.RawMessage `json:"expires_in"`
}

func (g grant) expiry() *time.Time {
	life, err := time.ParseDuration(strings.Trim(string(g.ExpiresIn), `"`) + "s")
	if err != nil || life <= 0 {
		return nil
	}
	return new(wire.Now().Add(life))
}

// exchange asks a token endpoint for the grant in form. No error shows clientSecret, or what is hidden.
func exchange(ctx context.Context, route outbound.Route, r wire.OAuthRefresh, form url.Values, clientSecret string, hidden ...string) (g grant, err error) {
	hidden = append(hidden, clientSecret, url.QueryEscape(clientSecret))
	ctx, cancel := context.WithTimeout(ctx, refreshTime)
	defer cancel()
	request, err := tokenRequest(ctx, r, form, clientSecret)
	if err != nil {
		return g, err
	}
	// A bare transport follows no redirect, which would take the secrets elsewhere.
	transport := route.Transport(request.URL, true)
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return g, &refreshError{wire.RefreshOutcome{Status: "connect_error"}, secret.Redact(err.Error(), hidden...)}
	}
	if response.StatusCode != http.StatusOK {
		refusal := outbound.Excerpt(response, hidden...)
		return g, &refreshError{wire.RefreshOutcome{Status: "failed", HTTPResponse: refusal}, fmt.Sprintf("its endpoint answered %d: %.200q", refusal.StatusCode, refusal.Body)}
	}
	defer response.Body.Close()
	if json.NewDecoder(io.LimitReader(response.Body, 128<<10)).Decode(&g) != nil || g.AccessToken == "" {
		// The body is not shown, since it may hold a token.
		return g, &refreshError{wire.RefreshOutcome{Status: "failed"}, "its endpoint did not answer with an access_token in JSON"}
	}
	return g, nil
}

func tokenRequest(ctx context.Context, r wire.OAuthRefresh, form url.Values, clientSecret string) (*http.Request, error) {
	for name, value := range map[string]*string{"scope": r.Scope, "resource": r.Resource} {
		if value != nil {
			form.Set(name, *value)
		}
	}
	method := r.TokenEndpointAuth.Type
	if method != "client_secret_basic" {
		form.Set("client_id", r.ClientID)
	}
	if method == "client_secret_post" {
		form.Set("client_secret", clientSecret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.TokenEndpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	if method == "client_secret_basic" {
		request.SetBasicAuth(url.QueryEscape(r.ClientID), url.QueryEscape(clientSecret))
	}
	return request, nil
}
