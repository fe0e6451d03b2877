package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/paddock/paddock/internal/server/wire"
)

// Hold says which replica runs a session. It outlasts a deleted session until its holder has let go.
type Hold struct {
	// Holder is "" if there is none, and Gone is set if it has lost its lease.
	Holder string
	Gone   bool
	Token  int64
	// InLine is set while the session is busy, and Due while a replica has yet to look at it.
	InLine, Due bool
}

// Hold returns a zero one for a session that has never been held.
func (t *Tx) Hold(session string) (h Hold, err error) {
	err = t.row(`SELECT COALESCE(holder, ''), holder IS NOT NULL AND COALESCE(gone, TRUE), token, place IS NOT NULL, due
		FROM holds LEFT JOIN replicas ON id = holder WHERE workspace = $1 AND session_id = $2`, t.Workspace, session).Scan(&h.Holder, &h.Gone, &h.Token, &h.InLine, &h.Due)
	if errors.Is(err, sql.ErrNoRows) {
		return h, nil
	}
	return h, err
}

// Holds reports whether a replica has a session under that token, and a lease that has not run out.
func (t *Tx) Holds(replica, session string, token int64) (holds bool, err error) {
	err = t.row(`SELECT EXISTS (SELECT 1 FROM holds JOIN replicas ON id = holder
		WHERE workspace = $1 AND session_id = $2 AND holder = $3 AND token = $4 AND NOT gone AND expires_at > `+databaseNow+")",
		t.Workspace, session, replica, token).Scan(&holds)
	return holds, err
}

const putHold = "INSERT INTO holds (workspace, session_id, holder, token, place, due) VALUES ($1, $2, "

// TakeHold gives a session to a replica, and returns the new token. It is 0 if the replica's lease has run out.
func (t *Tx) TakeHold(replica, session string) (token int64, err error) {
	err = t.row(`INSERT INTO holds (workspace, session_id, holder, token, due)
		SELECT $1, $2, id, 1, FALSE FROM replicas WHERE id = $3 AND NOT gone AND expires_at > `+databaseNow+`
		ON CONFLICT (workspace, session_id) DO UPDATE SET holder = excluded.holder, token = holds.token + 1, due = FALSE RETURNING token`,
		t.Workspace, session, replica).Scan(&token)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, nil
	}
	return token, err
}

// ReleaseHold leaves a session with no holder. If it is due, any replica will take it.
func (t *Tx) ReleaseHold(session string, due bool) error {
	return t.put("UPDATE holds SET holder = NULL, due = $3 WHERE workspace = $1 AND session_id = $2", t.Workspace, session, due)
}

// DeleteHold forgets a session that has been deleted.
func (t *Tx) DeleteHold(session string) error {
	return t.put("DELETE FROM holds WHERE workspace = $1 AND session_id = $2", t.Workspace, session)
}

// SetDue says whether a replica has yet to look at a session.
func (t *Tx) SetDue(session string, due bool) error {
	return t.put(putHold+"NULL, 0, NULL, $3) ON CONFLICT (workspace, session_id) DO UPDATE SET due = excluded.due", t.Workspace, session, due)
}

// JoinLine puts a session behind the workspace's other busy ones, unless it has a place.
func (t *Tx) JoinLine(session string) error {
	return t.put(putHold+`NULL, 0, (SELECT COALESCE(MAX(place), 0) + 1 FROM holds WHERE workspace = $1 AND place IS NOT NULL), FALSE)
		ON CONFLICT (workspace, session_id) DO UPDATE SET place = COALESCE(holds.place, excluded.place)`, t.Workspace, session)
}

// LeaveLine gives up a session's place.
func (t *Tx) LeaveLine(session string) error {
	return t.put("UPDATE holds SET place = NULL WHERE workspace = $1 AND session_id = $2", t.Workspace, session)
}

// Ahead counts the busy sessions that came before this one, up to most.
func (t *Tx) Ahead(session string, most int) (n int, err error) {
	err = t.row(`SELECT COUNT(*) FROM (SELECT 1 FROM holds WHERE workspace = $1
		AND place < (SELECT place FROM holds WHERE workspace = $1 AND session_id = $2) LIMIT $3) AS ahead`, t.Workspace, session, most).Scan(&n)
	return n, err
}

// Line returns the busy sessions that follow the first skip, up to most.
func (t *Tx) Line(skip, most int) ([]string, error) {
	return t.ids("SELECT session_id FROM holds WHERE workspace = $1 AND place IS NOT NULL ORDER BY place LIMIT $2 OFFSET $3", t.Workspace, most, skip)
}

// JobOwnersIn returns a session's ID if it has Jobs, and those of its threads that have.
func (t *Tx) JobOwnersIn(session string) ([]string, error) {
	return t.ids(`SELECT DISTINCT parent FROM objects WHERE workspace = $1 AND kind = $3
		AND parent = ANY ($2::TEXT || ARRAY(SELECT id FROM objects WHERE workspace = $1 AND kind = $4 AND parent = $2))`, t.Workspace, session, Jobs.Name, Threads.Name)
}

func (t *Tx) ids(query string, args ...any) (ids []string, err error) {
	err = t.each(func(rows *sql.Rows) error {
		var id string
		err := rows.Scan(&id)
		ids = append(ids, id)
		return err
	}, query, args...)
	return ids, err
}

// HeldBy returns what a replica holds in every workspace.
func (db *DB) HeldBy(ctx context.Context, replica string) (map[Ref]Hold, error) {
	held := map[Ref]Hold{}
	return held, db.Read(ctx, "", func(tx *Tx) error {
		return tx.each(func(rows *sql.Rows) error {
			ref, h := Ref{}, Hold{Holder: replica}
			err := rows.Scan(&ref.Workspace, &ref.ID, &h.Token, &h.InLine, &h.Due)
			held[ref] = h
			return err
		}, "SELECT workspace, session_id, token, place IS NOT NULL, due FROM holds WHERE holder = $1", replica)
	})
}

// Orphans returns the sessions of every workspace that any replica should take: those of one that has gone, and those that were handed over.
func (db *DB) Orphans(ctx context.Context) ([]Ref, error) {
	return db.refs(ctx, `SELECT workspace, session_id FROM holds WHERE holder = ANY (ARRAY(SELECT id FROM replicas WHERE gone))
		UNION ALL SELECT workspace, session_id FROM holds WHERE holder IS NULL AND due`)
}

// Strays returns the sessions that are busy or have jobs, and have never been held, as after a move from SQLite.
func (db *DB) Strays(ctx context.Context) ([]Ref, error) {
	return db.refs(ctx, `SELECT workspace, id FROM sessions WHERE status IN ($1, $2)
		UNION SELECT job.workspace, COALESCE(thread.parent, job.parent) FROM objects AS job
			LEFT JOIN objects AS thread ON thread.workspace = job.workspace AND thread.kind = $4 AND thread.id = job.parent WHERE job.kind = $3
		EXCEPT SELECT workspace, session_id FROM holds`, wire.Running, wire.Rescheduling, Jobs.Name, Threads.Name)
}
