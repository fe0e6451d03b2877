package store

import (
	"context"
	"time"
)

// Replicas exist only with a shared database, so these queries are PostgreSQL's. Each change to a
// replica's row is one statement outside any transaction: a process that freezes holds no lock on it.
const (
	databaseNow = "(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000)::BIGINT"
	// goneKept is how long the row of a replica that has gone is kept, so that a write which was under way is still traced to it.
	goneKept = time.Hour
)

// AddReplica starts a lease.
func (db *DB) AddReplica(ctx context.Context, id, host string, lease time.Duration) error {
	_, err := db.aside(ctx, "INSERT INTO replicas (id, host, expires_at, gone) VALUES ($1, $2, "+databaseNow+" + $3, FALSE)", id, host, lease.Microseconds())
	return err
}

// RenewReplica extends a lease, and reports false if that has run out.
func (db *DB) RenewReplica(ctx context.Context, id string, lease time.Duration) (bool, error) {
	changed, err := db.aside(ctx, "UPDATE replicas SET expires_at = "+databaseNow+" + $2 WHERE id = $1 AND NOT gone AND expires_at > "+databaseNow, id, lease.Microseconds())
	return changed > 0, err
}

// RetireReplica ends a lease early, if it is one of that host's.
func (db *DB) RetireReplica(ctx context.Context, id, host string) error {
	_, err := db.aside(ctx, "UPDATE replicas SET gone = TRUE WHERE id = $1 AND host = $2", id, host)
	return err
}

// ReapReplicas marks those whose leases have run out as gone, and counts them. Only that frees their
// sessions: it takes the row's lock, so a renewal that is under way either comes first or fails.
func (db *DB) ReapReplicas(ctx context.Context) (int64, error) {
	reaped, err := db.aside(ctx, "UPDATE replicas SET gone = TRUE WHERE id IN (SELECT id FROM replicas WHERE NOT gone AND expires_at <= "+databaseNow+" FOR UPDATE SKIP LOCKED)")
	if reaped > 0 {
		_, err = db.aside(ctx, "DELETE FROM replicas WHERE gone AND expires_at < "+databaseNow+" - $1 AND NOT EXISTS (SELECT 1 FROM holds WHERE holder = replicas.id)", goneKept.Microseconds())
	}
	return reaped, err
}

// aside uses connections that no workspace's write can take.
func (db *DB) aside(ctx context.Context, query string, args ...any) (changed int64, err error) {
	result, err := db.postgres.aside.pool.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
