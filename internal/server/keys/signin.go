package keys

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	signInKind = "signin"
	// mostSignIns bounds one key's. A further one ends the oldest.
	mostSignIns = 32
)

// ErrSignedOut does not say which part is wrong, since whoever asks may have only one.
var ErrSignedOut = wire.Unauthenticated("this browser is not signed in, or its sign-in has ended; sign in again")

// SignIn makes two secrets that together stand for a key. Only their hashes are kept.
//
// One goes in a cookie, which no script can read. But a browser gives that to every port of the host,
// where a sandbox may serve a page. So the other, the proof, is kept where only the console's origin can read it.
func SignIn(tx *store.Tx, keyID string, lasts time.Duration) (made *wire.NewSignIn, cookie string, err error) {
	now, cookie := wire.Now(), rand.Text()+rand.Text()
	made = &wire.NewSignIn{
		SignIn: wire.SignIn{ID: wire.NewID(signInKind), Type: "sign_in", KeyID: keyID, CreatedAt: now, ExpiresAt: now.Add(lasts)},
		Proof:  rand.Text() + rand.Text(),
	}
	return made, cookie, tx.AddSignIn(&store.SignIn{SignIn: made.SignIn, CookieHash: hash(cookie), ProofHash: hash(made.Proof)}, mostSignIns)
}

// AuthenticateBrowser returns a sign-in's ID and its key, or ErrSignedOut. Other ports can add cookies, so any one may be the right one.
func (c *Checker) AuthenticateBrowser(ctx context.Context, proof string, cookies []string) (id string, key *wire.APIKey, err error) {
	signIn, err := c.db.SignInByProof(ctx, hash(proof))
	if err != nil {
		return "", nil, err
	} else if signIn == nil || !slices.ContainsFunc(cookies, func(cookie string) bool { return hash(cookie) == signIn.CookieHash }) {
		return "", nil, ErrSignedOut
	}
	key, err = c.db.KeyByID(ctx, signIn.KeyID)
	return signIn.ID, key, err
}
