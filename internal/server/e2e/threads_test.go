package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/toolrunner"

	"github.com/paddock/paddock/internal/scripted"
)

type shownThread = anthropic.BetaManagedAgentsSessionThread

func (s *stage) namedAgent(name, more string, tools ...string) string {
	s.t.Helper()
	return s.ok("POST", "/v1/agents", fmt.Sprintf(`{"name":%q,"model":%q,"system":"You are the %[1]s.","tools":[%[3]s]%s}`, name, stageModel, strings.Join(tools, ","), more))["id"].(string)
}

// team returns an agent that may start one named helper. Each is a list of tools.
func (s *stage) team(leads, helpers string) string {
	s.t.Helper()
	if strings.Contains(leads, "agent_toolset") {
		needSandboxes(s.t)
	}
	return s.namedAgent("lead", fmt.Sprintf(`,"multiagent":{"type":"coordinator","agents":[%q]}`, s.namedAgent("helper", "", helpers)), leads)
}

func (s *stage) talkToTeam(leads, helpers string) *dialogue {
	s.t.Helper()
	return s.talkWith(s.params(s.team(leads, helpers)))
}

func delegate(task string) scripted.Step {
	return scripted.Call("start_thread", scripted.Args{"agent": "helper", "task": task})
}

func (d *dialogue) threads(statuses ...anthropic.BetaManagedAgentsSessionThreadStatus) (all []shownThread) {
	d.t.Helper()
	pages := d.client.Beta.Sessions.Threads.ListAutoPaging(d.t.Context(), d.id, anthropic.BetaSessionThreadListParams{Limit: anthropic.Int(2), Statuses: statuses})
	for pages.Next() {
		all = append(all, pages.Current())
	}
	must(d.t, pages.Err())
	return all
}

func (d *dialogue) threadEvents(id string) (events heardEvents) {
	d.t.Helper()
	pages := d.client.Beta.Sessions.Threads.Events.ListAutoPaging(d.t.Context(), id, anthropic.BetaSessionThreadEventListParams{SessionID: d.id, Limit: anthropic.Int(5)})
	for pages.Next() {
		var e streamedEvent
		must(d.t, e.UnmarshalJSON([]byte(pages.Current().RawJSON())))
		events = append(events, e)
	}
	must(d.t, pages.Err())
	return events
}

func (d *dialogue) archiveThread(id string) (*shownThread, error) {
	return d.client.Beta.Sessions.Threads.Archive(d.t.Context(), id, anthropic.BetaSessionThreadArchiveParams{SessionID: d.id})
}

func (events heardEvents) reports() []string {
	return events.of("agent.thread_message_received").texts()
}

func interruptThread(id string) sentEvent {
	e := userInterrupt()
	e.OfUserInterrupt.SessionThreadID = anthropic.String(id)
	return e
}

func TestThreads(t *testing.T) {
	t.Parallel()
	// A session's threads take no slot of their own, or the scenes would wait for ever.
	newStage(t, "[defaults]\nconcurrency = 1\n").scenes(map[string]func(*testing.T, *stage){
		"work together":         threadsWorkTogether,
		"stream and remember":   aThreadStreamsAndRemembers,
		"ask on the session":    aThreadAsksOnTheSession,
		"no wider":              aThreadIsNoWiderThanItsParent,
		"have their skills":     aThreadHasItsSkills,
		"interrupted":           threadsAreInterrupted,
		"stop with a failure":   threadsStopWhenTheirParentFails,
		"report a failure":      aThreadReportsItsFailure,
		"share the budget":      threadsShareTheBudget,
		"bounded":               threadsAreBounded,
		"end with the session":  threadsEndWithTheirSession,
		"served by tool runner": theToolRunnerServesAThread,
	})
}

