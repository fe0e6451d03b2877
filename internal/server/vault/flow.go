package vault

import (
	"encoding/json"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	flowLife = 10 * time.Minute
	// mostFlows bounds those of one key. A further one ends the oldest.
	mostFlows = 20
)

// Flow is a sign-in that waits for the provider's answer. Only its Shown is ever shown.
type Flow struct {
	Shown wire.OAuthFlow `json:"flow"`
	// KeyID is the key that has begun it, and the only one that can finish it.
	KeyID       string `json:"key_id"`
	DisplayName string `json:"display_name"`
	Resource    string `json:"resource"`
	// NamesIssuer is set if the provider has promised an iss in its answers (RFC 9207).
	NamesIssuer bool       `json:"names_issuer"`
	Connection  Connection `json:"connection"`
	// Sealed holds its flowSecrets.
	Sealed []byte `json:"sealed"`
}

// Connection is how a credential was got, for getting it again.
type Connection struct {
	Issuer        string `json:"issuer"`
	TokenEndpoint string `json:"token_endpoint"`
	Scope         string `json:"scope"`
	ClientID      string `json:"client_id"`
	ClientMethod  string `json:"client_method"`
	// OwnScope and OwnClient are set for what the user has given.
	OwnScope  bool `json:"own_scope"`
	OwnClient bool `json:"own_client"`
}

type flowSecrets struct {
	Verifier     string `json:"verifier"`
	ClientSecret string `json:"client_secret"`
}

// Flows is the stored kind. A flow belongs to its vault.
var Flows = store.Kind[Flow]{Name: "OAuth flow", Index: func(f *Flow) store.Index {
	return store.Index{ID: f.Shown.ID, Parent: f.Shown.VaultID, Created: f.Shown.ExpiresAt.Add(-flowLife)}
}}

func (f *Flow) expired() bool { return !time.Now().Before(f.Shown.ExpiresAt) }

func (k *Keeper) sealFlow(workspace string, f *Flow, s flowSecrets) (err error) {
	data, _ := json.Marshal(s) // strings always encode
	f.Sealed, err = k.Seal(workspace, f.Shown.ID, data)
	return err
}

func (k *Keeper) openFlow(workspace string, f *Flow) (s flowSecrets, err error) {
	data, err := k.Unseal(workspace, f.Shown.ID, f.Sealed)
	if err != nil {
		return s, wire.Conflict("state: the master key of this sign-in is lost; connect again")
	}
	return s, json.Unmarshal(data, &s)
}

// Begin stores a flow that Prepare has made, and forgets the workspace's flows that are too old or too many.
func (f *Flow) Begin(tx *store.Tx) error {
	if _, err := f.target(tx); err != nil {
		return err
	}
	others, _, err := Flows.List(tx, store.Query{})
	own := 1
	for i := 0; err == nil && i < len(others); i++ {
		mine := others[i].KeyID == f.KeyID
		if mine {
			own++
		}
		if others[i].expired() || mine && own > mostFlows {
			err = Flows.Delete(tx, others[i].Shown.ID)
		}
	}
	if err != nil {
		return err
	}
	return Flows.Put(tx, f)
}

// target returns the credential that the flow replaces, or a new one, if the vault can take it now.
func (f *Flow) target(tx *store.Tx) (*Record, error) {
	vaultID := f.Shown.VaultID
	if v, err := Vaults.Get(tx, vaultID); err != nil {
		return nil, err
	} else if v.ArchivedAt != nil {
		return nil, wire.Invalid("vault_id: %s is archived, and cannot change", vaultID)
	}
	if f.Shown.CredentialID == nil {
		r := &Record{Credential: wire.Credential{
			ID: wire.NewID("vcrd"), Type: "vault_credential", VaultID: vaultID, Metadata: wire.Metadata{}, CreatedAt: wire.Now(),
			Auth: wire.CredentialAuth{Type: wire.MCPOAuth, MCPServerURL: f.Shown.MCPServerURL},
		}}
		return r, hasRoom(tx, r.Credential, "mcp_server_url")
	}
	r, err := Find(tx, vaultID, *f.Shown.CredentialID)
	switch {
	case err != nil:
		return nil, err
	case r.Credential.ArchivedAt != nil:
		return nil, wire.Invalid("credential_id: %s is archived, and cannot change", r.Credential.ID)
	case r.Credential.Auth.Type != wire.MCPOAuth:
		return nil, wire.Invalid("credential_id: only an mcp_oauth credential can be reconnected, and this is %s", r.Credential.Auth.Type)
	}
	return r, nil
}
