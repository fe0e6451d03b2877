package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

// The tests of this file run every query of the store's tables on both engines, and want the same of each.

func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// same compares how values print, which is want.
func same(t *testing.T, want string, values ...any) {
	t.Helper()
	if text := strings.TrimSuffix(fmt.Sprintln(values...), "\n"); text != want {
		t.Errorf("got  %.1000s\nwant %.1000s", text, want)
	}
}

func project[T any](all []T, part func(T) string) (parts []string) {
	for _, one := range all {
		parts = append(parts, part(one))
	}
	return parts
}

// steps runs each function as a write of its own to the workspace "w". A panic fails it.
func steps(t *testing.T, db *DB, all ...func(*Tx) error) {
	t.Helper()
	for _, step := range all {
		check(t, db.Write(t.Context(), "w", step))
	}
}

func sessionAt(id, agent, status string, at int64) *Session {
	return &Session{SessionCore: wire.SessionCore{ID: id, Status: status, CreatedAt: time.Unix(at, 0), UpdatedAt: time.Unix(at, 0)}, AgentID: agent, AgentVersion: int(at)}
}

func TestQueriesOfObjects(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		db := openWith(t, options)
		steps(t, db, func(tx *Tx) error {
			return errors.Join(notes.Put(tx, &note{ID: "a", Parent: "p"}), notes.Put(tx, &note{ID: "A", Parent: "p", Archived: true}), notes.Put(tx, &note{ID: "b"}),
				Jobs.Put(tx, &Job{Owner: "s", Name: "1"}), Jobs.Put(tx, &Job{Owner: "s", Name: "2"}))
		}, func(tx *Tx) error {
			same(t, "2 2 1", got(notes.Count(tx, Query{})), got(notes.Count(tx, Query{Parent: "p", Archived: true})), got(notes.Count(tx, Query{Parent: "p"})))
			same(t, "&{A p true} <nil>", got(notes.Find(tx, "A")), got(notes.Find(tx, "B")))
			after, _, err := notes.List(tx, Query{After: got(notes.Position(tx, "a")), OldestFirst: true, Until: time.Unix(1, 0)})
			same(t, "1 &{b  false}", len(after), after[0])
			if _, err := notes.Position(tx, "c"); err == nil {
				t.Error("an object that is not there has a position")
			}
			return errors.Join(err, notes.Delete(tx, "b"), notes.DeleteAll(tx, "p"))
		})
		same(t, "[] [{w s}]", listNotes(t, db, "w", Query{Archived: true}), got(db.JobOwners(t.Context())))
	})
}

func TestQueriesOfSessions(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		db := openWith(t, options)
		list := func(tx *Tx, q SessionQuery) string {
			page, more, err := tx.Sessions(q)
			return fmt.Sprint(project(got(page, err), func(s *Session) string { return s.ID }), more)
		}
		steps(t, db, func(tx *Tx) error {
			gone, asking := sessionAt("d", "y", wire.Terminated, 4), sessionAt("a", "x", wire.Idle, 1)
			gone.ArchivedAt, asking.Progress = new(wire.Now()), json.RawMessage(`{"state":"asking"}`)
			gone.Progress = asking.Progress
			return errors.Join(tx.PutSession(sessionAt("a", "x", wire.Running, 1)), tx.PutSession(sessionAt("b", "x", wire.Running, 3)),
				tx.PutSession(sessionAt("c", "y", wire.Rescheduling, 2)), tx.PutSession(gone), tx.PutSession(asking),
				tx.PutApproval(question("q", "c", wire.ApprovalWaiting, time.Hour)), tx.PutApproval(question("late", "b", wire.ApprovalWaiting, -time.Hour)))
		}, func(tx *Tx) error {
			same(t, "idle 4 2", got(tx.Session("a")).Status, got(tx.CountSessions()), got(tx.CountBusySessions()))
			same(t, "[c b a] false", list(tx, SessionQuery{}))
			same(t, "[d c] true", list(tx, SessionQuery{Query: Query{Archived: true, Limit: 2}}))
			same(t, "[b] false", list(tx, SessionQuery{Query: Query{Parent: "x"}, AgentVersion: 3}))
			same(t, "[] false", list(tx, SessionQuery{AgentVersion: math.MaxInt64}))
			same(t, "[a b] false", list(tx, SessionQuery{Query: Query{OldestFirst: true}, Statuses: []string{wire.Running, wire.Idle, wire.Idle}}))
			same(t, "[c a] [c]", got(tx.SessionsThatMayWait(10)), got(tx.SessionsThatMayWait(1)))
			return nil
		})
		same(t, "[{w c} {w b}] [{w a}]", got(db.BusySessions(t.Context())), got(db.SessionsUnchangedSince(t.Context(), time.Unix(4, 0))))
	})
}