func threadsWorkTogether(t *testing.T, s *stage) {
	d := s.talkToTeam(withBuiltins, withBuiltins)
	// Each waits for the other, in a shell of its own.
	meet := func(me, other string) string {
		return scripted.Script(scripted.Use(scripted.Tokens{Input: 1000, Output: 10}),
			scripted.Bash(fmt.Sprintf("ME=%s; touch $ME; until [ -e %s ]; do sleep 0.02; done", me, other)),
			scripted.Bash("echo I am $ME. | tee /mnt/session/outputs/$ME"), scripted.Say(scripted.Earlier(`I am \w+`)))
	}
	one, two := meet("one", "two"), meet("two", "one")
	script := scripted.Script(scripted.Together(delegate(one), delegate(two)))
	d.send(userText("Only for the lead. " + script))
	events := d.idle("end_turn")
	wantTexts(t, slices.Sorted(slices.Values(events.reports())), "I am one", "I am two")
	if seen := s.shown(script); !strings.Contains(seen.Body, "I am one") || !strings.Contains(seen.Body, "I am two") {
		t.Errorf("the lead has seen %q", saidBy("user", seen))
	}
	if seen := s.shown(one); strings.Contains(seen.Body, "Only for the lead") || !strings.Contains(seen.System, "You are the helper.") || slices.Contains(seen.Tools, "start_thread") {
		t.Errorf("a thread was sent %s", seen.Body)
	}
	wantStatus(t, s.do(s.Key, "GET", "/v1/files?scope_id="+d.id, ""), 200, `"two"`)

	threads := d.threads()
	if len(threads) != 3 || threads[0].ParentThreadID != "" || threads[1].ParentThreadID != threads[0].ID || threads[1].Agent.Name != "helper" || threads[2].Status != "idle" {
		t.Fatalf("got %v", threads)
	}
	if first := events.of("session.thread_status_running")[0]; first.SessionThreadID != threads[0].ID || len(events.of("agent.tool_use")) != 2 {
		t.Errorf("got\n%s", events)
	}
	d.threadEvents(threads[1].ID).wantOrder(t, "thread_message_received thread_status_running "+
		strings.Repeat("model_request_start tool_use model_request_end tool_result ", 2)+"model_request_start message model_request_end thread_message_sent thread_status_idle")
	own, total := threads[0].Usage.InputTokens, d.session().Usage.InputTokens
	if threads[1].Usage.InputTokens != 1002 || own != int64(len(events.of("span.model_request_end"))) || total != own+2004 {
		t.Errorf("the lead has used %d, a thread %d and the session %d", own, threads[1].Usage.InputTokens, total)
	}
}

func aThreadStreamsAndRemembers(t *testing.T, s *stage) {
	d := s.talkToTeam("", "")
	task := scripted.Script(scripted.Say("First."), scripted.Say("Again: "+scripted.Earlier(`word \w+`)))
	d.play(delegate("Keep the word paddock. " + task))
	id := d.idle("end_turn").of("session.thread_created")[0].SessionThreadID
	stream := s.client.Beta.Sessions.Threads.Events.StreamEvents(t.Context(), id, anthropic.BetaSessionThreadEventStreamParams{
		SessionID: d.id, EventDeltas: []anthropic.BetaManagedAgentsDeltaType{"agent.message"},
	})
	defer stream.Close()
	again := scripted.Call("send_to_thread", scripted.Args{"thread_id": id, "message": "What was it?"})
	d.play(again)
	wantTexts(t, d.idle("end_turn").reports(), "Again: word paddock")
	previewed := ""
	for stream.Next() && stream.Current().Type != "session.thread_status_idle" {
		previewed += stream.Current().Delta.Content.Text
	}
	wantTexts(t, []string{previewed}, "Again: word paddock")

	_, err := d.archiveThread(d.threads()[0].ID)
	wantAPIError(t, err, 400, "primary")
	archived, err := d.archiveThread(id)
	must(t, err)
	if e := d.until("session.thread_status_terminated").last(); e.SessionThreadID != id || archived.ArchivedAt.IsZero() || len(d.threads("terminated")) != 1 {
		t.Errorf("got %s and %s", e.RawJSON(), archived.RawJSON())
	}
	d.play(again)
	wantTexts(t, d.idle("end_turn").of("agent.tool_result").texts(), "has been ended")

	// A thread is no session, and no other session's thread.
	other := s.talk()
	for _, request := range []string{
		"GET /v1/sessions/ID", "DELETE /v1/sessions/ID", "POST /v1/sessions/ID {}", "POST /v1/sessions/ID/archive", "GET /v1/sessions/ID/events", "GET /v1/sessions/ID/events/stream",
		"GET /v1/sessions/ID/threads", `POST /v1/sessions/ID/events {"events":[{"type":"user.interrupt"}]}`, "GET /v1/sessions/" + other.id + "/threads/ID/events",
	} {
		wantStatus(t, s.try(s.Key, strings.Replace(request, "/ID", "/"+id, 1)), 404, "")
	}
	_, err = other.try(interruptThread(id))
	wantAPIError(t, err, 400, "session_thread_id")
}

