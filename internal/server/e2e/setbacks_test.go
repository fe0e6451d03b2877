package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/scripted"
)

func TestSetbacks(t *testing.T) {
	t.Parallel()
	newStage(t, "").scenes(map[string]func(*testing.T, *stage){
		"transient errors are retried":       transientErrorsAreRetried,
		"other errors end the turn":          otherErrorsEndTheTurn,
		"an interrupt ends a backoff":        interruptEndsBackoff,
		"replies that are cut or refused":    repliesThatStopEarly,
		"a full context is compacted":        fullContextIsCompacted,
		"an overflow is compacted":           overflowIsCompacted,
		"a budget stops and resumes a turn":  budgetStopsAndResumes,
		"a deleted environment fails closed": deletedEnvironmentFailsClosed,
	})
}

func (events heardEvents) errors() (all []string) {
	for _, e := range events.of("session.error") {
		all = append(all, e.Error.Type+" "+e.Error.RetryStatus.Type)
	}
	return all
}

func transientErrorsAreRetried(t *testing.T, s *stage) {
	d := s.talk()
	d.play(scripted.FailOnce(scripted.Failure{Status: 429, RetryAfter: "1"}), scripted.FailOnce(scripted.Failure{Status: 529}), scripted.BreakOnce(), scripted.Say("at long last"))
	events := d.idle("end_turn")
	events.wantOrder(t, "message "+strings.Repeat("status_running model_request_start model_request_end error status_rescheduled ", 3)+
		"status_running model_request_start message model_request_end usage status_idle")
	wantTexts(t, events.errors(), "model_rate_limited_error retrying", "model_overloaded_error retrying", "model_request_failed_error retrying")
	wantTexts(t, events.of("agent.message").texts(), "at long last")
	if starts := events.of("span.model_request_start"); starts[1].ProcessedAt.Sub(starts[0].ProcessedAt) < time.Second {
		t.Errorf("Retry-After is not honoured:\n%s", starts)
	}
}

func otherErrorsEndTheTurn(t *testing.T, s *stage) {
	d := s.talk()
	d.play(scripted.Refuse(529))
	wantTexts(t, d.idle("retries_exhausted").errors(), append(slices.Repeat([]string{"retrying"}, 6), "model_overloaded_error exhausted")...)
	d.play(scripted.Wait(d.id), scripted.Refuse(401))
	d.until("span.model_request_start")
	d.send(userText("queued"))
	s.model.Open(d.id)
	wantTexts(t, d.idle("retries_exhausted").errors(), "model_request_failed_error exhausted")
	script := d.play()
	d.idle("end_turn")
	wantTexts(t, saidBy("user", s.shown(script)), "script", "script", "queued", script)
}

func interruptEndsBackoff(t *testing.T, s *stage) {
	d := s.talk()
	d.play(scripted.FailOnce(scripted.Failure{Status: 429, RetryAfter: "590"}))
	d.until("session.status_rescheduled")
	if status := d.session().Status; status != "rescheduling" {
		t.Errorf("it is %s", status)
	}
	d.send(userInterrupt())
	d.idle("end_turn").wantOrder(t, "interrupt usage status_idle")
	d.play()
	d.idle("end_turn")
}

func repliesThatStopEarly(t *testing.T, s *stage) {
	d := s.talk(withLookup)
	d.play(scripted.StopFor("max_tokens"), scripted.Say("the first half"), scripted.Say("the second"))
	wantTexts(t, d.idle("end_turn").of("agent.message").texts(), "the first half", "the second")
	d.play(slices.Repeat([]scripted.Step{scripted.StopFor("max_tokens"), scripted.Say("more")}, 9)...)
	if events := d.idle("retries_exhausted"); len(events.of("agent.message")) != 4 {
		t.Errorf("got\n%s", events)
	}
	d.play(scripted.StopFor("refusal"), callLookup("never"))
	if events := d.idle("refusal"); len(events.of("agent.custom_tool_use")) != 0 || events.last().StopDetails.Type != "refusal" {
		t.Errorf("got\n%s", events)
	}
	d.play()
	d.idle("end_turn")
}

func fullContextIsCompacted(t *testing.T, s *stage) {
	d := s.talk(withLookup)
	script := scripted.Script(callLookup("old"), scripted.Use(scripted.Tokens{Input: 80_000, Output: 1}), scripted.Think("hm"), callLookup("new"), scripted.Say("done"))
	d.send(userText(script), systemText("Always rhyme."))
	d.send(userResult(d.idle("requires_action").of("agent.custom_tool_use")[0].ID, "old result"))
	d.send(userResult(d.idle("requires_action").of("agent.custom_tool_use")[0].ID, "new result"), userText("fresh words"))
	events := d.idle("end_turn")
	wantTexts(t, events.of("agent.message").texts(), "done")
	request := s.shown(script)
	wantTexts(t, saidBy("user", request), scripted.Summary, "fresh words")
	wantTexts(t, saidBy("tool", request), "new result")
	if len(events.of("agent.thread_context_compacted")) != 1 || !strings.Contains(request.Body, "Always rhyme.") {
		t.Errorf("got\n%s%s", events, request.Body)
	}
}

