package store

import (
	"database/sql"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

// Tally counts the things of one kind that a session has done, and that were alike.
type Tally struct {
	Kind, Digest, Result string
	// Body describes the latest.
	Body []byte
	wire.Tally
}

// RaiseTally adds to one, and reports whether it was there. A replica that was frozen may come late, with older ones.
func (t *Tx) RaiseTally(session string, by Tally) (bool, error) {
	changed, err := t.exec(`UPDATE tallies SET total = total + $5, updated_at = CASE WHEN updated_at < $6 THEN $6 ELSE updated_at END,
		body = CASE WHEN updated_at <= $6 THEN $7 ELSE body END, created_at = CASE WHEN created_at > $8 THEN $8 ELSE created_at END
		WHERE workspace = $1 AND session_id = $2 AND kind = $3 AND digest = $4`,
		t.Workspace, session, by.Kind, by.Digest, by.Count, by.LastAt.UnixMicro(), string(by.Body), by.FirstAt.UnixMicro())
	return changed > 0, err
}

// AddTally stores a new one.
func (t *Tx) AddTally(session string, first Tally) error {
	return t.put(`INSERT INTO tallies (workspace, session_id, kind, digest, result, total, created_at, updated_at, body)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		t.Workspace, session, first.Kind, first.Digest, first.Result, first.Count, first.FirstAt.UnixMicro(), first.LastAt.UnixMicro(), string(first.Body))
}

// CountTallies counts a session's of one kind and result.
func (t *Tx) CountTallies(session, kind, result string) (n int, err error) {
	c := t.where().and("session_id =", session).and("kind =", kind).and("result =", result)
	err = t.row("SELECT COUNT(*) FROM tallies"+c.text.String(), c.args...).Scan(&n)
	return n, err
}

// Tallies returns a page of those of the session q.Parent, and the After of the next one, or 0.
func (t *Tx) Tallies(kind string, q Query) (found []Tally, next int64, err error) {
	c := t.where().and("session_id =", q.Parent).and("kind =", kind)
	query := "SELECT seq, total, created_at, updated_at, body FROM tallies" + c.page(q)
	var seq int64
	err = t.each(func(rows *sql.Rows) error {
		if q.Limit > 0 && len(found) == q.Limit {
			next = seq
			return nil
		}
		var one Tally
		var first, last int64
		err := rows.Scan(&seq, &one.Count, &first, &last, &one.Body)
		one.FirstAt, one.LastAt = time.UnixMicro(first).UTC(), time.UnixMicro(last).UTC()
		found = append(found, one)
		return err
	}, query, c.args...)
	return found, next, err
}
