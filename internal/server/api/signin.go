package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/server/keys"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const proofHeader = "X-Paddock-Proof"

func (s storedKeys) AuthenticateBrowser(ctx context.Context, proof string, cookies []string) (Caller, error) {
	id, key, err := s.Checker.AuthenticateBrowser(ctx, proof, cookies)
	if err != nil {
		return Caller{}, err
	}
	return Caller{KeyID: key.ID, Workspace: key.Workspace, Role: roles[key.Role], SignIn: id}, nil
}

// admitBrowser is for a request that has a proof in place of a key.
func (r *Router) admitBrowser(in *http.Request) (Caller, error) {
	if _, err := r.Site.check(in); err != nil {
		return Caller{}, err
	}
	var cookies []string
	for _, cookie := range in.Cookies() {
		cookies = append(cookies, cookie.Value)
	}
	return r.Keys.AuthenticateBrowser(in.Context(), in.Header.Get(proofHeader), cookies)
}

// checkSignIn refuses a caller whose sign-in has ended since the request began.
func (c Caller) checkSignIn(tx *store.Tx) error {
	if c.SignIn == "" {
		return nil
	}
	held, err := tx.SignIn(c.SignIn)
	if err == nil && held == nil {
		return keys.ErrSignedOut
	}
	return err
}

// SignIns returns the routes with which a browser trades a key for a cookie, and gives that up.
func SignIns(lasts time.Duration) []Route {
	s := signIns{lasts}
	return []Route{
		{Method: http.MethodPost, Path: "/v1/paddock/sign_in", Summary: "Sign a browser in", Role: ReadOnly, Out: wire.NewSignIn{}, Handle: s.begin},
		{Method: http.MethodPost, Path: "/v1/paddock/sign_out", Summary: "Sign a browser out", Role: ReadOnly, Out: wire.Deleted{}, Handle: s.end},
	}
}

type signIns struct{ lasts time.Duration }

func (s signIns) begin(r *Request) (any, error) {
	origin, err := r.site.check(r.HTTP)
	if err != nil {
		return nil, err
	} else if r.SignIn != "" {
		return nil, wire.Forbidden("a sign-in cannot renew itself; send a key")
	}
	var made *wire.NewSignIn
	var secret string
	result, err := r.Write(func(tx *store.Tx) (_ any, err error) {
		made, secret, err = keys.SignIn(tx, r.KeyID, s.lasts)
		return made.SignIn, err
	})
	if err != nil {
		return nil, err
	} else if _, repeated := result.(json.RawMessage); repeated {
		return nil, wire.Conflict("Idempotency-Key: it has made a sign-in, whose secrets are given only once; use another")
	}
	return withCookie(origin, secret, int(s.lasts.Seconds()), made), nil
}

func (s signIns) end(r *Request) (any, error) {
	if r.SignIn == "" {
		return nil, wire.Invalid("x-api-key: only a browser that has signed in can sign out; a key is revoked instead")
	}
	origin, err := r.site.check(r.HTTP)
	if err != nil {
		return nil, err
	}
	// Its Idempotency-Key is left alone: an earlier answer must not pass for this sign-in's end.
	err = r.db.Write(r.Context(), r.Workspace, func(tx *store.Tx) error { return tx.DeleteSignIn(r.SignIn) })
	return withCookie(origin, "", -1, wire.Deleted{ID: r.SignIn, Type: "sign_in_deleted"}), err
}

// cookieAnswer is JSON that also sets a cookie.
type cookieAnswer struct {
	cookie *http.Cookie
	body   any
}

// withCookie names the cookie after the port, so that two servers on one host do not sign each other's users out.
func withCookie(origin, value string, seconds int, body any) cookieAnswer {
	cookie := &http.Cookie{Name: "paddock", Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteStrictMode}
	if port := origin[strings.LastIndex(origin, ":")+1:]; strings.Trim(port, "0123456789") == "" {
		cookie.Name += "-" + port
	}
	if strings.HasPrefix(origin, "https:") {
		cookie.Name, cookie.Secure = "__Host-"+cookie.Name, true
	}
	return cookieAnswer{cookie, body}
}
