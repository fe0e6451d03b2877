package vault

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Redeem uses a flow up, whatever comes of it, and exchanges the answer's code. The function that it returns stores the credential.
func (k *Keeper) Redeem(ctx context.Context, workspace, keyID string, answer wire.OAuthAnswer) (func(*store.Tx) (*wire.Credential, error), error) {
	if answer.State == "" {
		return nil, wire.Invalid("state: is required")
	}
	var f *Flow
	err := k.DB.Write(ctx, workspace, func(tx *store.Tx) (err error) {
		if f, err = Flows.Get(tx, answer.State); err != nil {
			return err
		}
		return Flows.Delete(tx, answer.State)
	})
	if absent, ok := errors.AsType[*wire.Error](err); ok {
		absent.Message = "state: no sign-in of this workspace waits for it: each is used once, and within minutes; connect again"
	}
	if err != nil {
		return nil, err
	}
	if err := f.check(keyID, answer); err != nil {
		return nil, err
	}
	s, err := k.openFlow(workspace, f)
	if err != nil {
		return nil, err
	}
	c := f.Connection
	renewal := wire.OAuthRefresh{ClientID: c.ClientID, TokenEndpoint: c.TokenEndpoint, TokenEndpointAuth: wire.Tagged{Type: c.ClientMethod}, Resource: &f.Resource}
	form := url.Values{"grant_type": {"authorization_code"}, "code": {answer.Code}, "code_verifier": {s.Verifier}, "redirect_uri": {f.Shown.RedirectURI}}
	granted, err := exchange(ctx, k.Route(workspace), renewal, form, s.ClientSecret, answer.Code, s.Verifier)
	if failure, ok := errors.AsType[*refreshError](err); ok {
		return nil, wire.Invalid("code: %.200s has given no token for it: %s; connect again", c.Issuer, failure.cause)
	}
	switch {
	case err != nil:
		return nil, err
	case !strings.EqualFold(cmp.Or(granted.TokenType, "bearer"), "bearer"):
		return nil, wire.Invalid("code: %.200s has given a token that is not a bearer token, which Paddock cannot use", c.Issuer)
	case !validSecret(granted.AccessToken) || granted.RefreshToken != "" && !validSecret(granted.RefreshToken):
		return nil, wire.Invalid("code: %.200s has given a token that cannot be kept: it %s", c.Issuer, secretRule)
	}
	return func(tx *store.Tx) (*wire.Credential, error) {
		r, err := f.target(tx)
		if err != nil {
			return nil, err
		}
		auth := &r.Credential.Auth
		if auth.ExpiresAt, auth.Refresh = granted.expiry(), nil; granted.RefreshToken != "" {
			auth.Refresh = &renewal // with no scope, which means the one that was granted
		}
		if f.DisplayName != "" {
			r.Credential.DisplayName = &f.DisplayName
		}
		r.Connection, r.Credential.UpdatedAt = &c, wire.Now()
		return &r.Credential, k.save(tx, r, secrets{granted.AccessToken, granted.RefreshToken, s.ClientSecret})
	}, nil
}

// check comes before the code goes anywhere. An error is believed only from the right issuer.
func (f *Flow) check(keyID string, answer wire.OAuthAnswer) error {
	issuer := f.Connection.Issuer
	switch {
	case f.KeyID != keyID:
		return wire.Forbidden("state: another key began this sign-in, so it has been cancelled and nothing is stored")
	case f.expired():
		return wire.Invalid("state: this sign-in took more than %.0f minutes; connect again", flowLife.Minutes())
	case answer.Issuer == nil && f.NamesIssuer:
		return wire.Invalid("iss: the answer does not name its issuer, as %.200s always does, so it is not used", issuer)
	case answer.Issuer != nil && *answer.Issuer != issuer:
		return wire.Invalid("iss: the answer comes from %+.200q and not from %.200s, so it is not used", *answer.Issuer, issuer)
	case answer.Error != "":
		return wire.Invalid("error: %.200s has not given access: %.300q", issuer, strings.TrimSuffix(answer.Error+": "+answer.ErrorDescription, ": "))
	case answer.Code == "" || len(answer.Code) > mostSecret:
		return wire.Invalid("code: the answer has none, or one of more than %d characters; connect again", mostSecret)
	}
	return nil
}