func aThreadAsksOnTheSession(t *testing.T, s *stage) {
	// Only the lead's policy asks.
	d := s.talkToTeam(withAsking+","+withLookup, withBuiltins+","+withLookup)
	task := scripted.Script(scripted.Together(scripted.Bash("touch denied"), scripted.Bash("touch allowed"), callLookup("a")), scripted.Say(scripted.Earlier(`found \w+`)))
	d.play(delegate(task))
	events := d.idle("requires_action")
	id, calls := events.of("session.thread_created")[0].SessionThreadID, events.last().StopReason.EventIDs
	posted := slices.Concat(events.of("agent.tool_use")[1:], events.of("agent.custom_tool_use"))
	if len(calls) != 3 || !slices.EqualFunc(posted, calls, func(e streamedEvent, call string) bool { return e.ID == call && e.SessionThreadID == id }) || d.file("allowed") != "" {
		t.Fatalf("got\n%s", events)
	}
	_, err := d.archiveThread(id)
	wantAPIError(t, err, 409, "user.interrupt")
	if sent := d.send(userDenies(calls[0], "no")); sent.Data[0].SessionThreadID != id {
		t.Errorf("got %s", sent.RawJSON())
	}
	if left := d.idle("requires_action").last().StopReason.EventIDs; !slices.Equal(left, calls[1:]) {
		t.Errorf("it waits for %q", left)
	}
	_, err = d.try(userAllows(calls[0]))
	wantAPIError(t, err, 400, "tool_use_id")
	d.send(userAllows(calls[1]), userResult(calls[2], "found it"))
	wantTexts(t, d.idle("end_turn").reports(), "found it")
	if own := d.threadEvents(id).of("agent.tool_use"); d.file("denied") != "" || d.file("allowed") == "" || own[0].ID != calls[0] || own[0].SessionThreadID != "" {
		t.Errorf("got\n%s", own)
	}
}

func aThreadIsNoWiderThanItsParent(t *testing.T, s *stage) {
	const withoutBash = `{"type":"agent_toolset_20260401","configs":[{"name":"bash","enabled":false}]}`
	write := func(name string) scripted.Step {
		return scripted.Call("write", scripted.Args{"file_path": name, "content": ""})
	}
	d := s.talkToTeam(withoutBash, withBuiltins+","+withLookup)
	task := scripted.Script(scripted.Together(scripted.Bash("touch denied"), callLookup("a"), write("allowed")))
	d.play(delegate(task))
	events := d.idle("end_turn")
	id := events.of("session.thread_created")[0].SessionThreadID
	wantTexts(t, events.of("agent.tool_result").texts(), "it runs without: bash, lookup.")
	wantTexts(t, s.shown(task).Results(), "no tool", "no tool", "wrote")

	// What is taken from the session is taken from the threads that it has.
	s.ok("POST", "/v1/sessions/"+d.id, `{"agent":{"tools":[]}}`)
	later := scripted.Script(write("denied"))
	d.play(scripted.Call("send_to_thread", scripted.Args{"thread_id": id, "message": later}))
	d.idle("end_turn")
	if wantTexts(t, s.shown(later).Results(), "no tool"); d.file("denied") != "" || d.file("allowed") == "" || len(d.threads()[1].Agent.Tools.OfBetaManagedAgentsSessionThreadAgentTools) != 0 {
		t.Errorf("the thread has %s", d.threads()[1].RawJSON())
	}
}

