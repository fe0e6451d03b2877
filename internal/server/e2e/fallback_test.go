package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/wire"
)

// newLabStage also serves the scripted model in chat completions: as lab/dear, at ten times stageModel's price, and as lab/scripted, with none.
func newLabStage(t *testing.T, config string) *stage {
	t.Helper()
	model, err := scripted.StartChat()
	must(t, err)
	t.Cleanup(func() { must(t, model.Close()) })
	s := &stage{model: model, rig: serve(t, servertest.Options{
		Config: fmt.Sprintf("[sessions]\nretry_delay = \"1ms\"\n[models.providers.lab]\nbase_url = %q\nkeyless = true\n", model.URL) +
			"[models.catalog.\"lab/dear\"]\ncontext = 100000\nprice = { input = 100, output = 100 }\n" + stageConfig + config,
		Env: []string{"ANTHROPIC_API_KEY=scripted", "ANTHROPIC_BASE_URL=" + model.AnthropicURL},
	})}
	s.environment = s.ok("POST", "/v1/environments", `{"name":"stage"}`)["id"].(string)
	return s
}

// chained returns a session's parameters for an agent with fallbacks.
func (s *stage) chained(fallbacks string, tools ...string) anthropic.BetaSessionNewParams {
	s.t.Helper()
	body := fmt.Sprintf(`{"name":"a","model":%q,"fallbacks":[%s],"tools":[%s]}`, stageModel, fallbacks, strings.Join(tools, ","))
	return s.params(s.ok("POST", "/v1/agents", body)["id"].(string))
}

const toDear = `{"model":"lab/dear"}`

// extended reads an event with what this server adds to the API.
func extended(e streamedEvent) (whole wire.Event) {
	_ = json.Unmarshal([]byte(e.RawJSON()), &whole) // the SDK has read it
	return whole
}

// wantEntries compares the entry of each request.
func (events heardEvents) wantEntries(t *testing.T, want ...int) {
	t.Helper()
	var got []int
	for _, e := range events.of("span.model_request_start") {
		got = append(got, extended(e).Entry.Index)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the requests went to the entries %v, want %v\n%s", got, want, events)
	}
}

// attempts lists those of the last error.
func (events heardEvents) attempts() (all []string) {
	for _, a := range extended(events.of("session.error").last()).Error.Attempts {
		all = append(all, a.Model+" "+a.Runtime+" "+a.Cause+" "+a.Message)
	}
	return all
}

func failsWith(status int) scripted.Step { return scripted.FailOnce(scripted.Failure{Status: status}) }

func TestFallback(t *testing.T) {
	t.Parallel()
	newLabStage(t, "").scenes(map[string]func(*testing.T, *stage){
		"another provider goes on, and no tool runs twice": anotherProviderGoesOn,
		"which failures move on":                           whichFailuresMoveOn,
		"an interrupt stops":                               interruptStopsFallback,
		"the error lists every attempt":                    errorListsEveryAttempt,
		"a budget prices the entry that ran":               budgetPricesTheEntry,
		"a thread has its own place in the list":           aThreadFallsBack,
		"an overflow is compacted when all else fails":     overflowOutlivesFallback,
		"the field is checked":                             fallbacksAreChecked,
	})
}

func anotherProviderGoesOn(t *testing.T, s *stage) {
	needSandboxes(t)
	d := s.talkWith(s.chained(toDear, withBuiltins))
	script := d.play(scripted.Think("first thoughts"), scripted.Bash("echo one >> count; echo ran"),
		scripted.FailOnce(scripted.Failure{Status: 429, RetryAfter: "1"}), failsWith(529), scripted.BreakOnce(),
		scripted.Think("second thoughts"), scripted.Bash("echo two >> count"))
	events := d.idle("end_turn")
	events.wantEntries(t, 0, 0, 0, 0, 1, 1)
	wantTexts(t, events.errors(), "rate_limited_error retrying", "overloaded_error retrying", "request_failed_error retrying")
	if starts := events.of("span.model_request_start"); starts[2].ProcessedAt.Sub(starts[1].ProcessedAt) < time.Second {
		t.Errorf("Retry-After is not honoured:\n%s", starts)
	}
	second := s.shown(script)
	wantTexts(t, second.Results(), "ran", "")
	if d.counted() != "one\ntwo\n" || second.Model != "dear" || strings.Contains(second.Body, "first thoughts") || !strings.Contains(second.Body, "second thoughts") {
		t.Errorf("the tools wrote %q, and the fallback got %s", d.counted(), second.Body)
	}
	script = d.play()
	d.idle("end_turn").wantEntries(t, 0)
	if first := s.shown(script); !strings.Contains(first.Body, "first thoughts") || strings.Contains(first.Body, "second thoughts") {
		t.Errorf("the first entry got %s", first.Body)
	}
}