// fillSession gives a session, or a thread, a row in each table that has any of theirs.
func fillSession(tx *Tx, id string) error {
	return errors.Join(SessionAgents.Put(tx, &SessionAgent{SessionID: id}), tx.PutEvent(id, Event{Seq: 1, Body: []byte("1")}),
		tx.PutInTranscript(id, Entry{1, []byte("1")}), tx.Enqueue(id, Entry{1, []byte("1")}), tx.PutWork(item("work"+id, id, wire.WorkQueued, time.Time{})),
		tx.PutApproval(question("q"+id, id, wire.ApprovalWaiting, time.Hour)), tx.AddTally(id, Tally{}), tx.AddCharge(id, Charge{}),
		Jobs.Put(tx, &Job{Owner: id}), AppUses.Put(tx, &AppUse{SessionID: id}), AppPages.Put(tx, &AppPage{ID: id, SessionID: id}))
}

func TestDeletingASessionLeavesNoRowOfIt(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		count := func(tx *Tx) (counts []int) {
			for table := range strings.FieldsSeq("objects sessions events transcripts queued_messages work approvals tallies charges") {
				counts = append(counts, 0)
				got(0, tx.row("SELECT COUNT(*) FROM "+table).Scan(&counts[len(counts)-1]))
			}
			return counts
		}
		var before []int
		steps(t, openWith(t, options), func(tx *Tx) error {
			return errors.Join(tx.PutSession(sessionAt("kept", "x", wire.Idle, 1)), fillSession(tx, "kept"))
		}, func(tx *Tx) error {
			before = count(tx)
			thread := sessionAt("thread", "x", wire.Idle, 1)
			thread.Parent = "s"
			return errors.Join(tx.PutSession(sessionAt("s", "x", wire.Idle, 1)), fillSession(tx, "s"), Threads.Put(tx, thread), fillSession(tx, "thread"))
		}, func(tx *Tx) error {
			same(t, "1", len(got(tx.DeleteThreads("s"))))
			return tx.DeleteSession("s")
		}, func(tx *Tx) error {
			same(t, fmt.Sprint(before), count(tx))
			if _, err := tx.Session("s"); err == nil {
				t.Error("the session is still there")
			}
			return nil
		})
	})
}

