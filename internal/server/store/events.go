package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"strconv"
	"time"
)

// Event is one entry of a session's history.
type Event struct {
	Seq      int64
	ID, Type string
	// Processed is zero for a message that is queued.
	Processed time.Time
	// Body is the event as a client gets it.
	Body json.RawMessage
}

// PutEvent adds an event. It fails if its Seq is taken.
func (t *Tx) PutEvent(session string, e Event) error {
	processed := sql.NullInt64{Int64: e.Processed.UnixMicro(), Valid: !e.Processed.IsZero()}
	return t.put("INSERT INTO events (workspace, session_id, seq, id, type, processed_at, body) VALUES ($1, $2, $3, $4, $5, $6, $7)",
		t.Workspace, session, e.Seq, e.ID, e.Type, processed, string(e.Body))
}

// SetProcessed makes the only change that an event ever has.
func (t *Tx) SetProcessed(session string, seq int64, at time.Time, body json.RawMessage) error {
	return t.put("UPDATE events SET processed_at = $4, body = $5 WHERE workspace = $1 AND session_id = $2 AND seq = $3",
		t.Workspace, session, seq, at.UnixMicro(), string(body))
}

// EventBody returns an event that is known to be there.
func (t *Tx) EventBody(session string, seq int64) (json.RawMessage, error) {
	var body []byte
	err := t.row("SELECT body FROM events WHERE workspace = $1 AND session_id = $2 AND seq = $3", t.Workspace, session, seq).Scan(&body)
	return body, err
}

// EventSeq finds an event, or returns 0. It looks from the end, where a stream resumes.
func (t *Tx) EventSeq(session, id string) (seq int64, err error) {
	err = t.row("SELECT seq FROM events WHERE workspace = $1 AND session_id = $2 AND id = $3 ORDER BY seq DESC LIMIT 1", t.Workspace, session, id).Scan(&seq)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, nil
	}
	return seq, err
}

// EventQuery chooses events. Its Parent is the session, and its times bound Processed.
type EventQuery struct {
	Query
	Types []string
	// MostBytes ends a page early, after the event that passes it.
	MostBytes int
}

var errPageFull = errors.New("the page is full")

// Events returns a page, and whether another follows. They have no Processed.
func (t *Tx) Events(q EventQuery) (events []Event, more bool, err error) {
	c := t.where().and("session_id =", q.Parent).in("type", q.Types)
	if !q.From.IsZero() {
		c.and("processed_at >=", q.From.Add(time.Microsecond-1).UnixMicro())
	}
	if !q.Until.IsZero() {
		c.and("processed_at <=", q.Until.UnixMicro())
	}
	body := "body"
	if t.db.Shared() {
		// PostgreSQL sends every row, wanted or not, so it leaves out the bodies that come after a full page.
		order := map[bool]string{true: "seq", false: "seq DESC"}[q.OldestFirst]
		body = "CASE WHEN SUM(octet_length(body)) OVER (ORDER BY " + order + " ROWS UNBOUNDED PRECEDING) - octet_length(body) <= " + strconv.Itoa(q.MostBytes) + " THEN body END"
	}
	query := "SELECT seq, id, type, " + body + " FROM events" + c.page(Query{After: q.After, OldestFirst: q.OldestFirst}) + " LIMIT " + strconv.Itoa(q.Limit+1)
	size := 0
	err = t.each(func(rows *sql.Rows) error {
		if len(events) == q.Limit || size > q.MostBytes {
			return errPageFull
		}
		var e Event
		err := rows.Scan(&e.Seq, &e.ID, &e.Type, (*[]byte)(&e.Body))
		if err == nil && e.Body == nil && len(events) > 0 {
			return errPageFull
		}
		events, size = append(events, e), size+len(e.Body)
		return err
	}, query, c.args...)
	if errors.Is(err, errPageFull) {
		return events, true, nil
	}
	return events, false, err
}
