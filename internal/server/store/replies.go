package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"time"
)

// ReplyLife is how long an Idempotency-Key is remembered.
const ReplyLife = 24 * time.Hour

// Reply is the answer that a request with an Idempotency-Key has had.
type Reply struct {
	RequestHash string
	Body        json.RawMessage
}

// Reply returns nil if the key is new.
func (t *Tx) Reply(key string) (*Reply, error) {
	var hash string
	var body []byte
	err := t.row("SELECT request_hash, body FROM replies WHERE workspace = $1 AND idempotency_key = $2 AND created_at >= $3",
		t.Workspace, key, time.Now().Add(-ReplyLife).UnixMicro()).Scan(&hash, &body)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return &Reply{hash, body}, err
}

// SaveReply also forgets the replies of any workspace that have grown old.
func (t *Tx) SaveReply(key string, reply Reply) error {
	now := time.Now()
	forget := "DELETE FROM replies WHERE created_at < $1"
	if t.db.Shared() {
		// Writes of other workspaces do the same at the same time, and none is to wait for another.
		forget = "DELETE FROM replies WHERE ctid = ANY (ARRAY(SELECT ctid FROM replies WHERE created_at < $1 ORDER BY created_at LIMIT 100 FOR UPDATE SKIP LOCKED))"
	}
	if err := t.put(forget, now.Add(-ReplyLife).UnixMicro()); err != nil {
		return err
	}
	return t.put(`INSERT INTO replies (workspace, idempotency_key, request_hash, created_at, body) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (workspace, idempotency_key) DO UPDATE SET request_hash = excluded.request_hash, created_at = excluded.created_at, body = excluded.body`,
		t.Workspace, key, reply.RequestHash, now.UnixMicro(), string(reply.Body))
}
