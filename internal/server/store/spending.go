package store

import "time"

// Spend adds to what the workspace has spent on a day, in billionths of a US dollar. It outlasts the session that spent it.
func (t *Tx) Spend(at time.Time, cost int64) error {
	return t.put(`INSERT INTO spending (workspace, day, cost) VALUES ($1, $2, $3)
		ON CONFLICT (workspace, day) DO UPDATE SET cost = spending.cost + excluded.cost`, t.Workspace, at.UTC().Format(time.DateOnly), cost)
}

// SpentSince sums the workspace's spending from the start of a day.
func (t *Tx) SpentSince(day time.Time) (cost int64, err error) {
	err = t.row("SELECT COALESCE(SUM(cost), 0) FROM spending WHERE workspace = $1 AND day >= $2", t.Workspace, day.UTC().Format(time.DateOnly)).Scan(&cost)
	return cost, err
}
