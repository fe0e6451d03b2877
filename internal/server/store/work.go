package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

const selectWork = "SELECT seq, workspace, held_at, key_id, token_hash, body FROM work"

var leased = []string{wire.WorkStarting, wire.WorkActive, wire.WorkStopping}

// Work is an item of an environment's queue. A session has at most one that has not stopped.
type Work struct {
	wire.Work
	Workspace string
	// HeldAt is when a queued item was last given out, if ever, and after that when its lease ends.
	HeldAt time.Time
	// KeyID is the key that it was last given to, and TokenHash that of the token which went with it.
	KeyID, TokenHash string
	position         int64
}

// Leased reports whether a worker has the item now.
func (w *Work) Leased() bool {
	return w.State != wire.WorkQueued && w.State != wire.WorkStopped && w.HeldAt.After(wire.Now())
}

// PutWork adds an item or replaces it.
func (t *Tx) PutWork(w *Work) error {
	body, err := json.Marshal(w.Work)
	if err != nil {
		return err
	}
	return t.put(`INSERT INTO work (workspace, id, environment_id, session_id, state, created_at, held_at, key_id, token_hash, body)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (workspace, id) DO UPDATE SET
		state = excluded.state, held_at = excluded.held_at, key_id = excluded.key_id, token_hash = excluded.token_hash, body = excluded.body`,
		t.Workspace, w.ID, w.EnvironmentID, w.Data.ID, w.State, w.CreatedAt.UnixMicro(), max(0, w.HeldAt.UnixMicro()), w.KeyID, w.TokenHash, string(body))
}

func (t *Tx) works(rest string, args ...any) (all []*Work, err error) {
	err = t.each(func(rows *sql.Rows) error {
		var held int64
		var body []byte
		w := new(Work)
		if err := rows.Scan(&w.position, &w.Workspace, &held, &w.KeyID, &w.TokenHash, &body); err != nil {
			return err
		}
		w.HeldAt, all = time.UnixMicro(held), append(all, w)
		return json.Unmarshal(body, &w.Work)
	}, selectWork+rest, args...)
	return all, err
}

func (t *Tx) firstWork(rest string, args ...any) (*Work, error) {
	all, err := t.works(rest+" LIMIT 1", args...)
	if len(all) == 0 {
		return nil, err
	}
	return all[0], err
}

// Work returns an item of an environment, or a wire.NotFound.
func (t *Tx) Work(environment, id string) (*Work, error) {
	w, err := t.firstWork(" WHERE workspace = $1 AND environment_id = $2 AND id = $3", t.Workspace, environment, id)
	if w == nil && err == nil {
		return nil, wire.NotFound("work", id)
	}
	return w, err
}

// OpenWork returns a session's item that has not stopped, or nil.
func (t *Tx) OpenWork(session string) (*Work, error) {
	return t.firstWork(" WHERE workspace = $1 AND session_id = $2 AND state <> 'stopped'", t.Workspace, session)
}

// NextWork returns the oldest queued item that has not been given out since then, or nil.
func (t *Tx) NextWork(environment string, then time.Time) (*Work, error) {
	return t.firstWork(" WHERE state = $1 AND workspace = $2 AND environment_id = $3 AND held_at <= $4 ORDER BY seq",
		wire.WorkQueued, t.Workspace, environment, max(0, then.UnixMicro()))
}

// UnstoppedWork returns all that is queued or leased in an environment.
func (t *Tx) UnstoppedWork(environment string) ([]*Work, error) {
	c := t.where().and("environment_id =", environment).in("state", append([]string{wire.WorkQueued}, leased...))
	return t.works(c.text.String(), c.args...)
}

// WorkPage returns a page of the items of the environment that is q's Parent, and the After of the next or 0.
func (t *Tx) WorkPage(q Query) (page []*Work, next int64, err error) {
	c := t.where().and("environment_id =", q.Parent)
	rest := c.page(q)
	if page, err = t.works(rest, c.args...); q.Limit > 0 && len(page) > q.Limit {
		return page[:q.Limit], page[q.Limit-1].position, err
	}
	return page, 0, err
}

// WorkByToken looks in every workspace. It returns nil if no item has such a token.
func (db *DB) WorkByToken(ctx context.Context, hash string) (w *Work, err error) {
	err = db.Read(ctx, "", func(tx *Tx) (err error) {
		w, err = tx.firstWork(" WHERE token_hash = $1", hash)
		return err
	})
	return w, err
}

// LapsedWork returns the items of every workspace whose leases have ended, and which have yet to be stopped.
func (db *DB) LapsedWork(ctx context.Context) (all []*Work, err error) {
	err = db.Read(ctx, "", func(tx *Tx) (err error) {
		all, err = tx.works(" WHERE state IN ($1, $2, $3) AND held_at <= $4", leased[0], leased[1], leased[2], wire.Now().UnixMicro())
		return err
	})
	return all, err
}

// WorkStats describes a queue, and counts the workers that have polled since then.
func (t *Tx) WorkStats(environment string, then time.Time) (wire.WorkStats, error) {
	stats := wire.WorkStats{Type: "work_queue_stats"}
	var oldest sql.NullInt64
	err := t.row(`SELECT COUNT(CASE WHEN held_at = 0 THEN 1 END), COUNT(CASE WHEN held_at > 0 THEN 1 END), MIN(created_at),
		(SELECT COUNT(*) FROM work_pollers WHERE workspace = $2 AND environment_id = $3 AND polled_at >= $4)
		FROM work WHERE state = $1 AND workspace = $2 AND environment_id = $3`,
		wire.WorkQueued, t.Workspace, environment, then.UnixMicro()).Scan(&stats.Depth, &stats.Pending, &oldest, &stats.WorkersPolling)
	if oldest.Valid {
		stats.OldestQueuedAt = new(time.UnixMicro(oldest.Int64).UTC())
	}
	return stats, err
}

// HasPolled reports whether a worker's poll has been noted since then.
func (t *Tx) HasPolled(environment, worker string, then time.Time) (has bool, err error) {
	err = t.row("SELECT EXISTS (SELECT 1 FROM work_pollers WHERE workspace = $1 AND environment_id = $2 AND worker_id = $3 AND polled_at >= $4)",
		t.Workspace, environment, worker, then.UnixMicro()).Scan(&has)
	return has, err
}

// NotePoll also forgets the workspace's polls from before then.
func (t *Tx) NotePoll(environment, worker string, then time.Time) error {
	if err := t.put("DELETE FROM work_pollers WHERE workspace = $1 AND polled_at < $2", t.Workspace, then.UnixMicro()); err != nil {
		return err
	}
	return t.put(`INSERT INTO work_pollers (workspace, environment_id, worker_id, polled_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (workspace, environment_id, worker_id) DO UPDATE SET polled_at = excluded.polled_at`, t.Workspace, environment, worker, wire.Now().UnixMicro())
}

// SelfHostedEnvironment returns an environment, or a wire.NotFound, or a wire.Invalid if it is of another type.
func (t *Tx) SelfHostedEnvironment(id string) (*wire.Environment, error) {
	environment, err := Environments.Get(t, id)
	if err == nil && environment.Config.Type != wire.SelfHosted {
		return nil, wire.Invalid("environment_id: this server runs that environment's tools itself; workers serve one whose config.type is self_hosted")
	}
	return environment, err
}
