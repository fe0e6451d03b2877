package store

import (
	"database/sql"
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

// Approval is a question on a connection. Its JSON is a stored format.
type Approval struct {
	wire.NetworkApproval
	// Owed is set while an answer of once, which came when nothing waited, has yet to be used.
	Owed bool `json:"owed,omitempty"`
	// Abandoned says that what had asked went away before the time was up.
	Abandoned bool `json:"abandoned,omitempty"`
	// Position is its place in lists.
	Position int64 `json:"-"`
}

// Target is host:port.
func (a *Approval) Target() string { return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port))) }

// Stands reports whether its answer holds for connections yet to come.
func (a *Approval) Stands() bool {
	return a.Status == wire.ApprovalAnswered && (*a.Answer != wire.AllowOnce || a.Owed)
}

// PutApproval adds one or replaces it.
func (t *Tx) PutApproval(a *Approval) error {
	body, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return t.put(`INSERT INTO approvals (workspace, id, session_id, target, status, standing, created_at, expires_at, body)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (workspace, id) DO UPDATE SET status = excluded.status, standing = excluded.standing, expires_at = excluded.expires_at, body = excluded.body`,
		t.Workspace, a.ID, a.SessionID, a.Target(), a.Status, a.Stands(), a.CreatedAt.UnixMicro(), a.ExpiresAt.UnixMicro(), string(body))
}

// Approval returns one, or a wire.NotFound.
func (t *Tx) Approval(id string) (*Approval, error) {
	found, err := t.approvals(t.where().and("id =", id), Query{}, wire.Now())
	if err != nil {
		return nil, err
	} else if len(found) == 0 {
		return nil, wire.NotFound("approval", id)
	}
	return found[0], nil
}

// LatestApproval returns a session's last question on a target, or nil.
func (t *Tx) LatestApproval(session, target string) (*Approval, error) {
	found, err := t.approvals(t.where().and("session_id =", session).and("target =", target), Query{Limit: 1}, wire.Now())
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// Approvals returns a page, and the After of the next one, or 0. q.Parent is a session's ID.
func (t *Tx) Approvals(q Query, statuses ...string) (found []*Approval, next int64, err error) {
	c, now := t.where(), wire.Now()
	if q.Parent != "" {
		c.and("session_id =", q.Parent)
	}
	waiting, unanswered := slices.Contains(statuses, wire.ApprovalWaiting), slices.Contains(statuses, wire.ApprovalUnanswered)
	if unanswered {
		statuses = append(slices.Clip(statuses), wire.ApprovalWaiting)
	}
	if c.in("status", statuses); waiting != unanswered {
		test := map[bool]string{true: ">", false: "<="}[waiting]
		c.and("(status <> '"+wire.ApprovalWaiting+"' OR expires_at "+test, now.UnixMicro()).text.WriteString(")")
	}
	if found, err = t.approvals(c, q, now); q.Limit > 0 && len(found) > q.Limit {
		return found[:q.Limit], found[q.Limit-1].Position, err
	}
	return found, 0, err
}

// approvals goes by the clock, since a server that has crashed leaves its questions waiting.
func (t *Tx) approvals(c *conditions, q Query, now time.Time) (found []*Approval, err error) {
	query := "SELECT seq, body FROM approvals" + c.page(q)
	err = t.each(func(rows *sql.Rows) error {
		var body []byte
		a := new(Approval)
		if err := rows.Scan(&a.Position, &body); err != nil {
			return err
		} else if err := json.Unmarshal(body, a); err != nil {
			return err
		}
		if a.Status == wire.ApprovalWaiting && !now.Before(a.ExpiresAt) {
			a.Status = wire.ApprovalUnanswered
		}
		found = append(found, a)
		return nil
	}, query, c.args...)
	return found, err
}

// CountApprovals counts a session's: all, those that wait, and those whose answer stands.
func (t *Tx) CountApprovals(session string) (all, waiting, standing int, err error) {
	err = t.row(`SELECT COUNT(*), COUNT(CASE WHEN status = $3 AND expires_at > $4 THEN 1 END), COUNT(CASE WHEN standing THEN 1 END)
		FROM approvals WHERE workspace = $1 AND session_id = $2`, t.Workspace, session, wire.ApprovalWaiting, wire.Now().UnixMicro()).Scan(&all, &waiting, &standing)
	return all, waiting, standing, err
}

// DropOldestApproval forgets one of a session's that neither waits nor stands.
func (t *Tx) DropOldestApproval(session string) error {
	return t.put(`DELETE FROM approvals WHERE seq = (SELECT MIN(seq) FROM approvals
		WHERE workspace = $1 AND session_id = $2 AND NOT standing AND (status <> $3 OR expires_at <= $4))`,
		t.Workspace, session, wire.ApprovalWaiting, wire.Now().UnixMicro())
}
