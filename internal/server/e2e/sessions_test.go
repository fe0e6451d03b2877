package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/paddock/paddock/internal/scripted"
)

func TestSessions(t *testing.T) {
	t.Parallel()
	newStage(t, "").scenes(map[string]func(*testing.T, *stage){
		"the agent is pinned":         sessionPinsItsAgent,
		"updates":                     sessionIsUpdated,
		"archiving":                   sessionIsArchived,
		"deleting one that runs":      runningSessionIsDeleted,
		"listing":                     sessionsAreListed,
		"repeats take effect once":    repeatsTakeEffectOnce,
		"bad sessions are refused":    badSessionsAreRefused,
		"bad events are refused":      badEventsAreRefused,
		"the queue of messages fills": queueFills,
	})
}

func sessionPinsItsAgent(t *testing.T, s *stage) {
	agent := s.agent()
	s.ok("POST", "/v1/agents/"+agent, `{"version":1,"system":"Be long."}`)
	for system, choice := range map[string]anthropic.BetaSessionNewParamsAgentUnion{
		"Be long.":  {OfString: anthropic.String(agent)},
		"Be brief.": {OfBetaManagedAgentsAgents: &anthropic.BetaManagedAgentsAgentParams{Type: "agent", ID: agent, Version: anthropic.Int(1)}},
		"Be odd.": {OfBetaManagedAgentsAgentWithOverridess: &anthropic.BetaManagedAgentsAgentWithOverridesParams{
			Type: "agent_with_overrides", ID: agent, System: anthropic.String("Be odd."),
		}},
	} {
		script := scripted.Script()
		d := s.talkWith(anthropic.BetaSessionNewParams{
			Agent: choice, EnvironmentID: s.environment, InitialEvents: []anthropic.BetaSessionNewParamsInitialEventUnion{{OfUserMessage: userText(script).OfUserMessage}},
		})
		d.idle("end_turn")
		if got := s.shown(script).System; got != system || d.session().Agent.System != system {
			t.Errorf("the model got %q, want %q", got, system)
		}
	}
}

func sessionIsUpdated(t *testing.T, s *stage) {
	params := s.params(s.agent())
	params.Title, params.Metadata = anthropic.String("old"), map[string]string{"a": "1", "b": "2"}
	d := s.talkWith(params)
	path := "/v1/sessions/" + d.id
	s.ok("POST", path, `{"title":"old"}`)
	s.ok("POST", path, `{"title":"new","metadata":{"a":null,"c":"3"},"agent":{"tools":[`+withLookup+`]}}`)
	e, session := d.until("session.updated").last().AsSessionUpdated(), d.session()
	if e.Title != "new" || len(e.Agent.Tools) != 1 || fmt.Sprint(e.Metadata) != "map[b:2 c:3]" || session.Title != "new" || len(session.Agent.Tools) != 1 || session.Metadata["c"] != "3" {
		t.Errorf("got %s\nand %s", e.RawJSON(), session.RawJSON())
	}
	script := d.play(scripted.Wait(d.id))
	wantStatus(t, s.do(s.Key, "POST", path, `{"agent":{"tools":[]}}`), 409, "agent:")
	wantStatus(t, s.do(s.Key, "POST", path+"/archive", ""), 409, "running")
	wantStatus(t, s.do(s.Key, "POST", path, `{"vault_ids":[]}`), 400, "vault_ids")
	s.ok("POST", path, `{"title":"while it runs"}`)
	s.model.Open(d.id)
	d.idle("end_turn")
	wantTexts(t, s.shown(script).Tools, "lookup")
	wantTexts(t, []string{d.session().Title}, "while it runs")
}

func sessionIsArchived(t *testing.T, s *stage) {
	d := s.talk(withLookup)
	d.play(callLookup("a"))
	use := d.idle("requires_action").of("agent.custom_tool_use")[0]
	for range 2 {
		session, err := s.client.Beta.Sessions.Archive(t.Context(), d.id, anthropic.BetaSessionArchiveParams{})
		if must(t, err); session.Status != "terminated" || session.ArchivedAt.IsZero() {
			t.Errorf("got %s", session.RawJSON())
		}
	}
	d.until("session.status_terminated")
	_, err := d.try(userResult(use.ID, "late"))
	wantAPIError(t, err, 409, "archived")
	d.wantHeardAll()
}

