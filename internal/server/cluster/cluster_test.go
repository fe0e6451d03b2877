package cluster

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/store/storetest"
	"github.com/paddock/paddock/internal/testkit"
)

var session = store.Ref{Workspace: "w", ID: "sesn_1"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func join(t *testing.T, db *store.DB) *Replica {
	r, err := Join(t.Context(), db, time.Hour, "", slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(r.Leave)
	return r
}

func take(t *testing.T, r *Replica) (f *Fence) {
	must(t, r.db.Write(t.Context(), session.Workspace, func(tx *store.Tx) (err error) {
		f, err = r.Take(tx, session.ID)
		return err
	}))
	return f
}

func wantHolds(t *testing.T, what string, f *Fence, holds bool) {
	t.Helper()
	if err := f.r.db.Write(t.Context(), session.Workspace, f.Check); holds && err != nil || !holds && !errors.Is(err, ErrLost) {
		t.Errorf("%s: got %v", what, err)
	}
}

func TestOneRenewalThatHangsDoesNotCostTheLease(t *testing.T) {
	t.Parallel()
	options := storetest.Postgres(t)
	db := storetest.Open(t, options)
	conn, err := pgx.Connect(t.Context(), options.URL)
	must(t, err)
	defer conn.Close(t.Context())
	// The first hangs before it has the row, as on a connection whose packets are dropped.
	_, err = conn.Exec(t.Context(), `CREATE SEQUENCE renewals;
		CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('renewals') = 1 THEN PERFORM pg_sleep(600); END IF;
			RETURN NULL;
		END $$;
		CREATE TRIGGER hang BEFORE UPDATE ON replicas FOR EACH STATEMENT EXECUTE FUNCTION hang()`)
	must(t, err)
	r, err := Join(t.Context(), db, 30*time.Second, "", slog.New(slog.DiscardHandler))
	must(t, err)
	defer r.Leave()
	first := r.term.Load()
	until := func() time.Time {
		first.mu.Lock()
		defer first.mu.Unlock()
		return first.until
	}
	joined := until()
	if testkit.Eventually(t, "the lease is renewed", func() bool { return first.err() != nil || until().After(joined) }); first.err() != nil {
		t.Error("the lease is lost")
	}
}

func TestOnlyTheLatestFenceHolds(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t, storetest.Postgres(t))
	a, b := join(t, db), join(t, db)
	wantHolds(t, "before it is taken", a.Fence(session), false)
	first := take(t, a)
	wantHolds(t, "the first", first, true)
	second := take(t, b)
	wantHolds(t, "the first, after a takeover", first, false)
	wantHolds(t, "the second", second, true)
	third := take(t, a)
	wantHolds(t, "the first, when its replica has the session again", first, false)
	wantHolds(t, "the third", third, true)
	must(t, db.Write(t.Context(), session.Workspace, func(tx *store.Tx) error { return tx.ReleaseHold(session.ID, false) }))
	wantHolds(t, "the third, once it is given back", third, false)
	if fourth := take(t, a); first.Token() != 1 || second.Token() != 2 || third.Token() != 3 || fourth.Token() != 4 || a.Losses() != 0 {
		t.Errorf("the last token is %d, after %d losses", fourth.Token(), a.Losses())
	}
}

func TestALeaseThatHasRunOutIsOverBeforeAnyoneNotices(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t, storetest.Postgres(t))
	a, b := join(t, db), join(t, db)
	f, id := take(t, a), a.ID()
	holder := func() (id string) {
		must(t, b.Reap(t.Context()))
		must(t, db.Read(t.Context(), session.Workspace, func(tx *store.Tx) (err error) {
			id, err = b.Holder(tx, session.ID)
			return err
		}))
		return id
	}
	if renewed, err := db.RenewReplica(t.Context(), id, time.Hour); !renewed || err != nil || holder() != id {
		t.Fatalf("a lease that lasts: renewed is %v, with %v", renewed, err)
	}
	_, err := db.RenewReplica(t.Context(), id, -time.Second)
	must(t, err)
	wantHolds(t, "its fence", f, false)
	if renewed, err := db.RenewReplica(t.Context(), id, time.Hour); renewed || err != nil || take(t, a) != nil || holder() != "" {
		t.Errorf("it is renewed (%v, %v), takes a session or keeps one", renewed, err)
	}
}

func TestAReplicaJoinsAnewOnlyWhenNothingUsesWhatItHeld(t *testing.T) {
	t.Parallel()
	r := join(t, storetest.Open(t, storetest.Postgres(t)))
	f, first := take(t, r), r.ID()
	r.Use(session, f)
	wantHolds(t, "before", r.Fence(session), true)
	// As after a thaw, when the alarm has yet to go off.
	f.term.mu.Lock()
	f.term.until = time.Now()
	f.term.mu.Unlock()
	if f.Err() == nil || f.Context().Err() == nil {
		t.Fatal("it goes on past what it can prove")
	}
	testkit.Eventually(t, "the lease is lost", func() bool { return r.Losses() == 1 })
	if wantHolds(t, "after", f, false); take(t, r) != nil || r.ID() != "" {
		t.Error("it has joined while the session was in use")
	}
	r.Done(session)
	testkit.Eventually(t, "it has joined anew", func() bool { return r.ID() != "" })
	if wantHolds(t, "under the next lease", f, false); r.ID() == first {
		t.Error("it has its old ID")
	}
	wantHolds(t, "a new one", take(t, r), true)
}
