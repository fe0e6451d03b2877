package store

import (
	"database/sql"
	"encoding/json"
)

// Entry is a message for a model, as the runner has encoded it.
type Entry struct {
	Seq  int64
	Body json.RawMessage
}

// Transcript returns a session's messages after one, in order.
func (t *Tx) Transcript(session string, after int64) ([]Entry, error) {
	return t.entries("SELECT seq, body FROM transcripts WHERE workspace = $1 AND session_id = $2 AND thread = '' AND seq > $3 ORDER BY seq", t.Workspace, session, after)
}

// PutInTranscript adds a message or replaces it.
func (t *Tx) PutInTranscript(session string, e Entry) error {
	return t.put(`INSERT INTO transcripts (workspace, session_id, thread, seq, body) VALUES ($1, $2, '', $3, $4)
		ON CONFLICT (workspace, session_id, thread, seq) DO UPDATE SET body = excluded.body`, t.Workspace, session, e.Seq, string(e.Body))
}

// CutTranscript removes the messages up to and including one.
func (t *Tx) CutTranscript(session string, last int64) error {
	return t.put("DELETE FROM transcripts WHERE workspace = $1 AND session_id = $2 AND thread = '' AND seq <= $3", t.Workspace, session, last)
}

// Enqueue keeps a message until Dequeue. Its Seq is that of its event.
func (t *Tx) Enqueue(session string, e Entry) error {
	return t.put("INSERT INTO queued_messages (workspace, session_id, seq, body) VALUES ($1, $2, $3, $4)", t.Workspace, session, e.Seq, string(e.Body))
}

// Dequeue removes all of a session's queued messages, and returns them in order.
func (t *Tx) Dequeue(session string) ([]Entry, error) {
	entries, err := t.entries("SELECT seq, body FROM queued_messages WHERE workspace = $1 AND session_id = $2 ORDER BY seq", t.Workspace, session)
	if err == nil {
		err = t.put("DELETE FROM queued_messages WHERE workspace = $1 AND session_id = $2", t.Workspace, session)
	}
	return entries, err
}

func (t *Tx) entries(query string, args ...any) (entries []Entry, err error) {
	err = t.each(func(rows *sql.Rows) error {
		var e Entry
		err := rows.Scan(&e.Seq, (*[]byte)(&e.Body))
		entries = append(entries, e)
		return err
	}, query, args...)
	return entries, err
}
