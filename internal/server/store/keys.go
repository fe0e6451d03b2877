package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

const selectKeys = "SELECT seq, id, workspace, name, role, environment_id, hint, created_at, revoked_at FROM api_keys"

var workspaceName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// CheckWorkspace refuses a name that no workspace can have. One that passes is safe as a file's name.
func CheckWorkspace(name string) error {
	if !workspaceName.MatchString(name) {
		return fmt.Errorf("%.100q cannot name a workspace\nuse up to 63 of a-z, 0-9, - and _, starting with a letter or a digit", name)
	}
	return nil
}

// Workspaces returns the name of every workspace that has ever had a key.
func (db *DB) Workspaces(ctx context.Context) (names []string, err error) {
	err = db.Read(ctx, "", func(tx *Tx) error {
		return tx.each(func(rows *sql.Rows) error {
			names = append(names, "")
			return rows.Scan(&names[len(names)-1])
		}, "SELECT name FROM workspaces ORDER BY name")
	})
	return names, err
}

// HasKeys reports whether any workspace has ever had a key.
func (t *Tx) HasKeys() (has bool, err error) {
	err = t.row("SELECT EXISTS (SELECT 1 FROM api_keys)").Scan(&has)
	return has, err
}

// AddKey also makes the workspace, if it is new.
func (t *Tx) AddKey(key *wire.APIKey, hash string) error {
	created := key.CreatedAt.UnixMicro()
	if err := t.put("INSERT INTO workspaces (name, created_at) VALUES ($1, $2) ON CONFLICT DO NOTHING", t.Workspace, created); err != nil {
		return err
	}
	return t.put("INSERT INTO api_keys (id, workspace, hash, hint, name, role, created_at, environment_id) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
		key.ID, t.Workspace, hash, key.Hint, key.Name, key.Role, created, key.EnvironmentID)
}

// Key returns one of the workspace's keys, or a wire.NotFound.
func (t *Tx) Key(id string) (*wire.APIKey, error) {
	key, _, err := scanKey(t.row(selectKeys+" WHERE workspace = $1 AND id = $2", t.Workspace, id).Scan)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, wire.NotFound("API key", id)
	}
	return key, err
}

// RevokeKey leaves a key that is revoked already as it is.
func (t *Tx) RevokeKey(id string) (*wire.APIKey, error) {
	if err := t.put("UPDATE api_keys SET revoked_at = $1 WHERE workspace = $2 AND id = $3 AND revoked_at IS NULL", wire.Now().UnixMicro(), t.Workspace, id); err != nil {
		return nil, err
	}
	return t.Key(id)
}

// Keys returns a page of the workspace's keys, revoked ones too, and the After of the next page or 0.
func (t *Tx) Keys(q Query) (keys []*wire.APIKey, next int64, err error) {
	c := t.where()
	query := selectKeys + c.page(q)
	var last int64
	err = t.each(func(rows *sql.Rows) error {
		if q.Limit > 0 && len(keys) == q.Limit {
			next = last
			return nil
		}
		key, seq, err := scanKey(rows.Scan)
		keys, last = append(keys, key), seq
		return err
	}, query, c.args...)
	return keys, next, err
}

// KeyByHash looks in every workspace. It returns nil if there is no such key.
func (db *DB) KeyByHash(ctx context.Context, hash string) (*wire.APIKey, error) {
	return db.findKey(ctx, selectKeys+" WHERE hash = $1", hash)
}

// KeyByID looks in every workspace. It returns nil if there is no such key.
func (db *DB) KeyByID(ctx context.Context, id string) (*wire.APIKey, error) {
	return db.findKey(ctx, selectKeys+" WHERE id = $1", id)
}

func (db *DB) findKey(ctx context.Context, query, value string) (*wire.APIKey, error) {
	key, _, err := scanKey(db.reader.QueryRowContext(context.WithoutCancel(ctx), query, value).Scan)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return key, err
}

func scanKey(scan func(...any) error) (key *wire.APIKey, seq int64, err error) {
	key = &wire.APIKey{Type: "api_key"}
	var created int64
	var revoked sql.NullInt64
	if err := scan(&seq, &key.ID, &key.Workspace, &key.Name, &key.Role, &key.EnvironmentID, &key.Hint, &created, &revoked); err != nil {
		return nil, 0, err
	}
	key.CreatedAt = time.UnixMicro(created).UTC()
	if revoked.Valid {
		key.RevokedAt = new(time.UnixMicro(revoked.Int64).UTC())
	}
	return key, seq, nil
}
