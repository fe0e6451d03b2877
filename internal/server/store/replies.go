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
	if _, err := t.exec("DELETE FROM replies WHERE created_at < $1", now.Add(-ReplyLife).UnixMicro()); err != nil {
		return err
	}
	_, err := t.exec("INSERT INTO replies (workspace, idempotency_key, request_hash, created_at, body) VALUES ($1, $2, $3, $4, $5)",
		t.Workspace, key, reply.RequestHash, now.UnixMicro(), string(reply.Body))
	return err
}