func aThreadHasItsSkills(t *testing.T, s *stage) {
	needSandboxes(t)
	var skill struct{ ID string }
	must(t, json.Unmarshal([]byte(s.try(s.Key, "POST /v1/skills "+skillBody).Body), &skill))
	helper := s.namedAgent("helper", fmt.Sprintf(`,"skills":[{"type":"custom","skill_id":%q}]`, skill.ID), withBuiltins)
	d := s.talkWith(s.params(s.namedAgent("lead", fmt.Sprintf(`,"multiagent":{"type":"coordinator","agents":[%q]}`, helper), withBuiltins)))
	task := scripted.Script(scripted.Bash("cat skills/tidy/SKILL.md"))
	d.play(delegate(task))
	d.idle("end_turn")
	wantTexts(t, s.shown(task).Results(), "Tidy up.")
	if agent := d.session().Agent; len(agent.Skills) != 0 || agent.Multiagent.Agents[0].Skills[0].Version == "latest" {
		t.Errorf("got %s", agent.RawJSON())
	}
}

// holdLock runs until it is killed, which the lock shows.
func holdLock(name string) scripted.Step {
	return scripted.Bash(fmt.Sprintf("flock %[1]s.lock sh -c 'echo %[1]s >> count; sleep 600'", name))
}

func threadsAreInterrupted(t *testing.T, s *stage) {
	d := s.talkToTeam(withBuiltins, withBuiltins)
	d.play(scripted.Together(delegate(scripted.Script(holdLock("a"))), delegate(scripted.Script(holdLock("b")))))
	d.until("session.thread_status_idle")
	soon(t, "both run", func() bool { return len(d.counted()) == 4 })
	threads := d.threads()
	if threads[0].Status != "idle" || d.session().Status != "running" {
		t.Errorf("the lead is %s", threads[0].Status)
	}
	_, err := d.archiveThread(threads[1].ID)
	wantAPIError(t, err, 409, "at work")

	d.send(interruptThread(threads[1].ID))
	wantTexts(t, d.until("agent.thread_message_received").reports(), "was stopped")
	d.until("agent.message") // the lead has been woken
	d.play(scripted.Bash("flock -w 60 a.lock echo a is free; flock -n b.lock true || echo b is held"))
	wantTexts(t, d.until("agent.tool_result").of("agent.tool_result").texts(), "a is free\nb is held")

	d.send(userInterrupt())
	events := d.idle("end_turn")
	after := events[slices.IndexFunc(events, func(e streamedEvent) bool { return e.Type == "user.interrupt" }):]
	if len(after.of("span.model_request_start")) > 0 || len(d.threads("running")) > 0 {
		t.Errorf("it has gone on:\n%s", events)
	}
	script := d.play(scripted.Bash("flock -w 60 b.lock echo b is free"))
	wantTexts(t, d.idle("end_turn").of("agent.tool_result").texts(), "b is free")
	if seen := s.shown(script).Body; strings.Count(seen, "was stopped before") != 2 {
		t.Errorf("the lead has seen %s", seen)
	}
}

func threadsStopWhenTheirParentFails(t *testing.T, s *stage) {
	d := s.talkToTeam("", "")
	d.play(delegate(scripted.Script(scripted.Wait("never"))), scripted.Refuse(400))
	wantTexts(t, d.idle("retries_exhausted").reports(), "was stopped")
}

