// Package keys makes API keys, and tells whose they are.
package keys

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// Prefix starts every key, so that scanners can find one that has leaked.
	Prefix = "pdk_"
	// DefaultWorkspace has the first key.
	DefaultWorkspace = "default"

	hintLength = len(Prefix) + 6
	mostName   = 256
)

// Check refuses what Create would.
func Check(workspace string, params wire.APIKeyParams) error {
	if !slices.Contains([]string{wire.RoleOperator, wire.RoleAdmin, wire.RoleMember, wire.RoleReadOnly, wire.RoleWorker}, params.Role) {
		return wire.Invalid("role: must be operator, admin, member, read-only or worker")
	} else if (params.Role == wire.RoleWorker) != (params.EnvironmentID != "") {
		return wire.Invalid("environment_id: a key has one if its role is worker, and not otherwise")
	}
	if err := wire.CheckLength("name", params.Name, 0, mostName); err != nil {
		return err
	}
	return store.CheckWorkspace(workspace)
}

// Create adds a key to the transaction's workspace. Only its hash is kept.
func Create(tx *store.Tx, params wire.APIKeyParams) (*wire.NewAPIKey, error) {
	if err := Check(tx.Workspace, params); err != nil {
		return nil, err
	}
	if params.EnvironmentID != "" {
		if _, err := tx.SelfHostedEnvironment(params.EnvironmentID); err != nil {
			return nil, err
		}
	}
	secret := Prefix + rand.Text() + rand.Text()
	key := wire.APIKey{
		ID: wire.NewID("apikey"), Type: "api_key", Workspace: tx.Workspace,
		Name: params.Name, Role: params.Role, EnvironmentID: params.EnvironmentID, Hint: secret[:hintLength], CreatedAt: wire.Now(),
	}
	return &wire.NewAPIKey{APIKey: key, Key: secret}, tx.AddKey(&key, hash(secret))
}

// First makes an admin's key if there has never been a key, and otherwise returns "".
func First(ctx context.Context, db *store.DB) (secret string, err error) {
	err = db.Write(ctx, DefaultWorkspace, func(tx *store.Tx) error {
		if has, err := tx.HasKeys(); has || err != nil {
			return err
		}
		key, err := Create(tx, wire.APIKeyParams{Name: "first", Role: wire.RoleAdmin})
		if err == nil {
			secret = key.Key
		}
		return err
	})
	return secret, err
}

// Find returns the key that an ID or the key itself names, in any workspace, or nil.
func Find(ctx context.Context, db *store.DB, name string) (*wire.APIKey, error) {
	if strings.HasPrefix(name, Prefix) {
		return db.KeyByHash(ctx, hash(name))
	}
	return db.KeyByID(ctx, name)
}

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
