package store

import (
	"context"
	"database/sql"
	"errors"
)

// Errands exist only with a shared database.
const liveReplicas = "(SELECT id FROM replicas WHERE NOT gone)"

// Errand is what one replica wants of another. Its Body crosses between releases, as a stored format does.
type Errand struct {
	ID, Workspace, Kind string
	// Session is "" for one that concerns the whole workspace.
	Session string
	// Replica is to do it. Asker waits for the answer, and is "" for an order, which has none.
	Replica, Asker string
	Body           []byte
}

// Answering says how far an errand's answer has come.
type Answering struct {
	// Given and Taken count its parts. Whole is set once the last has been given.
	Given, Taken int64
	Whole        bool
	// Part is the latest, unless the caller has had it.
	Part []byte
	// Abandoned is set if the errand's replica has lost its lease.
	Abandoned bool
}

// AddErrand stores a new one.
func (t *Tx) AddErrand(e Errand) error {
	return t.put(`INSERT INTO errands (id, workspace, session_id, kind, replica, asker, body, given, taken, whole)
		VALUES ($1, $2, $3, $4, $5, $6, $7, 0, 0, FALSE)`, e.ID, t.Workspace, e.Session, e.Kind, e.Replica, e.Asker, e.Body)
}

// DeleteErrand removes one, if it is there.
func (t *Tx) DeleteErrand(id string) error {
	return t.put("DELETE FROM errands WHERE workspace = $1 AND id = $2", t.Workspace, id)
}

// GivePart stores an answer's part with that number, unless that has been done.
func (t *Tx) GivePart(id string, number int64, part []byte, last bool) error {
	return t.put("UPDATE errands SET given = $3, part = $4, whole = $5 WHERE workspace = $1 AND id = $2 AND given < $3", t.Workspace, id, number, part, last)
}

// TakePart makes room for the part after that number.
func (t *Tx) TakePart(id string, number int64) error {
	return t.put("UPDATE errands SET taken = $3 WHERE workspace = $1 AND id = $2", t.Workspace, id, number)
}

// Answering is for a caller that has had some parts. It returns nil if there is no such errand.
func (t *Tx) Answering(id string, had int64) (*Answering, error) {
	a := new(Answering)
	err := t.row("SELECT given, taken, whole, CASE WHEN given > $3 THEN part END, replica NOT IN "+liveReplicas+" FROM errands WHERE workspace = $1 AND id = $2",
		t.Workspace, id, had).Scan(&a.Given, &a.Taken, &a.Whole, &a.Part, &a.Abandoned)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return a, err
}

// OpenOrders returns the IDs of those for a session, or with "" for the workspace as a whole, that may yet be done.
func (t *Tx) OpenOrders(session string) ([]string, error) {
	return t.ids("SELECT id FROM errands WHERE workspace = $1 AND session_id = $2 AND asker = '' AND replica IN "+liveReplicas, t.Workspace, session)
}

// Holders returns the replicas that have a lease, and hold any of the workspace's sessions.
func (t *Tx) Holders() ([]string, error) {
	return t.ids("SELECT id FROM replicas WHERE NOT gone AND EXISTS (SELECT 1 FROM holds WHERE holder = id AND workspace = $1)", t.Workspace)
}

// ErrandsFor returns those of every workspace that a replica has yet to finish, and that are still wanted.
func (db *DB) ErrandsFor(ctx context.Context, replica string) (all []Errand, err error) {
	err = db.Read(ctx, "", func(tx *Tx) error {
		return tx.each(func(rows *sql.Rows) error {
			e := Errand{Replica: replica}
			err := rows.Scan(&e.ID, &e.Workspace, &e.Session, &e.Kind, &e.Asker, &e.Body)
			all = append(all, e)
			return err
		}, "SELECT id, workspace, session_id, kind, asker, body FROM errands WHERE replica = $1 AND NOT whole AND (asker = '' OR asker IN "+liveReplicas+")", replica)
	})
	return all, err
}

// SweepErrands removes those of every workspace that the replica which would delete them has left behind.
func (db *DB) SweepErrands(ctx context.Context) error {
	return db.WriteAside(ctx, "errands", func(tx *Tx) error {
		return tx.put(`DELETE FROM errands WHERE id IN (SELECT id FROM errands
			WHERE CASE WHEN asker = '' THEN replica ELSE asker END NOT IN ` + liveReplicas + " FOR UPDATE SKIP LOCKED)")
	})
}
