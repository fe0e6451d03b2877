package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/paddock/paddock/internal/scripted"
)

// auditWrites has PostgreSQL note which replica has changed each row. Left out are its own books,
// the clearing away of uploads that were cut short, and the counts of connections that a sandbox has made before.
const auditWrites = `
CREATE TABLE audit (n BIGSERIAL PRIMARY KEY, replica TEXT, what TEXT, body TEXT);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	IF to_jsonb(OLD)->>'kind' = 'arriving_object' OR to_jsonb(COALESCE(NEW, OLD))->>'kind' = 'discarded_object' THEN
		RETURN NULL;
	END IF;
	INSERT INTO audit (replica, what, body) VALUES (current_setting('test.replica', true), TG_OP || ' ' || TG_TABLE_NAME, left(COALESCE(NEW, OLD)::text, 300));
	RETURN NULL;
END $$;
CREATE TRIGGER note AFTER INSERT ON replicas FOR EACH ROW EXECUTE FUNCTION note()`

// balancer sends each request to any replica that is up, and ends those that are with one that goes down.
type balancer struct {
	mu sync.Mutex
	up map[*member]context.Context
	// down ends them.
	down map[*member]context.CancelFunc
}

func (b *balancer) add(ctx context.Context, m *member) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.up[m], b.down[m] = context.WithCancel(ctx)
}

func (b *balancer) remove(m *member) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.down[m]()
	delete(b.up, m)
}

func (b *balancer) pick() (context.Context, *anthropic.BetaSessionEventService) {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := slices.Collect(maps.Keys(b.up))
	m := all[rand.IntN(len(all))]
	return b.up[m], &m.client.Beta.Sessions.Events
}

// roamer is a survivor whose requests go to any replica, and are repeated until they are answered.
type roamer struct {
	survivor
	f        *fleet
	balancer *balancer
}

// turn plays one to its end. Its first command goes on with then.
func (v *roamer) turn(then string, onEvent func()) error {
	v.turns++
	count := func(n int, then string) scripted.Step { return scripted.Bash(v.f.count(v.command(n)) + then) }
	ask := scripted.Call("glob", scripted.Args{"pattern": "*"})
	v.lastScript = scripted.Script(scripted.Think("go"), scripted.Together(count(1, then), count(2, "")), scripted.Together(callLookup("a"), ask), count(3, ""))
	v.plan(v.lastScript, userText(v.lastScript))
	for deadline := time.Now().Add(4 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := v.follow(deadline, onEvent)
		if refusal, answered := errors.AsType[*anthropic.Error](err); err == nil || answered && refusal.StatusCode < 500 {
			return err
		} else if time.Now().After(deadline) || v.t.Context().Err() != nil {
			return fmt.Errorf("%w, after\n%s", err, heardEvents(v.heard[max(0, len(v.heard)-10):]))
		}
	}
}

func (v *roamer) command(n int) string { return fmt.Sprintf("%s.%d.%d", v.id, v.turns, n) }

func (v *roamer) follow(deadline time.Time, onEvent func()) error {
	ctx, events := v.balancer.pick()
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return v.converse(ctx, events, v.balancer.pick, false, onEvent)
}