func TestQueriesOfEventsAndTranscripts(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		db := openWith(t, options)
		list := func(tx *Tx, q Query, mostBytes int, types ...string) string {
			q.Parent = "s"
			page, more, err := tx.Events(EventQuery{Query: q, Types: types, MostBytes: mostBytes})
			return fmt.Sprint(project(got(page, err), func(e Event) string { return fmt.Sprintf("%d%s%s", e.Seq, e.ID, e.Body) }), more)
		}
		entries := func(all []Entry, err error) []string {
			return project(got(all, err), func(e Entry) string { return fmt.Sprintf("%d%s", e.Seq, e.Body) })
		}
		steps(t, db, func(tx *Tx) error {
			return errors.Join(tx.PutEvent("s", Event{1, "a", "said", time.Unix(1, 0), []byte("11")}), tx.PutEvent("s", Event{2, "b", "did", time.Time{}, []byte("2")}),
				tx.PutEvent("s", Event{3, "c", "said", time.Unix(3, 0), []byte("333")}), tx.PutEvent("other", Event{1, "d", "said", time.Unix(1, 0), []byte("4")}))
		}, func(tx *Tx) error {
			same(t, "[3c333 1a11] false", list(tx, Query{Limit: 9, From: time.Unix(1, 0)}, 99))
			return tx.SetProcessed("s", 2, time.Unix(2, 0), []byte("22"))
		}, func(tx *Tx) error {
			same(t, "22 3 0", string(got(tx.EventBody("s", 2))), got(tx.EventSeq("s", "c")), got(tx.EventSeq("s", "d")))
			same(t, "[1a11 2b22] true", list(tx, Query{Limit: 2, OldestFirst: true}, 99))
			same(t, "[1a11 2b22] true", list(tx, Query{Limit: 9, OldestFirst: true}, 2))
			same(t, "[3c333] true", list(tx, Query{Limit: 9}, 2))
			same(t, "[2b22 3c333] false", list(tx, Query{Limit: 9, OldestFirst: true, After: 1}, 2))
			same(t, "[1a11] false", list(tx, Query{Limit: 9, Until: time.Unix(2, 0)}, 99, "said"))
			return errors.Join(tx.PutInTranscript("s", Entry{1, []byte("a")}), tx.PutInTranscript("s", Entry{3, []byte("c")}), tx.PutInTranscript("s", Entry{2, []byte("b")}),
				tx.PutInTranscript("s", Entry{2, []byte("B")}), tx.CutTranscript("s", 1), tx.Enqueue("s", Entry{8, []byte("y")}), tx.Enqueue("s", Entry{7, []byte("x")}))
		}, func(tx *Tx) error {
			same(t, "[2B 3c] [3c]", entries(tx.Transcript("s", 0)), entries(tx.Transcript("s", 2)))
			same(t, "[7x 8y] []", entries(tx.Dequeue("s")), entries(tx.Dequeue("s")))
			return nil
		})
		if db.Write(t.Context(), "w", func(tx *Tx) error { return tx.PutEvent("s", Event{Seq: 3, Body: []byte("0")}) }) == nil {
			t.Error("two events have one place")
		}
	})
}

func TestQueriesOfKeysAndWorkspaces(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		db, ctx := openWith(t, options), t.Context()
		key := func(tx *Tx, id string) error {
			return tx.AddKey(&wire.APIKey{ID: id, Name: "n", Role: "r", Hint: "h", EnvironmentID: "e", CreatedAt: time.Unix(5, 0)}, "hash-"+id)
		}
		signIn := func(tx *Tx, id, key string, life time.Duration) error {
			return tx.AddSignIn(&SignIn{wire.SignIn{ID: id, KeyID: key, CreatedAt: wire.Now(), ExpiresAt: wire.Now().Add(life)}, "cookie-" + id, "proof-" + id}, 2)
		}
		steps(t, db, func(tx *Tx) error {
			_, err := tx.WorkspaceCreated()
			same(t, "false true", got(tx.HasKeys()), err != nil)
			return errors.Join(key(tx, "k1"), key(tx, "k2"), key(got(tx.NewWorkspace("a_b")), "k3"), key(got(tx.NewWorkspace("a-c")), "k4"), key(got(tx.NewWorkspace("aa")), "k5"),
				signIn(tx, "oldest", "k1", time.Hour), signIn(tx, "ended", "k1", time.Hour), signIn(tx, "live", "k1", time.Hour), tx.DeleteSignIn("ended"),
				signIn(tx, "revoked", "k2", time.Hour), signIn(tx, "expired", "k2", -time.Hour))
		}, func(tx *Tx) error {
			_, taken := tx.NewWorkspace("aa")
			_, foreign := tx.Key("k3")
			same(t, "true true true 5", got(tx.HasKeys()), taken != nil, foreign != nil, got(tx.WorkspaceCreated()).Unix())
			if first := got(tx.RevokeKey("k2")).RevokedAt; !first.Equal(*got(tx.RevokeKey("k2")).RevokedAt) {
				t.Error("a key was revoked twice")
			}
			first, next, err := tx.Keys(Query{Limit: 1})
			rest, end, restErr := tx.Keys(Query{Limit: 1, After: next})
			same(t, "k2 &{k1 api_key w n r e h 1970-01-01 00:00:05 +0000 UTC <nil>} 0", first[0].ID, rest[0], end)
			newest, next, namesErr := tx.WorkspaceNames(Query{Limit: 3})
			oldest, end, lastErr := tx.WorkspaceNames(Query{Limit: 3, After: next})
			same(t, "[aa a-c a_b] [w] 0", newest, oldest, end)
			same(t, "<nil> <nil> <nil> <nil> k1", got(tx.SignIn("oldest")), got(tx.SignIn("ended")), got(tx.SignIn("revoked")), got(tx.SignIn("expired")), got(tx.SignIn("live")).KeyID)
			return errors.Join(err, restErr, namesErr, lastErr)
		})
		same(t, "[a-c a_b aa w]", got(db.Workspaces(ctx)))
		same(t, "a_b k4 <nil>", got(db.KeyByID(ctx, "k3")).Workspace, got(db.KeyByHash(ctx, "hash-k4")).ID, got(db.KeyByHash(ctx, "k4")))
		same(t, "cookie-live live <nil>", got(db.SignInByID(ctx, "live")).CookieHash, got(db.SignInByProof(ctx, "proof-live")).ID, got(db.SignInByProof(ctx, "proof-revoked")))
	})
}

