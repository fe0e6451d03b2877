package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/oauth/oauthtest"
	"github.com/paddock/paddock/internal/server/outbound"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

type (
	quirks   = oauthtest.Quirks
	document = oauthtest.Document
	params   = wire.OAuthFlowParams
)

// flowRig has a vault, and a route that leads to one site alone.
type flowRig struct {
	*Keeper
	t    *testing.T
	site *oauthtest.Site
}

func newFlowRig(t *testing.T, q quirks) *flowRig {
	k, _ := newKeeper(t)
	r := &flowRig{k, t, oauthtest.Start(t, q)}
	k.Route = func(string) outbound.Route {
		return outbound.Route{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if !slices.Contains(r.site.Addresses, address) {
				return nil, errors.New("denied")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}}
	}
	must(t, r.write(func(tx *store.Tx) error { return Vaults.Put(tx, &wire.Vault{ID: "v"}) }))
	return r
}

func (r *flowRig) write(f func(*store.Tx) error) error { return r.DB.Write(r.t.Context(), "ours", f) }

func (r *flowRig) begin(p params) (*Flow, error) {
	if p.CredentialID == "" {
		p.MCPServerURL = r.site.MCP
	}
	f, err := r.Prepare(r.t.Context(), Asker{"ours", "key", &url.URL{Scheme: "http", Host: "localhost", Path: "/back"}}, "v", p)
	if err != nil {
		return nil, err
	}
	return f, r.write(f.Begin)
}

func (r *flowRig) choose(f *Flow, choice string) wire.OAuthAnswer {
	q := oauthtest.Choose(r.t, f.Shown.AuthorizationURL, choice).Query()
	return wire.OAuthAnswer{State: q.Get("state"), Code: q.Get("code"), Issuer: new(q.Get("iss")), Error: q.Get("error"), ErrorDescription: q.Get("error_description")}
}

func (r *flowRig) finish(answer wire.OAuthAnswer) (c *wire.Credential, err error) {
	keep, err := r.Redeem(r.t.Context(), "ours", "key", answer)
	if err != nil {
		return nil, err
	}
	err = r.write(func(tx *store.Tx) (err error) {
		c, err = keep(tx)
		return err
	})
	return c, err
}

func (r *flowRig) connect(p params) (*Flow, *wire.Credential, error) {
	f, err := r.begin(p)
	if err != nil {
		return nil, nil, err
	}
	c, err := r.finish(r.choose(f, "allow"))
	return f, c, err
}

// wantRenews ends the access token, and checks that another is had and works.
func (r *flowRig) wantRenews(c *wire.Credential) {
	r.t.Helper()
	r.site.Expire(false)
	v, err := r.Validate(r.t.Context(), "ours", "v", c.ID)
	if must(r.t, err); v.Status != "valid" || v.Refresh.Status != "succeeded" {
		r.t.Errorf("got %s after %+v", v.Status, v.Refresh)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if _, worded := errors.AsType[*wire.Error](err); !worded || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	} else if strings.Contains(err.Error(), oauthtest.Mark) || strings.Contains(err.Error(), "code-") {
		t.Errorf("a secret is in %v", err)
	}
}

func setting(name, field string, value any) quirks {
	return quirks{Edit: map[string]func(document){name: func(d document) { d[field] = value }}}
}

