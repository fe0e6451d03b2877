package vault

import (
	"context"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// expiryMargin is how long before its end a token is renewed.
const expiryMargin = time.Minute

// Tokens are one session's credentials for MCP servers. Each use reads them anew.
type Tokens struct {
	keeper    *Keeper
	workspace string
	vaultIDs  []string
}

// Tokens returns those of some vaults.
func (k *Keeper) Tokens(workspace string, vaultIDs []string) Tokens {
	return Tokens{k, workspace, vaultIDs}
}

// Token returns the bearer token for a server, or "" if there is none. If rejected is set, the
// server has refused that one, and another is returned only if one can be had.
func (t Tokens) Token(ctx context.Context, serverURL, rejected string) (string, error) {
	var found *Record
	var s secrets
	err := t.keeper.DB.Read(ctx, t.workspace, func(tx *store.Tx) error {
		records, err := active(tx, t.vaultIDs)
		if i := slices.IndexFunc(records, func(r *Record) bool { return purpose(r.Credential.Auth) == serverKey(serverURL) }); i >= 0 {
			found = records[i]
			s, err = t.keeper.open(tx, found)
		}
		return err
	})
	if found == nil || err != nil {
		return "", err
	}
	auth := found.Credential.Auth
	ending := auth.ExpiresAt != nil && time.Until(*auth.ExpiresAt) < margin(found.Credential)
	if auth.Refresh == nil || s.Value != rejected && !ending {
		return s.Value, nil
	}
	renewed, err := t.keeper.renew(ctx, t.workspace, found.Credential.ID, s.Value)
	if err != nil && s.Value != rejected && time.Now().Before(*auth.ExpiresAt) {
		return s.Value, nil // it has a moment left
	}
	return renewed, err
}

// margin is shorter for a token with a short life, which would otherwise be renewed at each use.
func margin(c wire.Credential) time.Duration {
	return min(expiryMargin, c.Auth.ExpiresAt.Sub(c.UpdatedAt)/2)
}
