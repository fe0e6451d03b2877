package api

import (
	"context"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/vault"
	"github.com/paddock/paddock/internal/server/wire"
)

type vaultParams struct {
	DisplayName *string            `json:"display_name"`
	Metadata    wire.MetadataPatch `json:"metadata"`
}

type vaultRoutes struct {
	keeper *vault.Keeper
	boxes  *box.Manager
}

// Vaults serves vaults and their credentials.
func Vaults(keeper *vault.Keeper, boxes *box.Manager) []Route {
	const all, one = "/v1/vaults", "/v1/vaults/{vault_id}"
	const credentials, credential = one + "/credentials", one + "/credentials/{credential_id}"
	v, paged := vaultRoutes{keeper, boxes}, []string{"limit", "page", "include_archived"}
	return []Route{
		{Method: "POST", Path: all, Summary: "Create a vault", In: vaultParams{}, Out: wire.Vault{}, Handle: createVault},
		{Method: "GET", Path: all, Summary: "List vaults", Query: paged, Out: wire.Page[wire.Vault]{}, Handle: listOf(vault.Vaults)},
		{Method: "GET", Path: one, Summary: "Get a vault", Out: wire.Vault{}, Handle: getVault},
		{Method: "POST", Path: one, Summary: "Update a vault", In: vaultParams{}, Out: wire.Vault{}, Handle: updateVault},
		{Method: "POST", Path: one + "/archive", Summary: "Archive a vault, and forget its secrets", Out: wire.Vault{}, Handle: v.archiveVault},
		{Method: "DELETE", Path: one, Summary: "Delete a vault", Out: wire.Deleted{}, Handle: v.deleteVault},
		{Method: "POST", Path: credentials, Summary: "Create a credential", In: credentialParams{}, Out: wire.Credential{}, Handle: v.createCredential},
		{Method: "GET", Path: credentials, Summary: "List credentials", Query: paged, Out: wire.Page[wire.Credential]{}, Handle: listCredentials},
		{Method: "GET", Path: credential, Summary: "Get a credential", Out: wire.Credential{}, Handle: getCredential},
		{Method: "POST", Path: credential, Summary: "Update a credential", In: credentialParams{}, Out: wire.Credential{}, Handle: v.updateCredential},
		{Method: "POST", Path: credential + "/archive", Summary: "Archive a credential, and forget its secrets", Out: wire.Credential{}, Handle: v.archiveCredential},
		{Method: "DELETE", Path: credential, Summary: "Delete a credential", Out: wire.Deleted{}, Handle: v.deleteCredential},
		{Method: "POST", Path: credential + "/mcp_oauth_validate", Summary: "Try an OAuth credential", Out: wire.CredentialValidation{}, Handle: v.validate},
		{Method: "POST", Path: "/v1/paddock/vaults/{vault_id}/oauth_flows", Summary: "Begin to connect an MCP server by OAuth", In: wire.OAuthFlowParams{}, Out: wire.OAuthFlow{}, Handle: v.beginFlow},
		{Method: "POST", Path: "/v1/paddock/oauth_flows/finish", Summary: "Turn a provider's answer into a credential", In: wire.OAuthAnswer{}, Out: wire.Credential{}, Handle: v.finishFlow},
	}
}

// write answers only once running sandboxes have the change.
func (v vaultRoutes) write(r *Request, f func(*store.Tx) (any, error)) (any, error) {
	result, err := r.Write(func(tx *store.Tx) (any, error) {
		result, err := f(tx)
		if err != nil {
			return nil, err
		}
		return result, v.boxes.RefreshElsewhere(tx)
	})
	if err != nil {
		return nil, err
	}
	v.boxes.Refresh(context.WithoutCancel(r.Context()), r.Workspace)
	return result, v.boxes.Settle(r.Context(), r.Workspace, "")
}

func (p vaultParams) save(tx *store.Tx, v *wire.Vault) (_ *wire.Vault, err error) {
	if p.DisplayName != nil {
		v.DisplayName = *p.DisplayName
	}
	if err := wire.CheckLength("display_name", v.DisplayName, 1, 255); err != nil {
		return nil, err
	}
	if v.Metadata, err = v.Metadata.Patched(p.Metadata); err != nil {
		return nil, err
	}
	return v, vault.Vaults.Put(tx, v)
}

func createVault(r *Request) (any, error) {
	var p vaultParams
	if err := r.Decode(&p); err != nil {
		return nil, err
	}
	return r.Write(func(tx *store.Tx) (any, error) {
		now := wire.Now()
		return p.save(tx, &wire.Vault{ID: wire.NewID("vlt"), Type: "vault", CreatedAt: now, UpdatedAt: now})
	})
}

func getVault(r *Request) (any, error) {
	return r.Read(func(tx *store.Tx) (any, error) { return vault.Vaults.Get(tx, r.Path("vault_id")) })
}

func openVault(tx *store.Tx, r *Request) (*wire.Vault, error) {
	v, err := vault.Vaults.Get(tx, r.Path("vault_id"))
	if err == nil && v.ArchivedAt != nil {
		err = wire.Invalid("vault_id: %s is archived, and cannot change", v.ID)
	}
	return v, err
}

func updateVault(r *Request) (any, error) {
	var p vaultParams
	if err := r.Decode(&p); err != nil {
		return nil, err
	}
	return r.Write(func(tx *store.Tx) (any, error) {
		v, err := openVault(tx, r)
		if err != nil {
			return nil, err
		}
		v.UpdatedAt = wire.Now()
		return p.save(tx, v)
	})
}

func (v vaultRoutes) archiveVault(r *Request) (any, error) {
	return v.write(r, func(tx *store.Tx) (any, error) {
		archived, err := vault.Vaults.Get(tx, r.Path("vault_id"))
		if err != nil || archived.ArchivedAt != nil {
			return archived, err
		}
		records, _, err := vault.Credentials.List(tx, store.Query{Parent: archived.ID})
		for i := 0; err == nil && i < len(records); i++ {
			err = vault.Archive(tx, records[i])
		}
		if err == nil {
			err = vault.Flows.DeleteAll(tx, archived.ID)
		}
		if err != nil {
			return nil, err
		}
		now := wire.Now()
		archived.ArchivedAt, archived.UpdatedAt = &now, now
		return archived, vault.Vaults.Put(tx, archived)
	})
}

func (v vaultRoutes) deleteVault(r *Request) (any, error) {
	id := r.Path("vault_id")
	return v.write(r, func(tx *store.Tx) (any, error) {
		if err := vault.Vaults.Delete(tx, id); err != nil {
			return nil, err
		}
		if err := vault.Flows.DeleteAll(tx, id); err != nil {
			return nil, err
		}
		return wire.Deleted{ID: id, Type: "vault_deleted"}, vault.Credentials.DeleteAll(tx, id)
	})
}