// check compares what the client was told with the store, with what the model has seen, and with what has run.
func (v *roamer) check() (interrupted, whole int) {
	t, heard := v.t, heardEvents(v.heard)
	v.wantHeardAll()
	if got, want := v.f.text("SELECT COUNT(*) || ' ' || MAX(seq) FROM events WHERE session_id = $1", v.id), fmt.Sprint(len(heard), len(heard)); got != want {
		t.Errorf("the count of stored events and their last seq are %s, and %d were streamed", got, len(heard))
	}
	seen := slices.DeleteFunc(saidBy("user", v.shown(v.lastScript)), func(text string) bool { return strings.HasPrefix(text, "[") }) // the server's notices
	if stored := heard.of("user.message").texts(); !slices.Equal(stored, v.acknowledged) || !slices.Equal(seen, v.acknowledged) {
		t.Errorf("%d messages were acknowledged, %d stored and %d shown to the model, or their order differs", len(v.acknowledged), len(stored), len(seen))
	}
	if confirmed, found := len(heard.of("user.tool_confirmation")), len(heard.of("user.custom_tool_result")); confirmed != v.turns || found != v.turns {
		t.Errorf("%d turns have %d confirmations and %d results", v.turns, confirmed, found)
	}
	open, called := map[string]string{}, map[string]bool{}
	for _, e := range heard {
		switch e.Type {
		case "span.model_request_start", "agent.tool_use", "agent.custom_tool_use":
			command, _ := e.AsAgentToolUse().Input["command"].(string)
			if command = regexp.MustCompile(`sesn_[\w.]+`).FindString(command); command != "" && called[command] {
				t.Errorf("%s was called twice", command)
			}
			open[e.ID], called[command] = command, true
		case "span.model_request_end", "agent.tool_result", "user.custom_tool_result":
			id := e.ModelRequestStartID + e.ToolUseID + e.CustomToolUseID
			command, was := open[id]
			switch ran := v.f.ran(command); {
			case !was:
				t.Errorf("it ends nothing that is open: %s", e.RawJSON())
			case command == "":
			case !e.IsError && ran == 1:
				whole++
			case strings.HasPrefix(textOfEvent(e.RawJSON()), "interrupted:") && ran <= 1 && (ran == 0 || !strings.Contains(e.RawJSON(), "this one was not run")):
				interrupted++
			default:
				t.Errorf("%s has run %d times, with the result %s", command, ran, e.RawJSON())
			}
			delete(open, id)
		}
	}
	if len(open) > 0 || interrupted+whole != 3*v.turns {
		t.Errorf("%d commands in %d turns, and without an end: %v", interrupted+whole, v.turns, open)
	}
	return interrupted, whole
}

// ordeal is a fleet under load.
type ordeal struct {
	*fleet
	balancer *balancer
	clients  []*roamer
}

func TestReplicasThatFailLoseNothingAndRunNothingTwice(t *testing.T) {
	t.Parallel()
	const sessions = 5
	o := &ordeal{fleet: newFleet(t, "6s", ""), balancer: &balancer{up: map[*member]context.Context{}, down: map[*member]context.CancelFunc{}}}
	o.audit()
	agent := o.a.agent(`{"type":"agent_toolset_20260401","configs":[{"name":"glob","permission_policy":{"type":"always_ask"}}]}`, withLookup)
	for range sessions {
		o.clients = append(o.clients, &roamer{survivor{dialogue: o.a.talkWith(o.a.params(agent))}, o.fleet, o.balancer})
	}
	o.balancer.add(t.Context(), o.a)
	o.balancer.add(t.Context(), o.b)

	o.suffer("killed", func(m *member) func() { m.Kill(); return m.start })
	o.suffer("frozen", func(m *member) func() { m.freezer()(); return m.thaw })
	o.suffer("frozen-in-a-transaction", func(m *member) func() {
		// Right after it has been told that it holds the session, whose next commit the gate brings about.
		frozen, freeze := make(chan struct{}), m.freezer()
		m.wire.trap.Store(&wireTrap{[]string{"repl_", o.clients[0].id}, func() { freeze(); close(frozen) }})
		o.open("frozen-in-a-transaction")
		select {
		case <-frozen:
		case <-time.After(2 * time.Minute):
			t.Fatal("the replica has not checked its fence")
		}
		return m.thaw
	})
	o.suffer("cut-off", func(m *member) func() {
		mend := m.wire.cut(t)
		soon(t, "it has ended its sandbox by its own clock", func() bool { return processesWith(o.marker("cut-off")) == 0 })
		wantStatus(t, m.do("", "GET", "/health", ""), 503, "lost its lease")
		return mend
	})

	o.round("", nil)
	interrupted, whole := 0, 0
	for _, v := range o.clients {
		cut, ran := v.check()
		interrupted, whole = interrupted+cut, whole+ran
	}
	if t.Logf("%d commands were interrupted, and %d ran to their end", interrupted, whole); interrupted < 4 || whole == 0 {
		t.Error("the faults have missed what they are for")
	}
}

