package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/vault"
	"github.com/paddock/paddock/internal/server/wire"
)

// callbackPath is a page of the console. The cookie does not come with a provider's redirect,
// so the page itself does nothing, and its script sends the answer on.
const callbackPath = "/console/vaults/callback"

// redirectURI is not the caller's to choose, or a code could be led to a page of theirs.
func redirectURI(site Site, in *http.Request) (*url.URL, error) {
	// A proxy may have put another Host in the place of the console's.
	if site.Public != "" && in.Header.Get("Origin") == site.Public {
		return url.Parse(site.Public + callbackPath)
	}
	origin, err := site.direct(in)
	if err != nil {
		return nil, err
	}
	return url.Parse(origin + callbackPath)
}

var errFirstTime = errors.New("the request is no repeat")

// decodeOnce reads a body that holds secrets. If the request is a repeat, it returns the first answer, so that no provider is asked again.
func (v vaultRoutes) decodeOnce(r *Request, into any) (earlier any, err error) {
	if err := r.Decode(into); err != nil {
		return nil, err
	}
	r.fingerprint = v.keeper.Blind(r.fingerprint)
	if earlier, err = r.Write(func(*store.Tx) (any, error) { return nil, errFirstTime }); errors.Is(err, errFirstTime) {
		return nil, nil
	}
	return earlier, err
}

func (v vaultRoutes) beginFlow(r *Request) (any, error) {
	var p wire.OAuthFlowParams
	if earlier, err := v.decodeOnce(r, &p); earlier != nil || err != nil {
		return earlier, err
	}
	redirect, err := redirectURI(r.site, r.HTTP)
	if err != nil {
		return nil, err
	}
	flow, err := v.keeper.Prepare(r.Context(), vault.Asker{Workspace: r.Workspace, KeyID: r.KeyID, Redirect: redirect}, r.Path("vault_id"), p)
	if err != nil {
		return nil, err
	}
	return r.Write(func(tx *store.Tx) (any, error) { return flow.Shown, flow.Begin(tx) })
}

func (v vaultRoutes) finishFlow(r *Request) (any, error) {
	var answer wire.OAuthAnswer
	if earlier, err := v.decodeOnce(r, &answer); earlier != nil || err != nil {
		return earlier, err
	}
	// A code is good once, so its tokens are stored even if the client goes.
	r.HTTP = r.HTTP.WithContext(context.WithoutCancel(r.Context()))
	keep, err := v.keeper.Redeem(r.Context(), r.Workspace, r.KeyID, answer)
	if err != nil {
		return nil, err
	}
	return v.write(r, func(tx *store.Tx) (any, error) { return keep(tx) })
}