func question(id, session, status string, life time.Duration) *Approval {
	return &Approval{NetworkApproval: wire.NetworkApproval{ID: id, SessionID: session, Host: "a.test", Port: 443, Status: status, CreatedAt: wire.Now(), ExpiresAt: wire.Now().Add(life)}}
}

func TestQueriesOfApprovalsAndTallies(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		list := func(tx *Tx, q Query, statuses ...string) string {
			page, next, err := tx.Approvals(q, statuses...)
			return fmt.Sprint(project(got(page, err), func(a *Approval) string { return a.ID }), next != 0)
		}
		tally := func(digest, result, body string, count, at int64) Tally {
			return Tally{"host", digest, result, []byte(body), wire.Tally{Count: count, FirstAt: time.Unix(at, 0), LastAt: time.Unix(at, 0)}}
		}
		steps(t, openWith(t, options), func(tx *Tx) error {
			owed := question("owed", "s", wire.ApprovalAnswered, time.Hour)
			owed.Answer, owed.Owed = new(wire.AllowOnce), true
			return errors.Join(tx.PutApproval(question("owed", "s", wire.ApprovalWaiting, time.Hour)), tx.PutApproval(question("late", "s", wire.ApprovalWaiting, -time.Hour)),
				tx.PutApproval(question("open", "s", wire.ApprovalWaiting, time.Hour)), tx.PutApproval(question("other", "o", wire.ApprovalWithdrawn, 0)), tx.PutApproval(owed))
		}, func(tx *Tx) error {
			all, waiting, standing, err := tx.CountApprovals("s")
			same(t, "3 1 1 unanswered", all, waiting, standing, got(tx.Approval("late")).Status)
			same(t, "open <nil>", got(tx.LatestApproval("s", "a.test:443")).ID, got(tx.LatestApproval("s", "a.test:80")))
			same(t, "[other open] true [open] false", list(tx, Query{Limit: 2}), list(tx, Query{}, wire.ApprovalWaiting))
			same(t, "[late owed] false", list(tx, Query{Parent: "s"}, wire.ApprovalUnanswered, wire.ApprovalAnswered))
			return errors.Join(err, tx.DropOldestApproval("s"), tx.DropOldestApproval("s"))
		}, func(tx *Tx) error {
			same(t, "[other open owed] false", list(tx, Query{}))
			return errors.Join(tx.AddTally("s", tally("1", "reached", "a", 1, 5)), tx.AddTally("s", tally("2", "refused", "b", 1, 5)))
		}, func(tx *Tx) error {
			same(t, "true true false", got(tx.RaiseTally("s", tally("1", "", "c", 1<<40, 9))), got(tx.RaiseTally("s", tally("1", "", "d", 1, 3))), got(tx.RaiseTally("s", tally("3", "", "", 1, 7))))
			page, next, err := tx.Tallies("host", Query{Parent: "s", Limit: 1, OldestFirst: true})
			same(t, "1 c 1099511627778 3 9 true 1", len(page), string(page[0].Body), page[0].Count, page[0].FirstAt.Unix(), page[0].LastAt.Unix(), next != 0, got(tx.CountTallies("s", "host", "refused")))
			return err
		})
	})
}