func runningSessionIsDeleted(t *testing.T, s *stage) {
	d := s.talk(withBuiltins)
	d.play(scripted.Bash("while :; do touch began; sleep 0.01; done"))
	soon(t, "the command runs", func() bool { return d.file("began") != "" })
	deleted, err := s.client.Beta.Sessions.Delete(t.Context(), d.id, anthropic.BetaSessionDeleteParams{})
	if must(t, err); deleted.Type != "session_deleted" || d.file("began") != "" {
		t.Errorf("got %s, and the file %q", deleted.RawJSON(), d.file("began"))
	}
	if d.until("session.deleted"); d.stream.Next() {
		t.Error("the stream goes on")
	}
	for _, request := range [][2]string{{"GET", ""}, {"DELETE", ""}, {"GET", "/events"}, {"GET", "/events/stream"}} {
		wantStatus(t, s.do(s.Key, request[0], "/v1/sessions/"+d.id+request[1], ""), 404, "no session")
	}
}

func sessionsAreListed(t *testing.T, s *stage) {
	agent := s.agent()
	var made []*anthropic.BetaManagedAgentsSession
	for i := range 6 {
		if i == 4 {
			s.ok("POST", "/v1/agents/"+agent, `{"version":1,"system":"new"}`)
		}
		params := s.params(agent)
		params.Title = anthropic.String(fmt.Sprint(i))
		session, err := s.client.Beta.Sessions.New(t.Context(), params)
		must(t, err)
		made = append(made, session)
	}
	s.ok("POST", "/v1/sessions/"+made[2].ID+"/archive", "")
	type query = anthropic.BetaSessionListParams
	list := func(q query, page string) (titles, before, after string) {
		if q.AgentID, q.Limit = anthropic.String(agent), anthropic.Int(2); page != "" {
			q.Page = anthropic.String(page)
		}
		got, err := s.client.Beta.Sessions.List(t.Context(), q)
		must(t, err)
		for _, session := range got.Data {
			titles += session.Title
		}
		return titles, got.PrevPage, got.NextPage
	}
	for want, q := range map[string]query{
		"54 31 0":  {},
		"01 23 45": {Order: "asc", IncludeArchived: anthropic.Bool(true)},
		"54":       {AgentVersion: anthropic.Int(2)},
		"2":        {IncludeArchived: anthropic.Bool(true), Statuses: []string{"terminated", "running"}},
		"":         {CreatedAtGt: anthropic.Time(time.Now().Add(time.Hour))},
	} {
		titles, before, after := list(q, "")
		there := []string{titles}
		for after != "" {
			titles, before, after = list(q, after)
			there = append(there, titles)
		}
		back := []string{titles}
		for before != "" {
			titles, before, _ = list(q, before)
			back = slices.Insert(back, 0, titles)
		}
		if strings.Join(there, " ") != want || !slices.Equal(there, back) {
			t.Errorf("got %q, and %q on the way back; want %s", there, back, want)
		}
	}
	for _, bad := range []string{"statuses[]=busy", "agent_version=1", "deployment_id=x", "memory_store_id=x", "limit=0", "page=x"} {
		wantStatus(t, s.do(s.Key, "GET", "/v1/sessions?"+bad, ""), 400, strings.TrimSuffix(strings.Split(bad, "=")[0], "[]"))
	}
}

func repeatsTakeEffectOnce(t *testing.T, s *stage) {
	params, script := s.params(s.agent()), scripted.Script()
	var ids []string
	for range 2 {
		session, err := s.client.Beta.Sessions.New(t.Context(), params, option.WithHeader("Idempotency-Key", "create"))
		must(t, err)
		sent, err := s.client.Beta.Sessions.Events.Send(t.Context(), session.ID, anthropic.BetaSessionEventSendParams{Events: []sentEvent{userText(script)}}, option.WithHeader("Idempotency-Key", "send"))
		must(t, err)
		ids = append(ids, session.ID, sent.Data[0].ID)
	}
	wantTexts(t, ids[2:], ids[:2]...)
	d := &dialogue{stage: s, id: ids[0]}
	d.listen()
	d.idle("end_turn")
	d.wantHeardAll()
	wantTexts(t, saidBy("user", s.shown(script)), script)
}

func badSessionsAreRefused(t *testing.T, s *stage) {
	agent := s.agent()
	for fields, want := range map[string]string{
		`"initial_events":[{"type":"user.define_outcome"}]`:                           "initial_events[0].type user.define_outcome",
		`"initial_events":[{"type":"user.interrupt"}]`:                                "initial_events[0].type",
		`"resources":[{"type":"memory_store","memory_store_id":"m"}]`:                 "memory_store",
		`"budget":{"type":"limit","max_list_cost":{"amount":"1.5","currency":"USD"}}`: "budget.max_list_cost.amount",
		`"budget":{"type":"limit","max_list_cost":{"amount":"1","currency":"EUR"}}`:   "budget.max_list_cost.currency",
		`"title":"` + strings.Repeat("x", 501) + `"`:                                  "title",
		`"environment_id":""`: "environment_id",
		`"colour":"red"`:      "colour",
	} {
		wantStatus(t, s.do(s.Key, "POST", "/v1/sessions", fmt.Sprintf(`{"agent":%q,"environment_id":%q,%s}`, agent, s.environment, fields)), 400, want)
	}
	for _, fields := range []string{`"environment_id":"env_none"`, `"agent":"agent_none"`, `"vault_ids":["vlt_none"]`} {
		wantStatus(t, s.do(s.Key, "POST", "/v1/sessions", fmt.Sprintf(`{"agent":%q,"environment_id":%q,%s}`, agent, s.environment, fields)), 404, "_none")
	}
	wantStatus(t, s.do(s.Key, "GET", "/v1/sessions?agent_id="+agent, ""), 200, `"data":[]`)
}