func aThreadReportsItsFailure(t *testing.T, s *stage) {
	d := s.talkToTeam("", "")
	d.play(delegate(scripted.Script(scripted.FailOnce(scripted.Failure{Status: 529}), scripted.Refuse(400))))
	events := d.idle("end_turn")
	if wantTexts(t, events.reports(), "has failed"); len(events.of("session.thread_status_rescheduled")) != 1 || events.errors() != nil {
		t.Errorf("got\n%s", events)
	}
}

func threadsShareTheBudget(t *testing.T, s *stage) {
	budget := func(cents string) string {
		return `"budget":{"type":"limit","max_list_cost":{"amount":"` + cents + `","currency":"USD"}}`
	}
	d := &dialogue{stage: s, id: s.ok("POST", "/v1/sessions", fmt.Sprintf(`{"agent":%q,"environment_id":%q,%s}`, s.team("", ""), s.environment, budget("5")))["id"].(string)}
	d.listen()
	d.play(delegate(scripted.Script(scripted.Use(scripted.Tokens{Input: 6000}), scripted.Call("missing", scripted.Args{}), scripted.Say("Paid for."))))
	if reports, cost := d.idle("budget_reached").reports(), d.session().Usage.ListCost.Amount; reports != nil || cost != "6" || d.threads()[1].Usage.ListCost.Amount != "6" {
		t.Errorf("got %q for %s cents", reports, cost)
	}
	s.ok("POST", "/v1/sessions/"+d.id, "{"+budget("50")+"}")
	wantTexts(t, d.idle("end_turn").reports(), "Paid for.")
}

func threadsAreBounded(t *testing.T, s *stage) {
	d := s.talkWith(s.params(s.namedAgent("lead", `,"multiagent":{"type":"multiagent_20261001","subagents":{"type":"enabled","predefined_agents":[{"type":"self"}]}}`)))
	self := func(task string) scripted.Step {
		return scripted.Call("start_thread", scripted.Args{"agent": "lead", "task": task})
	}
	deeper, inline := scripted.Script(self("Go deeper.")), scripted.Script()
	script := d.play(scripted.Together(self(deeper), delegate("There is none."), self(" "),
		scripted.Call("start_thread", scripted.Args{"name": "poet", "system": "Rhyme.", "task": inline})))
	d.idle("end_turn")
	wantTexts(t, s.shown(script).Results(), "has started", "not one that you may start", "task: is required", "has started")
	wantTexts(t, s.shown(deeper).Results(), "no tool")
	poet := d.threads()[2]
	if poet.Agent.AsInline().Name != "poet" || poet.Agent.Type != "inline" || !strings.HasPrefix(s.shown(inline).System, "Rhyme.") {
		t.Errorf("got %s", poet.RawJSON())
	}

	script = d.play(scripted.Together(slices.Repeat([]scripted.Step{self("Work.")}, 24)...),
		scripted.Together(scripted.Call("end_thread", scripted.Args{"thread_id": poet.ID}), self("Work.")))
	d.idle("end_turn")
	wantTexts(t, s.shown(script).Results()[22:], "has started", "25 threads at once", "has been ended", "has started")
}

func threadsEndWithTheirSession(t *testing.T, s *stage) {
	archived := s.talkToTeam(withLookup, withLookup)
	archived.play(delegate(scripted.Script(callLookup("a"))))
	archived.idle("requires_action")
	s.ok("POST", "/v1/sessions/"+archived.id+"/archive", "")
	if ended := archived.threads("terminated"); len(ended) != 2 {
		t.Errorf("got %v", ended)
	}

	d := s.talkToTeam("", "")
	d.play(delegate(scripted.Script(scripted.Wait("deleted"))))
	id := d.until("session.thread_created").last().SessionThreadID
	soon(t, "the thread asks its model", func() bool { return s.model.Waiting("deleted") == 1 })
	stream := s.client.Beta.Sessions.Threads.Events.StreamEvents(t.Context(), id, anthropic.BetaSessionThreadEventStreamParams{SessionID: d.id})
	defer stream.Close()
	s.ok("DELETE", "/v1/sessions/"+d.id, "")
	soon(t, "its request is given up", func() bool { return s.model.Waiting("deleted") == 0 })
	if !stream.Next() || stream.Current().Type != "session.deleted" {
		t.Errorf("got %s, %v", stream.Current().RawJSON(), stream.Err())
	}
	var left int
	must(t, s.database().QueryRow(`SELECT (SELECT COUNT(*) FROM objects WHERE id = $1) + (SELECT COUNT(*) FROM events WHERE session_id = $1)
		+ (SELECT COUNT(*) FROM transcripts WHERE session_id = $1)`, id).Scan(&left))
	if left != 0 {
		t.Errorf("%d rows are left", left)
	}
}