func item(id, session, state string, held time.Time) *Work {
	return &Work{Work: wire.Work{ID: id, EnvironmentID: "e", Data: wire.WorkData{ID: session}, State: state, CreatedAt: time.Unix(9, 0)}, HeldAt: held, TokenHash: "token-" + id}
}

func TestQueriesOfWork(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		db, now := openWith(t, options), wire.Now()
		ids := func(all []*Work) []string { return project(all, func(w *Work) string { return w.ID }) }
		steps(t, db, func(tx *Tx) error {
			same(t, "{work_queue_stats 0 0 <nil> 0}", statsOf(tx, now))
			return errors.Join(tx.PutWork(item("done", "s1", wire.WorkQueued, time.Time{})), tx.PutWork(item("done", "s1", wire.WorkStopped, now)), tx.PutWork(item("given", "s1", wire.WorkQueued, now)),
				tx.PutWork(item("new", "s2", wire.WorkQueued, time.Time{})), tx.PutWork(item("lapsed", "s3", wire.WorkActive, now.Add(-time.Hour))),
				tx.PutWork(item("leased", "s4", wire.WorkActive, now.Add(time.Hour))), tx.NotePoll("e", "forgotten", now), tx.NotePoll("e", "one", now.Add(time.Hour)), tx.NotePoll("e", "one", now))
		}, func(tx *Tx) error {
			_, missing := tx.Work("other", "new")
			same(t, "true false true", got(tx.Work("e", "leased")).Leased(), got(tx.Work("e", "lapsed")).Leased(), missing != nil)
			same(t, "given <nil> new given", got(tx.OpenWork("s1")).ID, got(tx.OpenWork("s9")), got(tx.NextWork("e", time.Time{})).ID, got(tx.NextWork("e", now)).ID)
			page, next, err := tx.WorkPage(Query{Parent: "e", Limit: 2})
			same(t, "[leased lapsed] true 4", ids(page), next != 0, len(got(tx.UnstoppedWork("e"))))
			same(t, "{work_queue_stats 1 1 1970-01-01 00:00:09 +0000 UTC 1}", statsOf(tx, now))
			same(t, "true false", got(tx.HasPolled("e", "one", now)), got(tx.HasPolled("e", "forgotten", now)))
			return err
		})
		same(t, "[lapsed] w <nil>", ids(got(db.LapsedWork(t.Context()))), got(db.WorkByToken(t.Context(), "token-new")).Workspace, got(db.WorkByToken(t.Context(), "none")))
		if db.Write(t.Context(), "w", func(tx *Tx) error { return tx.PutWork(item("second", "s1", wire.WorkQueued, now)) }) == nil {
			t.Error("a session has two open items")
		}
	})
}

func statsOf(tx *Tx, since time.Time) string {
	s := got(tx.WorkStats("e", since))
	return fmt.Sprintf("{%s %d %d %v %d}", s.Type, s.Depth, s.Pending, s.OldestQueuedAt, s.WorkersPolling)
}

