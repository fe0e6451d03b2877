package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/paddock/paddock/internal/server/keys"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

var roles = map[string]Role{wire.RoleReadOnly: ReadOnly, wire.RoleMember: Member, wire.RoleAdmin: Admin, wire.RoleOperator: Operator}

// StoredKeys is the Authenticator for the keys in a database.
func StoredKeys(db *store.DB) Authenticator { return storedKeys{keys.NewChecker(db)} }

type storedKeys struct{ *keys.Checker }

func (s storedKeys) Authenticate(ctx context.Context, secret string) (Caller, error) {
	if keys.IsToken(secret) {
		work, err := s.AuthenticateToken(ctx, secret)
		if err != nil {
			return Caller{}, err
		}
		return Caller{KeyID: work.KeyID, Workspace: work.Workspace, Worker: &Worker{work.EnvironmentID, work.ID, work.Data.ID}}, nil
	}
	key, err := s.Checker.Authenticate(ctx, secret)
	if err != nil {
		return Caller{}, err
	} else if key.Role == wire.RoleWorker {
		return Caller{KeyID: key.ID, Workspace: key.Workspace, Worker: &Worker{Environment: key.EnvironmentID}}, nil
	}
	return Caller{KeyID: key.ID, Workspace: key.Workspace, Role: roles[key.Role]}, nil
}

// Keys returns the routes with which an admin looks after a workspace's keys.
func Keys() []Route {
	return []Route{
		{Method: http.MethodGet, Path: "/v1/paddock/me", Summary: "Describe the caller's key", Out: wire.APIKey{}, Handle: ownKey},
		{
			Method: http.MethodGet, Path: "/v1/paddock/keys", Summary: "List the workspace's keys", Role: Admin,
			Query: []string{"limit", "page"}, Out: wire.Page[wire.APIKey]{}, Handle: listKeys,
		},
		{
			Method: http.MethodPost, Path: "/v1/paddock/keys", Summary: "Create a key in the workspace", Role: Admin,
			In: wire.APIKeyParams{}, Out: wire.NewAPIKey{}, Handle: createKey,
		},
		{Method: http.MethodPost, Path: "/v1/paddock/keys/{key_id}/revoke", Summary: "Revoke a key", Role: Admin, Out: wire.APIKey{}, Handle: revokeKey},
	}
}

func ownKey(r *Request) (any, error) {
	return r.Read(func(tx *store.Tx) (any, error) { return tx.Key(r.KeyID) })
}

func listKeys(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: 20}, 100)
	if err != nil {
		return nil, err
	}
	return r.Read(func(tx *store.Tx) (any, error) {
		found, next, err := tx.Keys(q)
		return PageOf(found, next), err
	})
}

func createKey(r *Request) (any, error) {
	params := wire.APIKeyParams{Role: wire.RoleMember}
	if err := r.Decode(&params); err != nil {
		return nil, err
	} else if params.Role == wire.RoleOperator {
		return nil, wire.Forbidden("role: only paddockd keys create, on the server's machine, makes an operator's key")
	}
	var key *wire.NewAPIKey
	// What f returns may be stored for a repeat, so it is only the description.
	result, err := r.Write(func(tx *store.Tx) (_ any, err error) {
		if key, err = keys.Create(tx, params); err != nil {
			return nil, err
		}
		return key.APIKey, nil
	})
	if stored, repeated := result.(json.RawMessage); repeated && err == nil {
		var earlier wire.APIKey
		if err := json.Unmarshal(stored, &earlier); err != nil {
			return nil, err
		}
		return nil, wire.Conflict("Idempotency-Key: it has made %s, whose key is shown only once; revoke that and create another", earlier.ID)
	}
	return key, err
}

func revokeKey(r *Request) (any, error) {
	return r.Write(func(tx *store.Tx) (any, error) {
		key, err := tx.Key(r.Path("key_id"))
		if err != nil {
			return nil, err
		} else if roles[key.Role] > r.Role {
			return nil, wire.Forbidden("only an operator, or paddockd keys revoke, may revoke an operator's key")
		}
		return tx.RevokeKey(key.ID)
	})
}
