package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

// selectSignIns finds only those that hold at $1.
const selectSignIns = `SELECT s.id, s.key_id, s.created_at, s.expires_at, s.cookie_hash, s.proof_hash
	FROM sign_ins s JOIN api_keys k ON k.id = s.key_id WHERE s.expires_at > $1 AND k.revoked_at IS NULL`

// SignIn has the hashes of its two secrets.
type SignIn struct {
	wire.SignIn
	CookieHash, ProofHash string
}

// AddSignIn keeps the newest of its key's, up to most, and forgets the workspace's that have expired.
func (t *Tx) AddSignIn(s *SignIn, most int) error {
	err := t.put("INSERT INTO sign_ins (workspace, id, key_id, created_at, expires_at, cookie_hash, proof_hash) VALUES ($1, $2, $3, $4, $5, $6, $7)",
		t.Workspace, s.ID, s.KeyID, s.CreatedAt.UnixMicro(), s.ExpiresAt.UnixMicro(), s.CookieHash, s.ProofHash)
	if err != nil {
		return err
	}
	return t.put(`DELETE FROM sign_ins WHERE workspace = $1 AND (expires_at <= $2 OR key_id = $3 AND
		seq NOT IN (SELECT seq FROM sign_ins WHERE workspace = $1 AND key_id = $3 ORDER BY seq DESC LIMIT $4))`,
		t.Workspace, s.CreatedAt.UnixMicro(), s.KeyID, most)
}

// DeleteSignIn ends one, unless it has ended.
func (t *Tx) DeleteSignIn(id string) error {
	return t.put("DELETE FROM sign_ins WHERE workspace = $1 AND id = $2", t.Workspace, id)
}

// SignIn returns nil for one that has ended, in any way.
func (t *Tx) SignIn(id string) (*SignIn, error) {
	return scanSignIn(t.row(selectSignIns+" AND s.workspace = $2 AND s.id = $3", wire.Now().UnixMicro(), t.Workspace, id))
}

// SignInByID is Tx.SignIn for every workspace.
func (db *DB) SignInByID(ctx context.Context, id string) (*SignIn, error) {
	return scanSignIn(db.reader.QueryRowContext(context.WithoutCancel(ctx), selectSignIns+" AND s.id = $2", wire.Now().UnixMicro(), id))
}

// SignInByProof is SignInByID for the hash of a proof.
func (db *DB) SignInByProof(ctx context.Context, hash string) (*SignIn, error) {
	return scanSignIn(db.reader.QueryRowContext(context.WithoutCancel(ctx), selectSignIns+" AND s.proof_hash = $2", wire.Now().UnixMicro(), hash))
}

func scanSignIn(row *sql.Row) (*SignIn, error) {
	s := &SignIn{SignIn: wire.SignIn{Type: "sign_in"}}
	var created, expires int64
	if err := row.Scan(&s.ID, &s.KeyID, &created, &expires, &s.CookieHash, &s.ProofHash); errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s.CreatedAt, s.ExpiresAt = time.UnixMicro(created).UTC(), time.UnixMicro(expires).UTC()
	return s, nil
}