func overflowIsCompacted(t *testing.T, s *stage) {
	d := s.talk(withLookup)
	script := d.play(callLookup("big"), scripted.OverflowOnce(), scripted.Say("done"))
	d.send(userResult(d.idle("requires_action").of("agent.custom_tool_use")[0].ID, strings.Repeat("word ", 40_000)))
	events := d.idle("end_turn")
	wantTexts(t, events.of("agent.message").texts(), "done")
	if len(events.of("agent.thread_context_compacted")) != 1 || events.errors() != nil || len(s.shown(script).Body) > 10_000 {
		t.Errorf("got\n%s", events)
	}

	// A first message that is too long cannot be compacted, and does not end the next turn too.
	d = s.talk(withLookup)
	d.play(scripted.OverflowOnce())
	wantTexts(t, d.idle("retries_exhausted").errors(), "exhausted")
	script = d.play(scripted.OverflowOnce())
	d.idle("end_turn")
	wantTexts(t, saidBy("user", s.shown(script)), scripted.Summary, script)
}

func budgetOf(cents string) anthropic.BetaManagedAgentsBudgetLimitParam {
	return anthropic.BetaManagedAgentsBudgetLimitParam{Type: "limit", MaxListCost: anthropic.BetaMonetaryAmountParam{Amount: cents, Currency: "USD"}}
}

func budgetStopsAndResumes(t *testing.T, s *stage) {
	params := s.params(s.agent(withLookup))
	params.Budget = budgetOf("5")
	d := s.talkWith(params)
	d.play(scripted.Use(scripted.Tokens{Input: 5999, Output: 1}), callLookup("a"), scripted.Say("resumed"))
	d.send(userResult(d.idle("requires_action").of("agent.custom_tool_use")[0].ID, "x"))
	d.idle("budget_reached").wantOrder(t, "custom_tool_result status_running usage status_idle")
	d.send(userText("please"))
	d.idle("budget_reached").wantOrder(t, "message status_running usage status_idle")
	update := func(cents string) error {
		_, err := s.client.Beta.Sessions.Update(t.Context(), d.id, anthropic.BetaSessionUpdateParams{Budget: budgetOf(cents)})
		return err
	}
	wantAPIError(t, update("6"), 400, "budget_not_raised")
	must(t, update("7"))
	wantTexts(t, d.idle("end_turn").of("agent.message").texts(), "resumed")
	s.ok("POST", "/v1/sessions/"+d.id, `{"budget":null}`)
	if e := d.until("session.updated").last(); !strings.Contains(e.RawJSON(), `"budget":null`) {
		t.Errorf("got %s", e.RawJSON())
	}
	wantAPIError(t, update("100"), 400, "budget_create_only")
}

func deletedEnvironmentFailsClosed(t *testing.T, s *stage) {
	s.environment = s.ok("POST", "/v1/environments", `{"name":"short-lived"}`)["id"].(string)
	d := s.talk()
	s.ok("DELETE", "/v1/environments/"+s.environment, "")
	d.play()
	d.idle("retries_exhausted").wantOrder(t, "message status_running error usage status_idle")
}

func TestAWorkspacesCapOutlastsItsSessions(t *testing.T) {
	t.Parallel()
	s := newStage(t, "[defaults]\nspending_cap_usd = 0.05\n")
	d := s.talk()
	d.play(scripted.Use(scripted.Tokens{Input: 5000, Output: 1}))
	d.idle("end_turn")
	s.ok("DELETE", "/v1/sessions/"+d.id, "")
	d = s.talk()
	d.play()
	wantTexts(t, d.idle("retries_exhausted").errors(), "billing_error exhausted")
	if n := len(s.model.Seen()); n != 1 {
		t.Errorf("the model has had %d requests", n)
	}
}

func TestSessionsWaitTheirTurn(t *testing.T) {
	t.Parallel()
	s := newStage(t, "[defaults]\nconcurrency = 1\n")
	first, second, impatient, third := s.talk(), s.talk(), s.talk(), s.talk()
	want := []string{first.play(scripted.Wait("slot"))}
	soon(t, "the model is asked", func() bool { return s.model.Waiting("slot") == 1 })
	want = append(want, second.play())
	impatient.play()
	want = append(want, third.play())
	impatient.send(userInterrupt())
	impatient.idle("end_turn").wantOrder(t, "message status_running interrupt usage status_idle")
	if n := len(s.model.Seen()); n != 1 {
		t.Errorf("the model has had %d requests at once", n)
	}
	s.model.Open("slot")
	third.idle("end_turn")
	var got []string
	for _, request := range s.model.Seen() {
		got = append(got, request.Script)
	}
	wantTexts(t, got, want...)
}
