// Package vault keeps tenants' credentials encrypted, and renews those that expire.
package vault

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/outbound"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// The limits.
const (
	MostCredentials = 100
	MostInSession   = 20

	mostVariableBytes = 256 << 10
)

// Record is a credential as it is stored. Only its Credential is ever shown.
type Record struct {
	Credential wire.Credential `json:"credential"`
	// Sealed holds its secrets, and is empty once it is archived.
	Sealed []byte `json:"sealed"`
	// Connection is set for one that a Flow has made.
	Connection *Connection `json:"connection,omitempty"`
	// Renewal is a replica's claim on its refresh token.
	Renewal string `json:"renewal,omitempty"`
}

// The stored kinds.
var (
	Vaults = store.Kind[wire.Vault]{Name: "vault", Index: func(v *wire.Vault) store.Index {
		return store.Index{ID: v.ID, Created: v.CreatedAt, Archived: v.ArchivedAt != nil}
	}}
	Credentials = store.Kind[Record]{Name: "credential", Index: func(r *Record) store.Index {
		c := r.Credential
		return store.Index{ID: c.ID, Parent: c.VaultID, Created: c.CreatedAt, Archived: c.ArchivedAt != nil}
	}}
)

type secrets struct {
	// Value is the token, or the variable's value.
	Value        string `json:"value"`
	RefreshToken string `json:"refresh_token,omitempty"`
	ClientSecret string `json:"client_secret,omitempty"`
}

func (secrets) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[redacted]")) }

// Keeper is the way to the secrets.
type Keeper struct {
	*Keyring
	DB *store.DB
	// Route returns the way to a workspace's token endpoints.
	Route func(workspace string) outbound.Route

	// validating has the workspaces with a validation under way. A server's answer can take much memory.
	validating sync.Map
	// lapse stands in for renewalLife in tests.
	lapse time.Duration

	mu sync.Mutex
	// refreshing has the refreshes that are under way, by credential.
	refreshing map[string]*refresh
}

func (k *Keeper) open(tx *store.Tx, r *Record) (s secrets, err error) {
	data, err := k.Unseal(tx.Workspace, r.Credential.ID, r.Sealed)
	if err != nil {
		return s, wire.Conflict("%v", err)
	}
	return s, json.Unmarshal(data, &s)
}

func (k *Keeper) save(tx *store.Tx, r *Record, s secrets) (err error) {
	data, _ := json.Marshal(s) // strings always encode
	if r.Sealed, err = k.Seal(tx.Workspace, r.Credential.ID, data); err != nil {
		return err
	}
	return Credentials.Put(tx, r)
}

// Find returns a credential, if it is in that vault.
func Find(tx *store.Tx, vaultID, id string) (*Record, error) {
	r, err := Credentials.Get(tx, id)
	if err == nil && r.Credential.VaultID != vaultID {
		return nil, wire.NotFound("credential", id)
	}
	return r, err
}

// Archive forgets a credential's secrets.
func Archive(tx *store.Tx, r *Record) error {
	if r.Credential.ArchivedAt != nil {
		return nil
	}
	now := wire.Now()
	r.Credential.ArchivedAt, r.Credential.UpdatedAt, r.Sealed = &now, now, nil
	return Credentials.Put(tx, r)
}

// Check checks a session's vault_ids.
func Check(tx *store.Tx, vaultIDs []string) error {
	if len(vaultIDs) > MostInSession {
		return wire.Invalid("vault_ids: a session may have at most %d vaults", MostInSession)
	}
	for i, id := range vaultIDs {
		switch v, err := Vaults.Get(tx, id); {
		case err != nil:
			return err
		case v.ArchivedAt != nil:
			return wire.Invalid("vault_ids[%d]: the vault %s is archived", i, id)
		case slices.Index(vaultIDs, id) < i:
			return wire.Invalid("vault_ids[%d]: %s is listed twice", i, id)
		}
	}
	return nil
}

// active lists the credentials of some vaults. Of those for one thing, the first vault's wins.
func active(tx *store.Tx, vaultIDs []string) (records []*Record, err error) {
	taken := map[string]bool{}
	for _, id := range vaultIDs {
		if id == "" {
			continue // as a query, it would mean every vault
		}
		all, _, err := Credentials.List(tx, store.Query{Parent: id, OldestFirst: true})
		if err != nil {
			return nil, err
		}
		for _, r := range all {
			if key := purpose(r.Credential.Auth); !taken[key] {
				taken[key], records = true, append(records, r)
			}
		}
	}
	return records, nil
}

// purpose is the variable or the server that a credential is for.
func purpose(auth wire.CredentialAuth) string {
	if auth.Type == wire.EnvironmentVariable {
		return auth.SecretName
	}
	return serverKey(auth.MCPServerURL)
}

// serverKey is the same for two spellings of one URL.
func serverKey(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return outbound.Origin(u) + strings.TrimSuffix(u.EscapedPath(), "/") + "?" + u.RawQuery
}

// Variables returns the environment_variable credentials of a session's vaults, as they are now.
func (k *Keeper) Variables(tx *store.Tx, vaultIDs []string) (variables []box.Variable, err error) {
	records, err := active(tx, vaultIDs)
	size := 0
	for _, r := range records {
		if auth := r.Credential.Auth; auth.Type == wire.EnvironmentVariable {
			s, err := k.open(tx, r)
			if err != nil {
				return nil, err
			}
			// The gateway searches every answer for each of them.
			if size += len(s.Value); size > mostVariableBytes {
				return nil, wire.Invalid("vault_ids: a session's variables may have %d KiB of values in all", mostVariableBytes>>10)
			}
			variables = append(variables, box.Variable{Name: auth.SecretName, Value: s.Value, Hosts: auth.Networking.AllowedHosts})
		}
	}
	return variables, err
}
