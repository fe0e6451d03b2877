package vault

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	leastSecret, mostSecret = 8, 16 << 10
	secretRule              = "must be one line of printable ASCII with no blanks around it, from 8 characters to 16384"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w{0,127}$`)
	// A placeholder in one of these would break the sandbox.
	reservedName = regexp.MustCompile(`^(PATH|HOME|PWD|SHELL|USER|LOGNAME|TMPDIR|BASH_ENV|(PADDOCK|LD|GIT_CONFIG|SSL_CERT)_.*|(?i:(https?|all|no)_proxy))$`)
)

// edit applies an auth field. It keeps the first error, and none quotes a secret.
type edit struct {
	auth    *wire.CredentialAuth
	secrets secrets
	// fresh is set for a create, which needs the fields that an update may not have.
	fresh bool
	err   error
}

type text = wire.Field[string]

func (e *edit) fail(field, format string, args ...any) {
	if e.err == nil {
		e.err = wire.Invalid("auth.%s: %s", field, fmt.Sprintf(format, args...))
	}
}

func (e *edit) apply(data json.RawMessage) error {
	kind, err := wire.Variant(data, "auth")
	if err != nil {
		return err
	}
	if !e.fresh && kind != e.auth.Type {
		return wire.Invalid("auth.type: cannot change from %s; make another credential", e.auth.Type)
	}
	switch e.auth.Type = kind; kind {
	case wire.StaticBearer:
		err = e.bearer(data)
	case wire.MCPOAuth:
		err = e.oauth(data)
	case wire.EnvironmentVariable:
		err = e.variable(data)
	default:
		err = wire.Invalid("auth.type: must be static_bearer, mcp_oauth or environment_variable")
	}
	return cmp.Or(err, e.err)
}

// validSecret takes a value that a header can carry, and that is long enough to be masked.
func validSecret(value string) bool {
	return len(value) >= leastSecret && len(value) <= mostSecret && strings.TrimSpace(value) == value && printable(value)
}

func printable(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
}

func (e *edit) secret(field string, given text, into *string) {
	value := given.Value
	switch {
	case !given.Set() && *into == "":
		e.fail(field, "is required")
	case !given.Set():
	case !validSecret(value):
		e.fail(field, "%s", secretRule)
	default:
		*into = value
	}
}

// fixed takes a value that is given once. It reports whether that is now.
func (e *edit) fixed(field string, given text, into *string) bool {
	switch {
	case !e.fresh && given.Given:
		e.fail(field, "cannot change; make another credential")
	case e.fresh && (given.Value == "" || len(given.Value) > 2048):
		e.fail(field, "is required, and may have 2048 characters")
	case e.fresh:
		*into = given.Value
		return true
	}
	return false
}

func (e *edit) address(field string, given text, into *string) {
	if !e.fixed(field, given, into) {
		return
	}
	if u, err := url.Parse(*into); err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || u.Fragment != "" {
		e.fail(field, "must be an https:// URL with no login and no fragment")
	}
}

func (e *edit) bearer(data json.RawMessage) error {
	var p struct {
		Type  string `json:"type"`
		URL   text   `json:"mcp_server_url"`
		Token text   `json:"token"`
	}
	err := wire.Decode(data, &p, "auth")
	e.address("mcp_server_url", p.URL, &e.auth.MCPServerURL)
	e.secret("token", p.Token, &e.secrets.Value)
	return err
}

type refreshParams struct {
	ClientID text `json:"client_id"`
	Endpoint text `json:"token_endpoint"`
	Token    text `json:"refresh_token"`
	Resource text `json:"resource"`
	Scope    text `json:"scope"`
	Auth     *struct {
		Type   string `json:"type"`
		Secret text   `json:"client_secret"`
	} `json:"token_endpoint_auth"`
}

func (e *edit) oauth(data json.RawMessage) error {
	var p struct {
		Type      string         `json:"type"`
		URL       text           `json:"mcp_server_url"`
		Token     text           `json:"access_token"`
		ExpiresAt *time.Time     `json:"expires_at"`
		Refresh   *refreshParams `json:"refresh"`
	}
	err := wire.Decode(data, &p, "auth")
	e.address("mcp_server_url", p.URL, &e.auth.MCPServerURL)
	e.secret("access_token", p.Token, &e.secrets.Value)
	if p.ExpiresAt != nil {
		if e.auth.ExpiresAt = new(p.ExpiresAt.UTC()); !p.ExpiresAt.After(time.Now()) {
			e.fail("expires_at", "must be in the future")
		}
	}
	if p.Refresh != nil {
		e.refresh(*p.Refresh)
	}
	return err
}

func (e *edit) refresh(p refreshParams) {
	if e.fresh {
		e.auth.Refresh = new(wire.OAuthRefresh)
	} else if e.auth.Refresh == nil {
		e.fail("refresh", "cannot be added later; make another credential")
		return
	}
	r := e.auth.Refresh
	e.fixed("refresh.client_id", p.ClientID, &r.ClientID)
	e.address("refresh.token_endpoint", p.Endpoint, &r.TokenEndpoint)
	e.secret("refresh.refresh_token", p.Token, &e.secrets.RefreshToken)
	if p.Resource.Value != "" {
		r.Resource = new(string)
		e.fixed("refresh.resource", p.Resource, r.Resource)
	}
	if p.Scope.Set() {
		if r.Scope = &p.Scope.Value; p.Scope.Value == "" {
			r.Scope = nil
		}
	}
	const at = "refresh.token_endpoint_auth"
	switch {
	case p.Auth == nil && !e.fresh:
	case p.Auth == nil:
		e.fail(at, "is required")
	case p.Auth.Type == "none" && e.fresh && !p.Auth.Secret.Given:
		r.TokenEndpointAuth.Type = "none"
	case p.Auth.Type != "client_secret_basic" && p.Auth.Type != "client_secret_post":
		e.fail(at+".type", "must be client_secret_basic or client_secret_post, or for a new credential none, without a client_secret")
	case r.TokenEndpointAuth.Type == "none":
		e.fail(at, "this credential has no client secret; make another")
	default:
		// An update keeps the type, whichever it names.
		r.TokenEndpointAuth.Type = cmp.Or(r.TokenEndpointAuth.Type, p.Auth.Type)
		e.secret(at+".client_secret", p.Auth.Secret, &e.secrets.ClientSecret)
	}
}

func (e *edit) variable(data json.RawMessage) error {
	var p struct {
		Type       string                     `json:"type"`
		Name       text                       `json:"secret_name"`
		Value      text                       `json:"secret_value"`
		Networking *wire.CredentialNetworking `json:"networking"`
		Location   struct {
			Header *bool `json:"header"`
			Body   bool  `json:"body"`
		} `json:"injection_location"`
	}
	if err := wire.Decode(data, &p, "auth"); err != nil {
		return err
	}
	if e.fixed("secret_name", p.Name, &e.auth.SecretName) && (!variableName.MatchString(p.Name.Value) || reservedName.MatchString(p.Name.Value)) {
		e.fail("secret_name", "must be a variable's name of up to 128 letters, digits and _, and not one that the sandbox sets, such as PATH")
	}
	e.secret("secret_value", p.Value, &e.secrets.Value)
	if p.Location.Body {
		return wire.Unsupported("auth.injection_location.body", "secrets are put only into headers")
	}
	if header := p.Location.Header; header != nil && !*header {
		e.fail("injection_location.header", "must be true, since secrets are put only into headers")
	}
	e.auth.InjectionLocation = &wire.InjectionLocation{Header: true}
	if e.auth.Networking = cmp.Or(p.Networking, e.auth.Networking); e.auth.Networking == nil {
		e.fail("networking", "is required")
	} else {
		e.hosts(*e.auth.Networking)
	}
	return nil
}

func (e *edit) hosts(n wire.CredentialNetworking) {
	const most = 16
	switch count := len(n.AllowedHosts); {
	case n.Type != "limited" && n.Type != "unrestricted":
		e.fail("networking.type", "must be limited or unrestricted")
	case n.Type == "unrestricted" && n.AllowedHosts != nil:
		e.fail("networking.allowed_hosts", "goes only with the type limited")
	case n.Type == "limited" && (count == 0 || count > most):
		e.fail("networking.allowed_hosts", "must have 1 to %d hosts", most)
	}
	for i, host := range n.AllowedHosts {
		_, err := policy.ParseHostRule(host)
		if _, notAddr := netip.ParseAddr(host); err != nil || strings.ContainsAny(host, ":/") || notAddr != nil && strings.Trim(host, "*.") == "" {
			e.fail(fmt.Sprintf("networking.allowed_hosts[%d]", i), "must be a name, *.name or an IPv4 address, with no port")
		}
	}
}