func TestQueriesOfSpendingAndReplies(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		day := func(n int) time.Time { return time.Date(2026, 1, n, 12, 0, 0, 0, time.UTC) }
		charge := func(at int64) Charge {
			return Charge{At: time.Unix(at, 0), Usage: wire.RequestUsage{Input: 1, Output: 2, CacheRead: 3, CacheWrite: 4}, Cost: 1 << 40, Unpriced: 1}
		}
		steps(t, openWith(t, options), func(tx *Tx) error {
			same(t, "0 <nil>", got(tx.SpentSince(day(1))), got(tx.Reply("k")))
			return errors.Join(tx.Spend(day(9), 1), tx.Spend(day(10), 1<<40), tx.Spend(day(10), 2), tx.Spend(day(11), 4),
				tx.AddCharge("s", charge(5)), tx.AddCharge("s", charge(10)), tx.AddCharge("s", charge(10)), tx.AddCharge("s", charge(19)), tx.AddCharge("s", charge(20)), tx.AddCharge("s", charge(31)),
				tx.put("INSERT INTO replies VALUES ('w', 'k', 'old', 1, '0'), ('other', 'k', 'old', 1, '0')"))
		}, func(tx *Tx) error {
			same(t, "1099511627782 map[2026-01-10:1099511627778 2026-01-11:4]", got(tx.SpentSince(day(10))), got(tx.SpentByDay(day(10))))
			sums, length, err := tx.Charges(Query{Parent: "s", From: time.Unix(6, 0), Until: time.Unix(30, 0)}, func(first, last int64) int64 { return last - first })
			same(t, "10 [10 {3 6 9 12} 3298534883328 3 3 20 {1 2 3 4} 1099511627776 1 1]", length,
				project(sums, func(c Charge) string { return fmt.Sprint(c.At.Unix(), c.Usage, c.Cost, c.Requests, c.Unpriced) }))
			same(t, "<nil>", got(tx.Reply("k")))
			return errors.Join(err, tx.SaveReply("k", Reply{"new", []byte("1")}))
		}, func(tx *Tx) error {
			var kept int
			err := tx.row("SELECT COUNT(*) FROM replies").Scan(&kept)
			same(t, "&{new [49]} 1", got(tx.Reply("k")), kept)
			return err
		})
	})
}

var oddTexts = []string{"a\x00b", "a", "a\xff", "a\xfe", "a\ufffd", "a" + escape, "a" + escape + "ff", "\xed\xa0\x80", `a\000 % _ ' ;`}

func TestTextKeepsEveryByte(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		db := openWith(t, options)
		for _, text := range oddTexts {
			steps(t, db, func(tx *Tx) error {
				same(t, "<nil>", got(tx.Reply(text)))
				return tx.SaveReply(text, Reply{text, []byte(text)})
			}, func(tx *Tx) error {
				if reply := got(tx.Reply(text)); reply.RequestHash != text || string(reply.Body) != text {
					t.Errorf("got %q for %q", reply, text)
				}
				return nil
			})
		}
	})
}

func FuzzEscapeText(f *testing.F) {
	for _, text := range oddTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if stored := escapeText(text); unescapeText(stored) != text || strings.ToValidUTF8(stored, "") != stored || strings.Contains(stored, "\x00") {
			t.Errorf("%q is stored as %q", text, stored)
		}
	})
}

func TestABadStatementTakesNoOtherWriteWithIt(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		db := openWith(t, options)
		steps(t, db, func(tx *Tx) error { return tx.PutEvent("s", Event{Seq: 1}) })
		faults := []func(*Tx) error{
			func(*Tx) error { return nil },
			func(tx *Tx) error { return tx.PutEvent("s", Event{Seq: 1}) },
			func(tx *Tx) error { return tx.put("DELETE FROM missing") },
			func(tx *Tx) error { return tx.row("SELECT missing").Scan(new(int)) },
		}
		failed := make(chan bool)
		for i := range 100 {
			go func() {
				err := db.Write(t.Context(), "w", func(tx *Tx) error { return errors.Join(notes.Put(tx, &note{ID: fmt.Sprint(i)}), faults[i%4](tx)) })
				failed <- (err == nil) != (i%4 == 0)
			}()
		}
		for range 100 {
			if <-failed {
				t.Error("a write has the wrong result")
			}
		}
		same(t, "25", len(listNotes(t, db, "w", Query{})))
	})
}
