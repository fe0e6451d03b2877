package store

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

// These queries are run only on PostgreSQL.

// withReplicas has "live", and "late", whose lease has run out but which has not been reaped.
func withReplicas(t *testing.T) *DB {
	t.Helper()
	db := openWith(t, calm(t))
	check(t, errors.Join(db.AddReplica(t.Context(), "live", "host", time.Hour), db.AddReplica(t.Context(), "late", "host", -time.Second)))
	return db
}

func sortedRefs(refs []Ref, err error) []string {
	return slices.Sorted(slices.Values(project(got(refs, err), func(ref Ref) string { return ref.ID })))
}

func TestQueriesOfReplicasAndHolds(t *testing.T) {
	db, ctx := withReplicas(t), t.Context()
	same(t, "true false 1", got(db.RenewReplica(ctx, "live", time.Hour)), got(db.RenewReplica(ctx, "late", time.Hour)), got(db.ReapReplicas(ctx)))
	steps(t, db, func(tx *Tx) error {
		same(t, "0 1 2", got(tx.TakeHold("late", "a")), got(tx.TakeHold("live", "a")), got(tx.TakeHold("live", "a")))
		same(t, "true false", got(tx.Holds("live", "a", 2)), got(tx.Holds("live", "a", 1)))
		thread := sessionAt("thread", "x", wire.Idle, 1)
		thread.Parent = "with-job"
		return errors.Join(tx.JoinLine("b"), tx.JoinLine("a"), tx.JoinLine("c"), tx.JoinLine("b"), tx.SetDue("c", true),
			tx.PutSession(sessionAt("a", "x", wire.Running, 1)), tx.PutSession(sessionAt("busy", "x", wire.Running, 1)), Threads.Put(tx, thread), Jobs.Put(tx, &Job{Owner: "thread"}))
	}, func(tx *Tx) error {
		same(t, "[b a c] [a] 2 1", got(tx.Line(0, 9)), got(tx.Line(1, 1)), got(tx.Ahead("c", 9)), got(tx.Ahead("c", 1)))
		same(t, "{live false 2 true false} { false 0 false false} [thread] [live]", got(tx.Hold("a")), got(tx.Hold("none")), got(tx.JobOwnersIn("with-job")), got(tx.Holders()))
		return errors.Join(tx.LeaveLine("a"), tx.DeleteHold("b"))
	})
	check(t, db.RetireReplica(ctx, "live", "another host"))
	same(t, "map[{w a}:{live false 2 false false}] [c] [busy with-job]", got(db.HeldBy(ctx, "live")), sortedRefs(db.Orphans(ctx)), sortedRefs(db.Strays(ctx)))
	check(t, db.RetireReplica(ctx, "live", "host"))
	same(t, "[a c]", sortedRefs(db.Orphans(ctx)))
	steps(t, db, func(tx *Tx) error {
		same(t, "true false [c]", got(tx.Hold("a")).Gone, got(tx.Holds("live", "a", 2)), got(tx.Line(0, 9)))
		return tx.ReleaseHold("a", false)
	})
	same(t, "[c]", sortedRefs(db.Orphans(ctx)))
}

func TestQueriesOfErrands(t *testing.T) {
	db, ctx := withReplicas(t), t.Context()
	got(db.ReapReplicas(ctx))
	waiting := func() []string {
		return slices.Sorted(slices.Values(project(got(db.ErrandsFor(ctx, "live")), func(e Errand) string { return fmt.Sprintf("%s%d", e.ID, e.Body) })))
	}
	steps(t, db, func(tx *Tx) error {
		return errors.Join(tx.AddErrand(Errand{ID: "order", Session: "s", Replica: "live"}), tx.AddErrand(Errand{ID: "void", Session: "s", Replica: "late"}),
			tx.AddErrand(Errand{ID: "question", Replica: "live", Asker: "live", Body: []byte{0, 255}}), tx.AddErrand(Errand{ID: "unwanted", Replica: "live", Asker: "late"}))
	})
	same(t, "[order[] question[0 255]]", waiting())
	steps(t, db, func(tx *Tx) error {
		same(t, "[order] true", got(tx.OpenOrders("s")), got(tx.Answering("void", 0)).Abandoned)
		return errors.Join(tx.GivePart("question", 1, []byte{1}, false), tx.TakePart("question", 1), tx.GivePart("question", 2, []byte{2}, true), tx.GivePart("question", 1, nil, false), tx.DeleteErrand("order"))
	})
	check(t, db.SweepErrands(ctx))
	steps(t, db, func(tx *Tx) error {
		same(t, "&{2 1 true [2] false} [] <nil> <nil>", got(tx.Answering("question", 1)), got(tx.Answering("question", 2)).Part, got(tx.Answering("void", 0)), got(tx.Answering("unwanted", 0)))
		return nil
	})
	same(t, "[]", waiting())
}
