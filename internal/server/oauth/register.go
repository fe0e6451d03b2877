package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/paddock/paddock/internal/server/outbound"
)

// The ways in which a client shows the token endpoint who it is.
const (
	public      = "none"
	secretBasic = "client_secret_basic"
	secretPost  = "client_secret_post"
)

// Client is Paddock as a provider knows it.
type Client struct {
	ID, Secret string
	// Method is its token_endpoint_auth_method.
	Method string
}

// Format keeps the secret out of every message.
func (c Client) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte(c.ID)) }

// Client returns one that was registered by hand. secret may be "".
func (p *Provider) Client(id, secret string) Client {
	if secret == "" {
		return Client{ID: id, Method: public}
	}
	return Client{id, secret, p.method(secretBasic, secretPost)}
}

// method is the first of some that the provider lists, or else RFC 8414's default.
func (p *Provider) method(choices ...string) string {
	for _, method := range choices {
		if slices.Contains(p.TokenEndpointAuthMethodsSupported, method) {
			return method
		}
	}
	return secretBasic
}

// Register makes a new client (RFC 7591).
func (p *Provider) Register(ctx context.Context, route outbound.Route, redirect *url.URL, scope string) (Client, error) {
	if p.RegistrationEndpoint == "" {
		return Client{}, errors.New("does not register clients by itself")
	}
	wanted := &oauthex.ClientRegistrationMetadata{
		ClientName: "Paddock", RedirectURIs: []string{redirect.String()}, Scope: scope, ApplicationType: "web",
		GrantTypes: []string{"authorization_code"}, ResponseTypes: []string{"code"}, TokenEndpointAuthMethod: p.method(public, secretBasic, secretPost),
	}
	if len(p.GrantTypesSupported) == 0 || slices.Contains(p.GrantTypesSupported, "refresh_token") {
		wanted.GrantTypes = append(wanted.GrantTypes, "refresh_token")
	}
	if redirect.Scheme == "http" { // which is on loopback
		wanted.ApplicationType = "native"
	}
	body, _ := json.Marshal(wanted) // strings always encode
	response, err := guarded{route}.send(ctx, http.MethodPost, p.RegistrationEndpoint, "application/json", body)
	if err != nil {
		return Client{}, fmt.Errorf("could not be asked for a client: %w", err)
	}
	defer response.Body.Close()
	// Only these are read, so that an odd value among the rest does no harm.
	var answer struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
		Method string `json:"token_endpoint_auth_method"`
		oauthex.ClientRegistrationError
	}
	if err := decode(response, &answer); err != nil || response.StatusCode/100 != 2 || answer.ID == "" {
		return Client{}, fmt.Errorf("has not registered a client: it answered %d %+.200q", response.StatusCode, strings.TrimSpace(answer.ErrorCode+" "+answer.ErrorDescription))
	}
	switch method := cmp.Or(answer.Method, wanted.TokenEndpointAuthMethod); {
	case answer.Secret == "" || answer.Method == public:
		return p.Client(answer.ID, ""), nil
	case method == secretBasic || method == secretPost:
		return Client{answer.ID, answer.Secret, method}, nil
	case method == public: // it has given a secret all the same
		return p.Client(answer.ID, answer.Secret), nil
	default:
		return Client{}, fmt.Errorf("wants its clients to use %+.50q, which Paddock lacks", method)
	}
}