func badEventsAreRefused(t *testing.T, s *stage) {
	d := s.talk()
	message := func(block string) string { return `{"type":"user.message","content":[` + block + `]}` }
	good, system := message(`{"type":"text","text":"hi"}`), `{"type":"system.message","content":[{"type":"text","text":"x"}]}`
	post := func(events string, status int, want string) {
		t.Helper()
		wantStatus(t, s.do(s.Key, "POST", "/v1/sessions/"+d.id+"/events", `{"events":[`+events+`]}`), status, want)
	}
	for events, want := range map[string]string{
		``:                                    "events:",
		`7`:                                   "events[0]",
		good + `,{"type":"agent.message"}`:    "events[1].type",
		`{"type":"user.tool_result"}`:         "user.tool_result",
		`{"type":"user.define_outcome"}`:      "user.define_outcome",
		system:                                "must be the last",
		good + "," + system + "," + good:      "must be the last",
		message(``):                           "events[0].content",
		message(`{"type":"text","text":" "}`): "blank",
		message(`{"type":"redacted"}`):        "redacted",
		message(`{"type":"text","text":"x","title":"y"}`):                                          "content[0].title",
		message(`{"type":"image"}`):                                                                "content[0].source",
		message(`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"!"}}`): "source.data",
		message(`{"type":"image","source":{"type":"base64","media_type":"a/b","data":"eA=="}}`):    "source.media_type",
		message(`{"type":"document","source":{"type":"url","url":"notes.txt"}}`):                   "source.url",
		`{"type":"user.interrupt","session_thread_id":"sthr_1"}`:                                   "session_thread_id",
		`{"type":"user.tool_confirmation","tool_use_id":"x","result":"maybe"}`:                     "result",
		`{"type":"user.tool_confirmation","tool_use_id":"x","result":"allow","deny_message":"x"}`:  "deny_message",
		good + `,{"type":"user.tool_confirmation","tool_use_id":"x","result":"allow"}`:             "events[1].tool_use_id",
	} {
		post(events, 400, want)
	}
	post(strings.Repeat(good+",", 50)+good, 413, "at most 50")
	post(message(`{"type":"text","text":"`+strings.Repeat("x", 8<<20)+`"}`), 413, "8 MiB")
	if history := d.history(); len(history) != 0 {
		t.Errorf("a refused send has left %s", history[0].RawJSON())
	}
	post(good+","+system, 200, "system.message")
}

func queueFills(t *testing.T, s *stage) {
	d := s.talk(withLookup)
	script := d.play(callLookup("a"))
	use := d.idle("requires_action").of("agent.custom_tool_use")[0]
	for range 2 {
		d.send(slices.Repeat([]sentEvent{userText("more")}, 50)...)
		d.idle("requires_action")
	}
	_, err := d.try(userText("too many"))
	wantAPIError(t, err, 429, "100 messages")
	d.send(userResult(use.ID, "x"))
	d.idle("end_turn")
	if n := len(saidBy("user", s.shown(script))); n != 101 {
		t.Errorf("the model has seen %d messages", n)
	}
}

func TestSessionsAndStreamsAreLimited(t *testing.T) {
	t.Parallel()
	s := newStage(t, "per_workspace = 2\nstreams_per_key = 2\nstreams_per_workspace = 3\n")
	first, second := s.talk(), s.talk()
	_, err := s.client.Beta.Sessions.New(t.Context(), s.params(s.agent()))
	wantAPIError(t, err, 429, "2 sessions")
	path, other := "/v1/sessions/"+first.id+"/events/stream", s.key("default", "member")
	wantStatus(t, s.do(s.Key, "GET", path, ""), 429, "a key may have 2")
	third, err := s.Open(t.Context(), other, "GET", path, "")
	must(t, err)
	defer third.Body.Close()
	wantStatus(t, s.do(other, "GET", path, ""), 429, "a workspace may have 3")

	s.ok("DELETE", "/v1/sessions/"+second.id, "")
	second.until("session.deleted")
	second.stream.Next() // its end frees the place
	s.talk()
}
