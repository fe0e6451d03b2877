package store

import (
	"database/sql"
	"errors"
	"math"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

// NewWorkspace makes a workspace, and returns this transaction as that one sees it. It is the only way from
// one workspace into another, so it refuses any that exists. The result's AfterCommit is never run.
func (t *Tx) NewWorkspace(name string) (*Tx, error) {
	if CheckWorkspace(name) != nil {
		return nil, wire.Invalid("name: use 1 to 63 of a-z, 0-9, - and _, starting with a letter or a digit")
	}
	added, err := t.exec("INSERT INTO workspaces (name, created_at) VALUES ($1, $2) ON CONFLICT DO NOTHING", name, wire.Now().UnixMicro())
	if err != nil {
		return nil, err
	} else if added == 0 {
		return nil, wire.Conflict("name: there is a workspace %s already; choose another name", name)
	}
	return &Tx{Workspace: name, db: t.db, ctx: t.ctx, tx: t.tx}, nil
}

// WorkspaceNames returns a page of all workspaces, the newest first, and the After of the next page or 0.
func (t *Tx) WorkspaceNames(q Query) (names []string, next int64, err error) {
	if q.After == 0 {
		q.After = math.MaxInt64
	}
	var last int64
	// A workspace comes with its first key, and no key is ever deleted.
	err = t.each(func(rows *sql.Rows) error {
		if len(names) == q.Limit {
			next = last
			return nil
		}
		names = append(names, "")
		return rows.Scan(&names[len(names)-1], &last)
	}, "SELECT workspace, MIN(seq) FROM api_keys GROUP BY workspace HAVING MIN(seq) < $1 ORDER BY 2 DESC LIMIT $2", q.After, q.Limit+1)
	return names, next, err
}

// WorkspaceCreated returns when the workspace was made, or a wire.NotFound.
func (t *Tx) WorkspaceCreated() (time.Time, error) {
	var created int64
	err := t.row("SELECT created_at FROM workspaces WHERE name = $1", t.Workspace).Scan(&created)
	if errors.Is(err, sql.ErrNoRows) {
		err = wire.NotFound("workspace", t.Workspace)
	}
	return time.UnixMicro(created).UTC(), err
}

// CountBusySessions counts those that run a turn, or wait to.
func (t *Tx) CountBusySessions() (n int, err error) {
	err = t.row("SELECT COUNT(*) FROM sessions WHERE workspace = $1 AND status IN ($2, $3)", t.Workspace, wire.Running, wire.Rescheduling).Scan(&n)
	return n, err
}

// SpentByDay returns the cost of each day from the start of one, under names such as 2026-01-31.
func (t *Tx) SpentByDay(from time.Time) (map[string]int64, error) {
	costs := map[string]int64{}
	return costs, t.each(func(rows *sql.Rows) error {
		var day string
		var cost int64
		err := rows.Scan(&day, &cost)
		costs[day] = cost
		return err
	}, "SELECT day, cost FROM spending WHERE workspace = $1 AND day >= $2", t.Workspace, from.UTC().Format(time.DateOnly))
}