func (o *ordeal) audit() {
	statements := auditWrites
	for table := range strings.FieldsSeq(o.text(`SELECT string_agg(tablename, ' ') FROM pg_tables
		WHERE schemaname = current_schema() AND tablename NOT IN ('replicas', 'commits', 'tallies')`)) {
		statements += "; CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON " + table + " FOR EACH ROW EXECUTE FUNCTION note()"
	}
	// It may meet a replica's transaction, and lose.
	soon(o.t, "the writes are audited", func() bool {
		_, err := o.db.Exec(o.t.Context(), statements)
		if failure, ok := errors.AsType[*pgconn.PgError](err); !ok || failure.Code != "40P01" {
			must(o.t, err)
		}
		return err == nil
	})
}

func (o *ordeal) marker(fault string) string { return "mark-" + fault + "-" + o.clients[0].id[5:] }

// round has every client play a turn. With a fault, the first one's stays in a command, and strike comes somewhere in the others'.
func (o *ordeal) round(fault string, strike func()) {
	var running sync.WaitGroup
	heard := make(chan struct{}, 1000)
	first := o.clients[0]
	anchor := fmt.Sprintf("%s.%d.1", first.id, first.turns+1)
	play := func(v *roamer, then string, onEvent func()) {
		running.Go(func() {
			if err := v.turn(then, onEvent); err != nil {
				o.t.Error(err)
			}
		})
	}
	o.t.Cleanup(running.Wait)
	if strike == nil {
		play(first, "", func() {})
	} else {
		// The marker is in two pieces, so that only the process that it names has it.
		play(first, fmt.Sprintf("; (exec -a 'mark''%s' sleep 600) & %s", o.marker(fault)[4:], o.gate(fault)), func() {})
		soon(o.t, "the first command runs", func() bool { return o.ran(anchor) > 0 })
	}
	for _, v := range o.clients[1:] {
		play(v, "", func() { heard <- struct{}{} })
	}
	if strike != nil {
		for range 1 + rand.IntN(15*len(o.clients[1:])) {
			select {
			case <-heard:
			case <-time.After(2 * time.Minute):
				o.t.Fatal("the sessions have stalled")
			}
		}
		strike()
	}
	if running.Wait(); o.t.Failed() {
		o.t.FailNow()
	}
}

// suffer has a fault strike the replica that runs the first session. The other must finish every turn, and only then is it mended.
func (o *ordeal) suffer(fault string, strike func(*member) (mend func())) {
	t := o.t
	var victim *member
	var mend func()
	var takeovers int
	o.round(fault, func() {
		soon(t, "the first session has a holder", func() bool { victim = o.holder(o.clients[0].id); return victim != nil })
		takeovers = o.other(victim).metric("paddockd_session_takeovers_total")
		mend = strike(victim)
		o.balancer.remove(victim)
		o.open(fault) // so that it has a result to store
	})
	if o.other(victim).metric("paddockd_session_takeovers_total") == takeovers {
		t.Errorf("%s: no takeover was counted", fault)
	}
	since := o.text("SELECT MAX(n) FROM audit")
	mend()
	// It joins anew only when all that it ran has ended, so that is the last of its old lease.
	soon(t, "it has joined again", func() bool {
		next := o.text("SELECT what || ' ' || body FROM audit WHERE replica = $1 AND n > $2::text::bigint ORDER BY n LIMIT 1", victim.name, since)
		if next != "" && fault != "killed" && !strings.HasPrefix(next, "INSERT replicas") {
			t.Fatalf("%s: after its sessions were taken over, it has written: %s", fault, next)
		}
		return next != ""
	})
	soon(t, "its sandbox has ended", func() bool { return processesWith(o.marker(fault)) == 0 })
	soon(t, "it shows its new lease", func() bool {
		return victim.metric("paddockd_lease_held") == 1 && victim.do("", "GET", "/health", "").Status == 200
	})
	if fault != "killed" && victim.metric("paddockd_leases_lost_total") == 0 {
		t.Errorf("%s: no loss was counted", fault)
	}
	o.balancer.add(t.Context(), victim)
}
