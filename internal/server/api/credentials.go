package api

import (
	"encoding/json"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/vault"
	"github.com/paddock/paddock/internal/server/wire"
)

type credentialParams struct {
	Auth        json.RawMessage    `json:"auth"`
	DisplayName wire.Field[string] `json:"display_name"`
	Metadata    wire.MetadataPatch `json:"metadata"`
}

func (v vaultRoutes) decodeCredential(r *Request) (p credentialParams, err error) {
	err = r.Decode(&p)
	// It is stored with an Idempotency-Key, and would let a weak secret be guessed.
	r.fingerprint = v.keeper.Blind(r.fingerprint)
	return p, err
}

func (p credentialParams) label(c *wire.Credential) (err error) {
	if name := p.DisplayName; name.Given {
		if c.DisplayName = &name.Value; name.Value == "" {
			c.DisplayName = nil
		}
	}
	if c.Metadata, err = c.Metadata.Patched(p.Metadata); err != nil {
		return err
	}
	return wire.CheckLength("display_name", p.DisplayName.Value, 0, 255)
}

func (v vaultRoutes) createCredential(r *Request) (any, error) {
	p, err := v.decodeCredential(r)
	if err != nil {
		return nil, err
	}
	return v.write(r, func(tx *store.Tx) (any, error) {
		owner, err := openVault(tx, r)
		if err != nil {
			return nil, err
		}
		now := wire.Now()
		record := &vault.Record{Credential: wire.Credential{ID: wire.NewID("vcrd"), Type: "vault_credential", VaultID: owner.ID, CreatedAt: now, UpdatedAt: now}}
		if err := p.label(&record.Credential); err != nil {
			return nil, err
		}
		return &record.Credential, v.keeper.Create(tx, record, p.Auth)
	})
}

func listCredentials(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: 20, Parent: r.Path("vault_id")}, 100)
	if err != nil {
		return nil, err
	}
	return r.Read(func(tx *store.Tx) (any, error) {
		if _, err := vault.Vaults.Get(tx, q.Parent); err != nil {
			return nil, err
		}
		records, next, err := vault.Credentials.List(tx, q)
		var credentials []wire.Credential
		for _, record := range records {
			credentials = append(credentials, record.Credential)
		}
		return PageOf(credentials, next), err
	})
}

// onCredential finds the path's credential for f, and answers with what f has made of it.
func onCredential(r *Request, f func(*store.Tx, *vault.Record) error) func(*store.Tx) (any, error) {
	return func(tx *store.Tx) (any, error) {
		record, err := vault.Find(tx, r.Path("vault_id"), r.Path("credential_id"))
		if err != nil {
			return nil, err
		}
		return &record.Credential, f(tx, record)
	}
}

func getCredential(r *Request) (any, error) {
	return r.Read(onCredential(r, func(*store.Tx, *vault.Record) error { return nil }))
}

func (v vaultRoutes) updateCredential(r *Request) (any, error) {
	p, err := v.decodeCredential(r)
	if err != nil {
		return nil, err
	}
	return v.write(r, onCredential(r, func(tx *store.Tx, record *vault.Record) error {
		c := &record.Credential
		if c.ArchivedAt != nil {
			return wire.Invalid("credential_id: %s is archived, and cannot change", c.ID)
		}
		if err := p.label(c); err != nil {
			return err
		}
		c.UpdatedAt = wire.Now()
		return v.keeper.Update(tx, record, p.Auth)
	}))
}

func (v vaultRoutes) archiveCredential(r *Request) (any, error) {
	return v.write(r, onCredential(r, vault.Archive))
}

func (v vaultRoutes) deleteCredential(r *Request) (any, error) {
	id := r.Path("credential_id")
	return v.write(r, func(tx *store.Tx) (any, error) {
		if _, err := vault.Find(tx, r.Path("vault_id"), id); err != nil {
			return nil, err
		}
		return wire.Deleted{ID: id, Type: "vault_credential_deleted"}, vault.Credentials.Delete(tx, id)
	})
}

func (v vaultRoutes) validate(r *Request) (any, error) {
	return v.keeper.Validate(r.Context(), r.Workspace, r.Path("vault_id"), r.Path("credential_id"))
}