func whichFailuresMoveOn(t *testing.T, s *stage) {
	d := s.talkWith(s.chained(toDear))
	for _, failure := range []scripted.Step{
		failsWith(401), failsWith(403), failsWith(402), scripted.OverflowOnce(), scripted.FailOnce(scripted.Failure{Status: 429, RetryAfter: "3600"}),
	} {
		d.play(failure)
		d.idle("end_turn").wantEntries(t, 0, 1)
	}
	d.play(failsWith(400))
	d.idle("retries_exhausted").wantEntries(t, 0)
}

func interruptStopsFallback(t *testing.T, s *stage) {
	d := s.talkWith(s.chained(toDear))
	d.play(scripted.Wait(d.id))
	d.until("span.model_request_start")
	d.send(userInterrupt())
	d.idle("end_turn").wantOrder(t, "interrupt model_request_end usage status_idle")
}

func errorListsEveryAttempt(t *testing.T, s *stage) {
	d := s.talkWith(s.chained(`{"model":"lab/scripted"},` + toDear))
	d.play(failsWith(529), failsWith(529), failsWith(529), failsWith(402), scripted.Refuse(401))
	events := d.idle("retries_exhausted")
	events.wantEntries(t, 0, 0, 0, 1, 2)
	wantTexts(t, events.attempts(), append(slices.Repeat([]string{"claude-stage builtin overloaded"}, 3), "lab/scripted builtin billing", "lab/dear builtin authentication")...)
	if message := events.of("session.error").last().Error.Message; !strings.Contains(message, "3. claude-stage: overloaded") || !strings.Contains(message, "5. lab/dear: authentication") {
		t.Errorf("got %s", message)
	}
	d.play()
	d.idle("end_turn").wantEntries(t, 0)
}

func budgetPricesTheEntry(t *testing.T, s *stage) {
	params := s.chained(`{"model":"lab/scripted"},`+toDear, withLookup)
	params.Budget = budgetOf("10")
	d := s.talkWith(params)
	d.play(failsWith(401), scripted.Use(scripted.Tokens{Input: 900, Output: 100}), callLookup("word"))
	events := d.idle("requires_action")
	events.wantEntries(t, 0, 2)
	wantTexts(t, events.attempts(), "authentication", `lab/scripted builtin skipped model: "lab/scripted" has no price`)
	d.send(userResult(events.last().StopReason.EventIDs[0], "found"))
	d.idle("budget_reached").wantEntries(t)
	if cost := d.session().Usage.ListCost.Amount; cost != "10" {
		t.Errorf("it has cost %s cents", cost)
	}
	d.send(userInterrupt())
	s.ok("POST", "/v1/sessions/"+d.id, `{"budget":null}`)
	d.play()
	d.idle("end_turn").wantEntries(t, 0)
}

func aThreadFallsBack(t *testing.T, s *stage) {
	params := s.params(s.namedAgent("lead", `,"fallbacks":[{"model":"lab/scripted"},`+toDear+`],"multiagent":{"type":"coordinator","agents":[{"type":"self"}]}`))
	params.Budget = budgetOf("100")
	d := s.talkWith(params)
	task := scripted.Script(failsWith(402), scripted.Say("Done."))
	d.play(failsWith(401), scripted.Call("start_thread", scripted.Args{"agent": "lead", "task": task}))
	wantTexts(t, d.idle("end_turn").reports(), "Done.")
	wantTexts(t, d.threadEvents(d.threads()[1].ID).attempts(), "claude-stage builtin billing", "lab/scripted builtin skipped")
}

func overflowOutlivesFallback(t *testing.T, s *stage) {
	d := s.talkWith(s.chained(toDear))
	d.play()
	d.idle("end_turn")
	d.play(scripted.OverflowOnce(), failsWith(401))
	d.idle("retries_exhausted").wantEntries(t, 0, 1)
	d.play()
	if events := d.idle("end_turn"); len(events.of("agent.thread_context_compacted")) != 1 {
		t.Errorf("got\n%s", events)
	}
}