func TestThreadsOutliveTheServer(t *testing.T) {
	t.Parallel()
	s := newStage(t, "[limits]\nshutdown = \"100s\"\n")
	d := s.talkToTeam(withBuiltins+","+withLookup, withBuiltins+","+withLookup)
	running := scripted.Script(holdLock("once"), scripted.Bash("flock -w 60 once.lock cat count"), scripted.Say("Ran."))
	d.play(scripted.Together(delegate(running), delegate(scripted.Script(scripted.Wait("reply"), scripted.Say("Thought."))), delegate(scripted.Script(callLookup("a"), scripted.Say("Asked.")))))
	call := d.until("agent.custom_tool_use").last()
	soon(t, "all are under way", func() bool { return d.counted() != "" && s.model.Waiting("reply") == 1 })
	s.Kill()
	s.model.Open("reply")
	s.start()
	d.listen()
	d.idle("requires_action")
	d.send(userResult(call.ID, "found"))
	d.idle("end_turn")
	wantTexts(t, slices.Sorted(slices.Values(heardEvents(d.heard).reports())), "Asked.", "Ran.", "Thought.")
	if wantTexts(t, s.shown(running).Results(), "interrupted:", "once"); d.counted() != "once\n" || len(d.threads()) != 4 {
		t.Errorf("the command has noted %q, and there are %d threads", d.counted(), len(d.threads()))
	}

	// An orderly stop lets a thread's command end.
	slow := scripted.Script(scripted.Bash("touch began; sleep 0.5; echo whole"))
	d.play(delegate(slow))
	soon(t, "the command runs", func() bool { return d.file("began") != "" })
	must(t, s.Stop())
	s.start()
	d.listen()
	d.idle("end_turn")
	wantTexts(t, s.shown(slow).Results(), "whole")
}