func TestConnectingFindsEveryKindOfProvider(t *testing.T) {
	const resource, methods, all = "/.well-known/oauth-protected-resource", "token_endpoint_auth_methods_supported", "issues:read issues:write"
	own := params{ClientID: oauthtest.OwnID, ClientSecret: oauthtest.OwnSecret}
	for name, c := range map[string]struct {
		quirks
		params
		scope, method string
	}{
		"a challenge":          {scope: "issues:read", method: "none"},
		"among others":         {quirks: quirks{Challenge: `Basic realm="a, b", bearer resource_metadata="{site}/moved?to=/about"`}, scope: all, method: "none"},
		"metadata at the path": {quirks: quirks{Challenge: "Bearer", ResourcePath: resource + "/tools/mcp"}, scope: all, method: "none"},
		"metadata at the root": {quirks: quirks{Challenge: `"`, ResourcePath: resource}, scope: all, method: "none"},
		"its own provider":     {quirks: quirks{Challenge: "Bearer", OneOrigin: true}, method: "none"},
		"a tenant":             {quirks: quirks{IssuerPath: "/t", ProviderPath: "/.well-known/oauth-authorization-server/t"}, scope: "issues:read", method: "none"},
		"OpenID":               {quirks: quirks{IssuerPath: "/", ProviderPath: "/.well-known/openid-configuration"}, scope: "issues:read", method: "none"},
		"OpenID, inserted":     {quirks: quirks{IssuerPath: "/t", ProviderPath: "/.well-known/openid-configuration/t"}, scope: "issues:read", method: "none"},
		"OpenID, appended":     {quirks: quirks{IssuerPath: "/t", ProviderPath: "/t/.well-known/openid-configuration"}, scope: "issues:read", method: "none"},
		"offline access":       {quirks: setting("provider", "scopes_supported", []string{"offline_access"}), scope: "issues:read offline_access", method: "none"},
		"a secret by default":  {quirks: setting("provider", methods, nil), scope: "issues:read", method: "client_secret_basic"},
		"a secret in the form": {quirks: setting("provider", methods, []string{"client_secret_post"}), scope: "issues:read", method: "client_secret_post"},
		"the user's client":    {quirks: setting("provider", "registration_endpoint", nil), params: own, scope: "issues:read", method: "client_secret_basic"},
		"the user's scope":     {params: params{Scope: " a  b "}, scope: "a b", method: "none"},
		"a resource above": {scope: "issues:read", method: "none", quirks: quirks{Edit: map[string]func(document){
			"resource": func(d document) { d["resource"] = strings.TrimSuffix(d["resource"].(string), "tools/mcp") },
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newFlowRig(t, c.quirks)
			f, made, err := r.connect(c.params)
			must(t, err)
			page, _ := url.Parse(f.Shown.AuthorizationURL)
			if scope, method := page.Query().Get("scope"), made.Auth.Refresh.TokenEndpointAuth.Type; scope != c.scope || method != c.method || made.Auth.ExpiresAt == nil {
				t.Errorf("got the scope %q, the method %s and the end %v", scope, method, made.Auth.ExpiresAt)
			}
			r.wantRenews(made)

			r.site.Expire(true)
			again, remade, err := r.connect(params{CredentialID: made.ID})
			if must(t, err); remade.ID != made.ID || again.Shown.Scope != c.scope || (remade.Auth.Refresh.ClientID == made.Auth.Refresh.ClientID) != (c.ClientID != "") {
				t.Errorf("reconnecting gives %+v with the scope %q", remade, again.Shown.Scope)
			}
			r.wantRenews(remade)
		})
	}
}

func TestConnectingRefusesAProviderThatIsWrong(t *testing.T) {
	// It is the test's own, and the route does not allow it.
	elsewhere := oauthtest.Start(t, quirks{})
	sibling := func(d document) { d["resource"] = strings.TrimSuffix(d["resource"].(string), "cp") }
	type refusal struct {
		quirks
		want string
	}
	cases := []refusal{
		{quirks{Challenge: "Bearer"}, "does not say how to sign in"},
		{quirks{ResourcePath: "/other"}, "has no such document"},
		{quirks{ProviderPath: "/other"}, "has no such document"},
		{quirks{Challenge: `Bearer resource_metadata="` + elsewhere.MCP + `"`}, "denied"},
		{quirks{Challenge: `Bearer resource_metadata="{site}/moved?to=` + elsewhere.Issuer + `"`}, "has no such document"},
		{quirks{Challenge: `Bearer resource_metadata="ftp://127.0.0.1/a"`}, "not an https:// URL"},
		{quirks{Challenge: `Bearer resource_metadata="{site}/about", scope="` + strings.Repeat("a", mostScope+1) + `"`}, "scope: is required"},
		{quirks{Edit: map[string]func(document){"resource": sibling}}, "is for another server"},
		{setting("resource", "resource", elsewhere.MCP), "is for another server"},
		{setting("resource", "resource", nil), "is for another server"},
		{setting("resource", "a", strings.Repeat("a", 256<<10)), "has no such document"},
		{setting("resource", "authorization_servers", nil), "names no authorization server"},
		{setting("resource", "authorization_servers", []string{elsewhere.Issuer}), "denied"},
		{setting("provider", "issuer", elsewhere.Issuer), "names another issuer"},
		{setting("provider", "code_challenge_methods_supported", []string{"plain"}), "S256"},
		{setting("provider", "code_challenge_methods_supported", nil), "S256"},
		{setting("provider", "registration_endpoint", nil), "client_id: is required"},
		{setting("client", "error", "not_for_you"), "not_for_you"},
		{setting("client", "client_id", "a\nb"), "cannot be used"},
		{setting("token", "token_type", "DPoP"), "not a bearer token"},
		{setting("token", "access_token", oauthtest.Mark+"\r\nA: b"), "cannot be kept"},
		{setting("token", "access_token", nil), "did not answer with an access_token"},
	}
	for _, endpoint := range []string{"authorization_endpoint", "token_endpoint", "registration_endpoint"} {
		cases = append(cases, refusal{setting("provider", endpoint, elsewhere.Issuer+"/register"), "denied"})
		for _, address := range []string{"javascript:alert(1)", "app://a/b", "/relative", "https://a@" + elsewhere.Addresses[0], elsewhere.Issuer + `/\a`, elsewhere.Issuer + "/#"} {
			cases = append(cases, refusal{setting("provider", endpoint, address), "not an https:// URL"})
		}
	}
	r := newFlowRig(t, quirks{})
	for _, c := range cases {
		r.site = oauthtest.Start(t, c.quirks)
		_, _, err := r.connect(params{})
		wantError(t, err, c.want)
	}
	if seen := elsewhere.Seen(); seen != "" {
		t.Errorf("a server that is not allowed has seen %s", seen)
	}
	r.site = elsewhere
	_, _, err := r.connect(params{})
	must(t, err)
}

func TestAnAnswerIsCheckedBeforeItsCodeIsSent(t *testing.T) {
	r := newFlowRig(t, quirks{})
	own := params{ClientID: oauthtest.OwnID, ClientSecret: oauthtest.OwnSecret}
	for _, c := range []struct {
		choice, want string
		change       func(*Flow, *wire.OAuthAnswer)
	}{
		{"deny", "access_denied", func(*Flow, *wire.OAuthAnswer) {}},
		{"impostor", "iss: the answer comes from", func(*Flow, *wire.OAuthAnswer) {}},
		{"impostor", "iss: the answer comes from", func(f *Flow, _ *wire.OAuthAnswer) { f.NamesIssuer = false }},
		{"deny", "iss: the answer comes from", func(_ *Flow, a *wire.OAuthAnswer) { *a.Issuer += "/" }},
		{"allow", "does not name its issuer", func(_ *Flow, a *wire.OAuthAnswer) { a.Issuer = nil }},
		{"allow", "code: the answer has none", func(_ *Flow, a *wire.OAuthAnswer) { a.Code = "" }},
		{"allow", "another key", func(f *Flow, _ *wire.OAuthAnswer) { f.KeyID = "another" }},
		{"allow", "more than 10 minutes", func(f *Flow, _ *wire.OAuthAnswer) { f.Shown.ExpiresAt = time.Now() }},
	} {
		f, err := r.begin(own)
		must(t, err)
		answer := r.choose(f, c.choice)
		c.change(f, &answer)
		must(t, r.write(func(tx *store.Tx) error { return Flows.Put(tx, f) }))
		_, err = r.finish(answer)
		wantError(t, err, c.want)
		_, err = r.finish(answer)
		wantError(t, err, "each is used once")
	}
	if seen := r.site.Seen(); seen != "" {
		t.Errorf("the provider has seen %s", seen)
	}

	// One flow's code is no good in another, and the provider's echo of it is masked.
	first, err := r.begin(own)
	must(t, err)
	second, err := r.begin(own)
	must(t, err)
	answer := r.choose(first, "allow")
	answer.State = second.Shown.ID
	_, err = r.finish(answer)
	wantError(t, err, "invalid_grant")

	// A provider that has not promised an iss may leave it out.
	answer = r.choose(first, "allow")
	first.NamesIssuer, answer.Issuer = false, nil
	must(t, r.write(func(tx *store.Tx) error { return Flows.Put(tx, first) }))
	_, err = r.finish(answer)
	must(t, err)
	_, err = r.begin(own)
	wantError(t, err, "is already for")
}

func TestReconnectingKeepsAClientToItsProvider(t *testing.T) {
	var moved, renews atomic.Bool
	renews.Store(true)
	r := newFlowRig(t, quirks{Edit: map[string]func(document){
		"provider": func(d document) {
			if moved.Load() {
				d["token_endpoint"] = fmt.Sprint(d["token_endpoint"], "?moved")
			}
		},
		"token": func(d document) {
			if !renews.Load() {
				clear(d)
				d["access_token"] = "a-lasting-token"
			}
		},
	}})
	_, made, err := r.connect(params{ClientID: oauthtest.OwnID, ClientSecret: oauthtest.OwnSecret, DisplayName: "Tracker"})
	must(t, err)
	again := params{CredentialID: made.ID}
	moved.Store(true)
	_, err = r.begin(again)
	wantError(t, err, "client belongs to")
	moved.Store(false)

	renews.Store(false)
	_, made, err = r.connect(again)
	if must(t, err); made.Auth.Refresh != nil || made.Auth.ExpiresAt != nil || *made.DisplayName != "Tracker" {
		t.Errorf("got %+v", made)
	}
	if token, err := r.renew(t.Context(), "ours", made.ID, "a-lasting-token"); token != "a-lasting-token" || err != nil {
		t.Errorf("a renewal that was asked for earlier gives %q, %v", token, err)
	}
	renews.Store(true)
	_, made, err = r.connect(again)
	must(t, err)
	r.wantRenews(made)

	// What is archived meanwhile stays so.
	f, err := r.begin(again)
	must(t, err)
	must(t, r.write(func(tx *store.Tx) error { return Archive(tx, &Record{Credential: *made}) }))
	_, err = r.finish(r.choose(f, "allow"))
	wantError(t, err, "is archived")
}

func TestFlowsAreFewAndSealed(t *testing.T) {
	r := newFlowRig(t, quirks{})
	must(t, r.write(func(tx *store.Tx) error {
		return errors.Join(
			Flows.Put(tx, &Flow{KeyID: "another", Shown: wire.OAuthFlow{ID: "old"}}),
			Flows.Put(tx, &Flow{KeyID: "another", Shown: wire.OAuthFlow{ID: "waiting", ExpiresAt: time.Now().Add(time.Hour)}}))
	}))
	want := []string{"waiting"}
	for range mostFlows + 1 {
		f, err := r.begin(params{ClientID: oauthtest.OwnID, ClientSecret: oauthtest.OwnSecret})
		must(t, err)
		want = append(want, f.Shown.ID)
		s, err := r.openFlow("ours", f)
		stored, _ := json.Marshal(f)
		if must(t, err); strings.Contains(string(stored)+string(f.Sealed), s.Verifier) || strings.Contains(string(stored)+string(f.Sealed), oauthtest.OwnSecret) {
			t.Errorf("a secret is in %s", stored)
		}
	}
	var got []string
	must(t, r.write(func(tx *store.Tx) error {
		flows, _, err := Flows.List(tx, store.Query{OldestFirst: true})
		for _, f := range flows {
			got = append(got, f.Shown.ID)
		}
		return err
	}))
	if want = slices.Delete(want, 1, 2); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