func fallbacksAreChecked(t *testing.T, s *stage) {
	plain := s.agent()
	for given, want := range map[string]string{
		`"lab/dear"`:                             "fallbacks[0]: ",
		`null`:                                   "fallbacks[0]: ",
		`{}`:                                     "fallbacks[0]: needs a model",
		toDear + `,{"model":"claude-none"}`:      "fallbacks[1].model: ",
		`{"model":"lab/none"}`:                   "fallbacks[0].model: ",
		`{"model":"openai/gpt-5"}`:               "OPENAI_API_KEY",
		`{"model":{"id":"lab/dear","effort":1}}`: "fallbacks[0].model.effort: ",
		`{"model":"lab/dear","tools":[]}`:        "fallbacks[0].tools",
		`{"runtime":"none"}`:                     "fallbacks[0].runtime",
		strings.Repeat(toDear+",", 8) + toDear:   "fallbacks: at most 8",
	} {
		wantStatus(t, s.do(s.Key, "POST", "/v1/agents", `{"name":"a","model":"claude-stage","fallbacks":[`+given+`]}`), 400, want)
		session := fmt.Sprintf(`{"environment_id":%q,"agent":{"type":"agent_with_overrides","id":%q,"fallbacks":[%s]}}`, s.environment, plain, given)
		wantStatus(t, s.do(s.Key, "POST", "/v1/sessions", session), 400, want)
	}
	path := "/v1/agents/" + s.chained(toDear).Agent.OfString.Value
	kept, _ := json.Marshal(s.ok("POST", path, `{"name":"b"}`)["fallbacks"])
	if want := `[{"model":{"id":"lab/dear","speed":"standard"},"runtime":{"type":"builtin"}}]`; string(kept) != want {
		t.Errorf("got %s", kept)
	}
	if same := s.ok("POST", path, `{"fallbacks":`+string(kept)+`}`); same["version"] != 2.0 {
		t.Errorf("sent back as they came, they give %v", same)
	}
	if cleared := s.ok("POST", path, `{"fallbacks":null}`); cleared["fallbacks"] != nil {
		t.Errorf("got %v", cleared)
	}
}

func TestFallbackSurvivesARestart(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	s := newLabStage(t, "")
	d := s.talkWith(s.chained(toDear, withLookup))
	d.play(failsWith(401), callLookup("word"), scripted.Wait(d.id), scripted.Refuse(402))
	d.send(userResult(d.idle("requires_action").last().StopReason.EventIDs[0], "found"))
	d.until("span.model_request_start").wantEntries(t, 1)
	s.Kill()
	s.model.Open(d.id)
	s.start()
	d.listen()
	events := d.idle("retries_exhausted")
	events.wantEntries(t, 1)
	wantTexts(t, events.attempts(), "claude-stage builtin authentication", "lab/dear builtin billing")

	// A first entry that has lost its credential, and then its permission, keeps no session from starting or going on.
	waiting := s.talkWith(s.chained(toDear, withAsking))
	waiting.play(scripted.Bash("true"))
	call := waiting.idle("requires_action").last().StopReason.EventIDs[0]
	params := s.params(s.namedAgent("lead", `,"fallbacks":[`+toDear+`],"multiagent":{"type":"coordinator","agents":[{"type":"self"}]}`))
	must(t, s.Stop())
	s.Env = nil
	s.start()
	d = s.talkWith(params)
	d.play()
	d.idle("end_turn").wantEntries(t, 0, 1)
	must(t, s.Stop())
	s.Config = "[models]\nallow = [\"lab/*\"]\n" + s.Config
	s.start()
	d.listen()
	d.play()
	events = d.idle("end_turn")
	events.wantEntries(t, 1)
	wantTexts(t, events.attempts(), "claude-stage builtin skipped")
	d.play(scripted.Call("start_thread", scripted.Args{"agent": "lead", "task": scripted.Script(scripted.Say("Done."))}))
	wantTexts(t, d.idle("end_turn").reports(), "Done.")
	waiting.listen()
	waiting.send(userAllows(call))
	waiting.idle("end_turn").wantEntries(t, 1)
}