func TestRosters(t *testing.T) {
	t.Parallel()
	s := newStage(t, "[models.catalog.claude-unpriced]\ncontext = 100000\n")
	helper, gone := s.namedAgent("helper", ""), s.namedAgent("gone", "")
	s.ok("POST", "/v1/agents/"+gone+"/archive", "")
	lead, err := s.client.Beta.Agents.New(t.Context(), anthropic.BetaAgentNewParams{Name: "lead", Multiagent: anthropic.BetaManagedAgentsMultiagentParamsUnion{
		OfCoordinator: &anthropic.BetaManagedAgentsMultiagentCoordinatorParams{Type: "coordinator", Agents: []anthropic.BetaManagedAgentsMultiagentRosterEntryParamsUnion{
			{OfString: anthropic.String(helper)}, {OfBetaManagedAgentsMultiagentSelfs: &anthropic.BetaManagedAgentsMultiagentSelfParams{Type: "self"}},
		}},
	}}, option.WithJSONSet("model", stageModel))
	must(t, err)
	path := "/v1/agents/" + lead.ID
	wantStatus(t, s.do(s.Key, "POST", path, `{"multiagent":`+lead.Multiagent.RawJSON()+`}`), 200, `"version":1,"name"`)
	s.ok("POST", "/v1/agents/"+helper, `{"system":"Changed."}`)
	s.ok("POST", path, `{"system":"Lead well."}`)
	roster := s.talkWith(s.params(lead.ID)).session().Agent.Multiagent.Agents
	if len(roster) != 2 || roster[0].System != "You are the helper." || roster[1].Version != 2 || roster[1].System != "Lead well." {
		t.Errorf("got %v", roster)
	}

	coordinator := func(entries string) string { return `{"type":"coordinator","agents":[` + entries + `]}` }
	for multiagent, want := range map[string]string{
		`{"type":"swarm"}`:                                              "multiagent.type",
		coordinator(`"agent_none"`):                                     "multiagent.agents[0]",
		coordinator(`7`):                                                "multiagent.agents[0]",
		coordinator(`"` + gone + `"`):                                   "is archived",
		coordinator(`"` + lead.ID + `"`):                                "can start no threads",
		coordinator(`{"type":"self"},{"type":"self"}`):                  "multiagent.agents[1]",
		coordinator(`{"type":"advisor","model":"m"}`):                   "advisor",
		coordinator(strings.Repeat(`"a",`, 20) + `"a"`):                 "at most 20",
		`{"type":"multiagent_20261001","workflows":{"type":"enabled"}}`: "multiagent.workflows",
		`{"type":"multiagent_20261001","advisor":{"type":"enabled"}}`:   "multiagent.advisor",
		`{"type":"multiagent_20261001","subagents":{}}`:                 "multiagent.subagents.type",
	} {
		wantStatus(t, s.do(s.Key, "POST", "/v1/agents", fmt.Sprintf(`{"name":"a","model":%q,"multiagent":%s}`, stageModel, multiagent)), 400, want)
	}
	s.ok("POST", path, `{"multiagent":{"type":"multiagent_20261001","subagents":{"type":"enabled","predefined_agents":["`+helper+`"]}}}`)
	wantStatus(t, s.do(s.Key, "POST", path, `{"multiagent":{"type":"multiagent_20261001","subagents":{"type":"enabled","inline_agents":{"type":"disabled"}}}}`), 200, helper)
	wantStatus(t, s.do(s.Key, "POST", path, `{"multiagent":null}`), 200, `"multiagent":null`)

	// A model that cannot be used is refused before the session is made.
	unpriced := s.ok("POST", "/v1/agents", `{"name":"unpriced","model":"claude-unpriced"}`)["id"].(string)
	s.ok("POST", path, `{"multiagent":`+coordinator(`"`+unpriced+`"`)+`}`)
	session := fmt.Sprintf(`{"agent":%q,"environment_id":%q`, lead.ID, s.environment)
	wantStatus(t, s.do(s.Key, "POST", "/v1/sessions", session+`,"budget":{"type":"limit","max_list_cost":{"amount":"5","currency":"USD"}}}`), 400, "agent.multiagent: "+unpriced)
	s.ok("POST", "/v1/sessions", session+"}")
}

func theToolRunnerServesAThread(t *testing.T, s *stage) {
	tool, err := toolrunner.NewBetaToolFromJSONSchema("lookup", "Looks up a word.", func(context.Context, struct{}) (anthropic.BetaToolResultBlockParamContentUnion, error) {
		return anthropic.BetaToolResultBlockParamContentUnion{OfText: &anthropic.BetaTextBlockParam{Text: "found it"}}, nil
	})
	must(t, err)
	d := s.talkToTeam(withLookup, withLookup)
	d.play(delegate(scripted.Script(callLookup("a"), scripted.Say(scripted.Earlier(`found \w+`)))))
	d.idle("requires_action")
	runner := s.client.Beta.Sessions.Events.NewToolRunner(t.Context(), d.id, anthropic.SessionToolRunnerOptions{
		Tools: []anthropic.BetaTool{tool}, MaxIdle: new(time.Millisecond), Logger: slog.New(slog.DiscardHandler),
	})
	defer runner.Close()
	for runner.Next() {
		if call := runner.Current(); call.Posted && call.Name != "lookup" {
			t.Errorf("it has answered %s", call.Name)
		}
	}
	wantTexts(t, d.idle("end_turn").reports(), "found it")
}
