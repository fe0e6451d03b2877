package store

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/store/pgtest"
	"github.com/paddock/paddock/internal/server/wire"
)

type note struct {
	ID, Parent string
	Archived   bool
}

var notes = Kind[note]{"note", func(n *note) Index { return Index{n.ID, n.Parent, time.Unix(1, 0), n.Archived} }}

func openForTest(t *testing.T, path string) *DB {
	t.Helper()
	return openWith(t, Options{Path: path})
}

// onBoth runs a test with a new database of each engine.
func onBoth(t *testing.T, test func(*testing.T, Options)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, Options{Path: t.TempDir() + "/odd ?#% name.db"})
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, Options{URL: pgtest.URL(t), Lease: 5 * time.Minute})
	})
}

func openWith(t *testing.T, options Options) *DB {
	t.Helper()
	db, err := Open(t.Context(), options)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listNotes follows every page.
func listNotes(t *testing.T, db *DB, workspace string, q Query) (ids []string) {
	t.Helper()
	for first := true; first || q.After != 0; first = false {
		check(t, db.Read(t.Context(), workspace, func(tx *Tx) error {
			page, next, err := notes.List(tx, q)
			for _, n := range page {
				ids = append(ids, n.ID)
			}
			q.After = next
			return err
		}))
	}
	return ids
}

func TestObjectsStayInTheirWorkspaceAndInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		db := openWith(t, options)
		for _, n := range []note{{ID: "a"}, {ID: "b", Parent: "p"}, {ID: "c", Parent: "p"}, {ID: "d"}, {ID: "b", Parent: "p", Archived: true}} {
			check(t, db.Write(t.Context(), "ours", func(tx *Tx) error { return notes.Put(tx, &n) }))
		}
		check(t, db.Write(t.Context(), "theirs", func(tx *Tx) error {
			if _, err := notes.Get(tx, "a"); err == nil || notes.Delete(tx, "a") == nil {
				t.Error("another workspace has reached an object")
			}
			return errors.Join(notes.DeleteAll(tx, "p"), notes.Put(tx, &note{ID: "d", Archived: true}))
		}))
		for want, q := range map[string]Query{
			"dca": {Limit: 2}, "abcd": {Limit: 1, OldestFirst: true, Archived: true}, "cb": {Parent: "p", Archived: true}, "": {From: time.Unix(1, 1)},
		} {
			if got := strings.Join(listNotes(t, db, "ours", q), ""); got != want {
				t.Errorf("%+v: got %q, want %q", q, got, want)
			}
		}
	})
}

func TestAFailedWriteTakesNoOtherWithIt(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		db := openWith(t, options)
		var committed []string
		var writing sync.WaitGroup
		for i := range 300 {
			writing.Go(func() {
				err := db.Write(t.Context(), "ours", func(tx *Tx) error {
					tx.AfterCommit(func() { committed = append(committed, fmt.Sprint(i)) })
					err := notes.Put(tx, &note{ID: fmt.Sprint(i)})
					if i%3 == 2 {
						panic("a bug")
					}
					return errors.Join(err, []error{nil, errors.New("refused")}[i%3])
				})
				if (err == nil) != (i%3 == 0) {
					t.Errorf("write %d: got %v", i, err)
				}
			})
		}
		writing.Wait()
		check(t, db.Close())
		if stored := listNotes(t, openWith(t, options), "ours", Query{OldestFirst: true}); len(stored) != 100 || !slices.Equal(stored, committed) {
			t.Errorf("stored %v\nbut told of %v", stored, committed)
		}
	})
}

func TestALaterFormatIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		check(t, openWith(t, options).Write(t.Context(), "", func(tx *Tx) error {
			_, err := tx.exec("INSERT INTO migrations (number) VALUES (9999)")
			return err
		}))
		if _, err := Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "upgrade paddockd") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnEarlierFormatOpensWholeAndACopyHasWhatIsNew(t *testing.T) {
	dir := t.TempDir()
	old, err := sql.Open("sqlite", dir+"/db")
	check(t, err)
	check(t, migrate(old, false, 4))
	_, err = old.Exec(`INSERT INTO objects VALUES (1, 'w', 'note', 'n', '', 1, 0, '{"ID": "n"}');
		INSERT INTO sessions VALUES (1, 'w', 's', 'a', 1, 'idle', 0, 1, 1, '{"id": "s"}')`)
	check(t, errors.Join(err, old.Close()))
	db := openForTest(t, dir+"/db")
	check(t, db.Write(t.Context(), "w", func(tx *Tx) error {
		return errors.Join(tx.AddCharge("s", Charge{At: time.Unix(1, 0), Cost: 7}), tx.AddTally("s", Tally{Kind: "host", Result: "reached"}),
			tx.PutApproval(&Approval{NetworkApproval: wire.NetworkApproval{ID: "a", SessionID: "s"}}))
	}))
	check(t, db.CopyTo(t.Context(), dir+"/copy", func() error { return nil }))

	copied := openForTest(t, dir+"/copy")
	check(t, copied.Read(t.Context(), "w", func(tx *Tx) error {
		_, sessionErr := tx.Session("s")
		_, approvalErr := tx.Approval("a")
		hosts, hostsErr := tx.CountTallies("s", "host", "reached")
		sums, _, err := tx.Charges(Query{Parent: "s"}, func(_, _ int64) int64 { return 1 })
		if hosts != 1 || len(sums) != 1 || sums[0].Cost != 7 {
			t.Errorf("got %d hosts and the charges %+v", hosts, sums)
		}
		return errors.Join(sessionErr, approvalErr, hostsErr, err)
	}))
	if ids := listNotes(t, copied, "w", Query{Limit: 10}); len(ids) != 1 {
		t.Errorf("got the notes %v", ids)
	}
}
