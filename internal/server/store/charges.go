package store

import (
	"database/sql"
	"strconv"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

// Charge is what some requests to models have used.
type Charge struct {
	At    time.Time
	Usage wire.RequestUsage
	// Cost is in billionths of a US dollar. Unpriced counts the Requests whose model had no price.
	Cost, Requests, Unpriced int64
}

// AddCharge notes one request of a session's, or of one of its threads.
func (t *Tx) AddCharge(session string, c Charge) error {
	return t.put(`INSERT INTO charges (workspace, session_id, at_second, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost, requests, unpriced)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 1, $9)
		ON CONFLICT (workspace, session_id, at_second) DO UPDATE SET
		input_tokens = charges.input_tokens + excluded.input_tokens, output_tokens = charges.output_tokens + excluded.output_tokens,
		cache_read_tokens = charges.cache_read_tokens + excluded.cache_read_tokens, cache_write_tokens = charges.cache_write_tokens + excluded.cache_write_tokens,
		cost = charges.cost + excluded.cost, requests = charges.requests + 1, unpriced = charges.unpriced + excluded.unpriced`,
		t.Workspace, session, c.At.Unix(), c.Usage.Input, c.Usage.Output, c.Usage.CacheRead, c.Usage.CacheWrite, c.Cost, c.Unpriced)
}

// Charges sums a session's by interval, the oldest first. The query's Parent is the session. choose gets the first and the last second
// that have any, and returns the intervals' length in seconds.
func (t *Tx) Charges(q Query, choose func(first, last int64) int64) (sums []Charge, length int64, err error) {
	c := t.where().and("session_id =", q.Parent)
	if !q.From.IsZero() {
		c.and("at_second >=", q.From.Add(time.Second-1).Unix())
	}
	if !q.Until.IsZero() {
		c.and("at_second <=", q.Until.Unix())
	}
	var first, last sql.NullInt64
	if err := t.row("SELECT MIN(at_second), MAX(at_second) FROM charges"+c.text.String(), c.args...).Scan(&first, &last); err != nil {
		return nil, 0, err
	}
	length = choose(first.Int64, last.Int64)
	err = t.each(func(rows *sql.Rows) error {
		var sum Charge
		var interval int64
		err := rows.Scan(&interval, &sum.Usage.Input, &sum.Usage.Output, &sum.Usage.CacheRead, &sum.Usage.CacheWrite, &sum.Cost, &sum.Requests, &sum.Unpriced)
		sum.At = time.Unix(interval*length, 0).UTC()
		sums = append(sums, sum)
		return err
	}, "SELECT at_second / "+strconv.FormatInt(length, 10)+`, SUM(input_tokens), SUM(output_tokens), SUM(cache_read_tokens), SUM(cache_write_tokens),
		SUM(cost), SUM(requests), SUM(unpriced) FROM charges`+c.text.String()+" GROUP BY 1 ORDER BY 1", c.args...)
	return sums, length, err
}
