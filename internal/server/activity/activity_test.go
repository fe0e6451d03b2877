package activity

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

var (
	session = store.Ref{Workspace: "ours", ID: "sesn_1"}
	quiet   = slog.New(slog.DiscardHandler)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, db *store.DB, f func(*store.Tx) error) {
	t.Helper()
	must(t, db.Write(t.Context(), session.Workspace, f))
}

func openStore(t *testing.T) *store.DB {
	t.Helper()
	db, err := store.OpenSQLite(filepath.Join(t.TempDir(), "db"))
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	write(t, db, func(tx *store.Tx) error {
		return tx.PutSession(&store.Session{SessionCore: wire.SessionCore{ID: session.ID, Status: wire.Idle}})
	})
	return db
}

func TestAMillionConnectionsAreCountedInFewEntries(t *testing.T) {
	t.Parallel()
	const flood = 1_000_000
	db := openStore(t)
	r := NewRecorder(db, quiet)
	for i := range flood {
		r.Host(session, wire.HostUse{Target: fmt.Sprintf("h%d.test:443", i), Result: wire.HostDenied})
		if i == flood/2 {
			r.flush(session)
		}
	}
	r.Host(session, wire.HostUse{Target: "after.test:443", Result: wire.HostReached})
	r.Host(store.Ref{Workspace: session.Workspace, ID: "deleted"}, wire.HostUse{Target: "a.test:443", Result: wire.HostReached})
	r.Close()

	var all []wire.HostUse
	for q := (store.Query{Parent: session.ID, Limit: 200, OldestFirst: true}); all == nil || q.After != 0; {
		page, next, err := NewRecorder(db, quiet).Hosts(t.Context(), session.Workspace, q)
		must(t, err)
		all, q.After = append(all, page...), next
	}
	var total int64
	for _, use := range all {
		total += use.Count
	}
	if last := all[len(all)-1]; len(all) != mostEntries+2 || total != flood+1 || last.Target != "after.test:443" || all[mostEntries].Target != "" {
		t.Errorf("%d entries count %d, and the last is %+v", len(all), total, last)
	}
	write(t, db, func(tx *store.Tx) error {
		n, err := tx.CountTallies("deleted", hostKind, wire.HostReached)
		if n != 0 {
			t.Error("a deleted session has an entry")
		}
		return err
	})
}

func ask(ctx context.Context, d *Desk, port int) Outcome {
	return d.Under(nil).Ask(ctx, session.Workspace, wire.NetworkApproval{SessionID: session.ID, Host: "a.test", Port: uint16(port)})
}

// held waits until some connections are, and returns the session's questions.
func held(t *testing.T, d *Desk, want int) (questions []*store.Approval) {
	t.Helper()
	for deadline, n := time.Now().Add(time.Minute), -1; n != want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d connections are held, want %d", n, want)
		}
		d.mu.Lock()
		n = 0
		for _, h := range d.holds {
			n += h.waiting
		}
		d.mu.Unlock()
	}
	write(t, d.db, func(tx *store.Tx) (err error) {
		questions, _, err = tx.Approvals(store.Query{Parent: session.ID})
		return err
	})
	return questions
}

func answer(t *testing.T, d *Desk, id, with string) {
	t.Helper()
	write(t, d.db, func(tx *store.Tx) error {
		_, err := d.Answer(tx, id, with, "key")
		return err
	})
}

func TestConnectionsShareAQuestionThatAnotherProcessAnswers(t *testing.T) {
	t.Parallel()
	d := NewDesk(openStore(t), quiet, time.Hour)
	var all sync.WaitGroup
	for range 40 {
		all.Go(func() {
			if outcome := ask(t.Context(), d, 443); !outcome.Allowed {
				t.Errorf("got %+v", outcome)
			}
		})
	}
	questions := held(t, d, 40)
	if len(questions) != 1 {
		t.Errorf("there are %d questions", len(questions))
	}
	answer(t, NewDesk(d.db, quiet, time.Hour), questions[0].ID, wire.AllowOnce)
	all.Wait()

	// Once is used up. A question whose asker has left is put again at once.
	for range 2 {
		ctx, leave := context.WithCancel(t.Context())
		all.Go(func() {
			if ask(ctx, d, 443).Allowed {
				t.Error("it was allowed with no answer")
			}
		})
		if questions = held(t, d, 1); len(questions) != 2 || questions[0].Status != wire.ApprovalWaiting {
			t.Errorf("got %+v of %d", questions[0], len(questions))
		}
		leave()
		all.Wait()
	}
}

func TestQuestionsAreBounded(t *testing.T) {
	t.Parallel()
	d := NewDesk(openStore(t), quiet, time.Hour)
	write(t, d.db, func(tx *store.Tx) (err error) {
		for i := 0; err == nil && i < mostKept; i++ {
			a := wire.NetworkApproval{ID: fmt.Sprint(i), SessionID: session.ID, Host: "a.test", Port: uint16(1000 + i), Status: wire.ApprovalWaiting}
			err = tx.PutApproval(&store.Approval{NetworkApproval: a}) // as a crash leaves them
		}
		return err
	})
	answer(t, d, "0", wire.AllowForSession)
	ctx, leave := context.WithCancel(t.Context())
	var all sync.WaitGroup
	for i := range mostWaiting {
		all.Go(func() { ask(ctx, d, 1+i) })
	}
	if questions := held(t, d, mostWaiting); len(questions) != mostKept {
		t.Errorf("%d questions are kept", len(questions))
	}
	if outcome := ask(ctx, d, 99); outcome.Allowed || outcome.Why != "too many questions are waiting" {
		t.Errorf("got %+v", outcome)
	}
	if !ask(ctx, d, 1000).Allowed {
		t.Error("the oldest answer, which still holds, is forgotten")
	}
	leave()
	all.Wait()
}
