package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

// Session is what changes with each step of a session. Its JSON is a stored format.
type Session struct {
	wire.SessionCore
	AgentID      string `json:"agent_id"`
	AgentVersion int    `json:"agent_version"`
	// Parent is set in a child thread, to its session's ID.
	Parent string `json:"parent,omitempty"`
	// SelfHosted says that a worker runs its built-in tools.
	SelfHosted bool `json:"self_hosted,omitempty"`
	// Progress is the runner's.
	Progress json.RawMessage `json:"progress"`
	// Position is its place in lists, which alone set it.
	Position int64 `json:"-"`
}

// SessionAgent is a session's copy of its agent. It is kept apart because it is large and seldom changes.
type SessionAgent struct {
	SessionID string            `json:"session_id"`
	Agent     wire.SessionAgent `json:"agent"`
}

// SessionAgents holds them under their sessions' IDs.
var SessionAgents = Kind[SessionAgent]{"session", func(a *SessionAgent) Index {
	return Index{ID: a.SessionID, Parent: a.Agent.ID, Created: wire.Now()}
}}

// Session returns a session, or a wire.NotFound.
func (t *Tx) Session(id string) (*Session, error) {
	var body []byte
	err := t.row("SELECT body FROM sessions WHERE workspace = $1 AND id = $2", t.Workspace, id).Scan(&body)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, wire.NotFound("session", id)
	} else if err != nil {
		return nil, err
	}
	session := new(Session)
	return session, json.Unmarshal(body, session)
}

// PutSession adds a session or replaces it.
func (t *Tx) PutSession(s *Session) error {
	body, err := json.Marshal(s)
	if err != nil {
		return err
	}
	// SQLite is quicker with an UPDATE, where PostgreSQL would wait for its answer.
	if !t.db.Shared() {
		changed, err := t.exec("UPDATE sessions SET status = $3, archived = $4, updated_at = $5, body = $6 WHERE workspace = $1 AND id = $2",
			t.Workspace, s.ID, s.Status, s.ArchivedAt != nil, s.UpdatedAt.UnixMicro(), string(body))
		if err != nil || changed > 0 {
			return err
		}
	}
	return t.put(`INSERT INTO sessions (workspace, id, agent_id, agent_version, status, archived, created_at, updated_at, body)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (workspace, id) DO UPDATE SET
		status = excluded.status, archived = excluded.archived, updated_at = excluded.updated_at, body = excluded.body`,
		t.Workspace, s.ID, s.AgentID, s.AgentVersion, s.Status, s.ArchivedAt != nil, s.CreatedAt.UnixMicro(), s.UpdatedAt.UnixMicro(), string(body))
}

// DeleteSession removes a session with its agent, events and messages.
func (t *Tx) DeleteSession(id string) error {
	for _, from := range []string{
		"sessions WHERE id", "events WHERE session_id", "transcripts WHERE session_id", "queued_messages WHERE session_id", "work WHERE session_id",
		"approvals WHERE session_id", "tallies WHERE session_id", "charges WHERE session_id",
	} {
		if err := t.put("DELETE FROM "+from+" = $1 AND workspace = $2", id, t.Workspace); err != nil {
			return err
		}
	}
	if err := t.deleteApps(id); err != nil {
		return err
	}
	if err := Jobs.DeleteAll(t, id); err != nil {
		return err
	}
	return SessionAgents.Delete(t, id)
}

// CountSessions counts the archived ones too.
func (t *Tx) CountSessions() (n int, err error) {
	err = t.row("SELECT COUNT(*) FROM sessions WHERE workspace = $1", t.Workspace).Scan(&n)
	return n, err
}

// SessionQuery chooses sessions. Its Parent is an agent's ID.
type SessionQuery struct {
	Query
	AgentVersion int
	Statuses     []string
}

// Sessions returns a page, and whether another follows.
func (t *Tx) Sessions(q SessionQuery) (sessions []*Session, more bool, err error) {
	c := t.where().in("status", q.Statuses)
	if q.Parent != "" {
		c.and("agent_id =", q.Parent)
	}
	if q.AgentVersion != 0 {
		c.and("agent_version =", q.AgentVersion)
	}
	if !q.Archived {
		c.and("archived =", false)
	}
	query := "SELECT seq, body FROM sessions" + c.page(q.Query)
	err = t.each(func(rows *sql.Rows) error {
		var body []byte
		session := new(Session)
		if err := rows.Scan(&session.Position, &body); err != nil {
			return err
		}
		sessions = append(sessions, session)
		return json.Unmarshal(body, session)
	}, query, c.args...)
	if q.Limit > 0 && len(sessions) > q.Limit {
		return sessions[:q.Limit], true, err
	}
	return sessions, false, err
}

// in keeps the rows that have one of the values, if there are any.
func (c *conditions) in(column string, values []string) *conditions {
	var places []string
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		c.args = append(c.args, value)
		places = append(places, "$"+strconv.Itoa(len(c.args)))
	}
	if places != nil {
		c.text.WriteString(" AND " + column + " IN (" + strings.Join(places, ", ") + ")")
	}
	return c
}

// Ref names an object of any workspace.
type Ref struct{ Workspace, ID string }

// BusySessions returns the sessions of every workspace that have work to do, those that have waited longest first.
func (db *DB) BusySessions(ctx context.Context) ([]Ref, error) {
	return db.refs(ctx, "SELECT workspace, id FROM sessions WHERE status IN ($1, $2) ORDER BY updated_at", wire.Running, wire.Rescheduling)
}

// SessionsUnchangedSince returns those of every workspace that are at rest, and have been since then.
func (db *DB) SessionsUnchangedSince(ctx context.Context, then time.Time) ([]Ref, error) {
	return db.refs(ctx, "SELECT workspace, id FROM sessions WHERE status IN ($1, $2) AND updated_at < $3", wire.Idle, wire.Terminated, then.UnixMicro())
}

func (db *DB) refs(ctx context.Context, query string, args ...any) (refs []Ref, err error) {
	err = db.Read(ctx, "", func(tx *Tx) error {
		return tx.each(func(rows *sql.Rows) error {
			var ref Ref
			err := rows.Scan(&ref.Workspace, &ref.ID)
			refs = append(refs, ref)
			return err
		}, query, args...)
	})
	return refs, err
}
