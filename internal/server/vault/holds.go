package vault

import (
	"slices"

	"github.com/paddock/paddock/internal/server/store"
)

// HoldsToken reports whether some vaults have a credential for an MCP server.
func HoldsToken(tx *store.Tx, vaultIDs []string, serverURL string) (bool, error) {
	records, err := active(tx, vaultIDs)
	return slices.ContainsFunc(records, func(r *Record) bool { return purpose(r.Credential.Auth) == serverKey(serverURL) }), err
}
