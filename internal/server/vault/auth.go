package vault

import (
	"cmp"
	"encoding/json"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Create stores a new credential, with the auth field of its request.
func (k *Keeper) Create(tx *store.Tx, r *Record, auth json.RawMessage) (err error) {
	e := edit{auth: &r.Credential.Auth, fresh: true}
	if err := e.apply(auth); err != nil {
		return err
	}
	if err := hasRoom(tx, r.Credential, "auth"); err != nil {
		return err
	}
	return k.save(tx, r, e.secrets)
}

// hasRoom checks that a vault can take a new credential. field is the one that says what that is for.
func hasRoom(tx *store.Tx, c wire.Credential, field string) error {
	others, _, err := Credentials.List(tx, store.Query{Parent: c.VaultID})
	if err != nil {
		return err
	}
	for _, other := range others {
		if purpose(other.Credential.Auth) == purpose(c.Auth) {
			return wire.Conflict("%s: %s in this vault is already for %s; update or archive it", field, other.Credential.ID, cmp.Or(c.Auth.SecretName, c.Auth.MCPServerURL))
		}
	}
	if len(others) >= MostCredentials {
		return wire.Invalid("vault_id: a vault holds at most %d credentials that are not archived", MostCredentials)
	}
	return nil
}

// Update stores a changed credential. auth may be nil.
func (k *Keeper) Update(tx *store.Tx, r *Record, auth json.RawMessage) (err error) {
	e := edit{auth: &r.Credential.Auth}
	if e.secrets, err = k.open(tx, r); err != nil {
		return err
	}
	if auth != nil {
		if err := e.apply(auth); err != nil {
			return err
		}
	}
	return k.save(tx, r, e.secrets)
}
