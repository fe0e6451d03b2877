package keys

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// tokenPrefix starts the token that goes with one item of work.
const tokenPrefix = "pdw_"

// IsToken tells such a token from a key.
func IsToken(secret string) bool { return strings.HasPrefix(secret, tokenPrefix) }

// NewToken replaces an item's token. Only its hash is kept. It is valid for as long as the key is.
func NewToken(work *store.Work, keyID string) string {
	token := tokenPrefix + rand.Text() + rand.Text()
	work.KeyID, work.TokenHash = keyID, hash(token)
	return token
}

// AuthenticateToken returns a token's item, in whatever state, or a wire.Unauthenticated.
func (c *Checker) AuthenticateToken(ctx context.Context, token string) (*store.Work, error) {
	work, err := c.db.WorkByToken(ctx, hash(token))
	if err != nil {
		return nil, err
	} else if work == nil {
		return nil, wire.Unauthenticated("this token's work has been given to another worker, or its session has been deleted")
	}
	key, err := c.db.KeyByID(ctx, work.KeyID)
	if err == nil && (key == nil || key.RevokedAt != nil) {
		return nil, wire.Unauthenticated("the key that this token was given to has been revoked")
	}
	return work, err
}
