package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/packages/ssestream"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/testkit"
)

type (
	listedEvent   = anthropic.BetaManagedAgentsSessionEventUnion
	streamedEvent = anthropic.BetaManagedAgentsStreamSessionEventsUnion
	sentEvent     = anthropic.BetaManagedAgentsEventParamsUnion
)

// stageModel has 100,000 tokens of context, and costs a cent for 1,000 in.
const (
	stageModel  = "claude-stage"
	stageConfig = "\n[models.catalog.claude-stage]\ncontext = 100000\nprice = { input = 10, output = 10 }\n"

	withBuiltins = `{"type":"agent_toolset_20260401"}`
	withAsking   = `{"type":"agent_toolset_20260401","configs":[{"name":"bash","permission_policy":{"type":"always_ask"}}]}`
	withLookup   = `{"type":"custom","name":"lookup","description":"Looks up a word.","input_schema":{"type":"object"}}`
)

// stage is a server with a scripted model and an environment.
type stage struct {
	*rig
	model       *scripted.Chat
	environment string
}

// newStage's config goes on in the table [sessions]. At the end, the model must have refused no request.
func newStage(t *testing.T, config string) *stage {
	t.Helper()
	model, err := scripted.StartChat()
	must(t, err)
	t.Cleanup(func() {
		for _, request := range model.Seen() {
			if request.Refused != "" && request.Body != "" { // one that a kill has cut short has no body
				t.Errorf("the model has refused a request: %s\n%.3000s", request.Refused, request.Body)
			}
		}
		must(t, model.Close())
	})
	s := &stage{model: model, rig: serve(t, servertest.Options{
		Config: "[sessions]\nretry_delay = \"1ms\"\n" + config + stageConfig,
		Env:    []string{"ANTHROPIC_API_KEY=scripted", "ANTHROPIC_BASE_URL=" + model.AnthropicURL},
	})}
	s.environment = s.ok("POST", "/v1/environments", `{"name":"stage"}`)["id"].(string)
	return s
}

// in returns the stage for a subtest.
func (s *stage) in(t *testing.T) *stage {
	return &stage{rig: &rig{Server: s.Server, t: t, client: s.client}, model: s.model, environment: s.environment}
}

// scenes runs subtests on one server.
func (s *stage) scenes(all map[string]func(*testing.T, *stage)) {
	for name, scene := range all {
		s.t.Run(name, func(t *testing.T) {
			t.Parallel()
			scene(t, s.in(t))
		})
	}
}

func (s *stage) agent(tools ...string) string {
	s.t.Helper()
	return s.ok("POST", "/v1/agents", fmt.Sprintf(`{"name":"a","model":%q,"system":"Be brief.","tools":[%s]}`, stageModel, strings.Join(tools, ",")))["id"].(string)
}

func (s *stage) params(agent string) anthropic.BetaSessionNewParams {
	return anthropic.BetaSessionNewParams{Agent: anthropic.BetaSessionNewParamsAgentUnion{OfString: anthropic.String(agent)}, EnvironmentID: s.environment}
}

// dialogue is a session whose stream is open.
type dialogue struct {
	*stage
	id     string
	stream *ssestream.Stream[streamedEvent]
	// heard is every stored event that the stream has given.
	heard []streamedEvent
}

func (s *stage) talk(tools ...string) *dialogue {
	s.t.Helper()
	if slices.Contains(tools, withBuiltins) || slices.Contains(tools, withAsking) {
		needSandboxes(s.t)
	}
	return s.talkWith(s.params(s.agent(tools...)))
}

func (s *stage) talkWith(params anthropic.BetaSessionNewParams) *dialogue {
	s.t.Helper()
	session, err := s.client.Beta.Sessions.New(s.t.Context(), params)
	must(s.t, err)
	d := &dialogue{stage: s, id: session.ID}
	d.listen()
	return d
}

// listen opens a stream that goes on from the last event heard.
func (d *dialogue) listen(deltas ...anthropic.BetaManagedAgentsDeltaType) {
	d.t.Helper()
	last := "0"
	if len(d.heard) > 0 {
		last = d.heard[len(d.heard)-1].ID
	}
	if d.stream != nil {
		_ = d.stream.Close()
	}
	ctx, cancel := context.WithTimeout(d.t.Context(), max(d.Patience, 3*time.Minute))
	d.t.Cleanup(cancel)
	d.stream = d.client.Beta.Sessions.Events.StreamEvents(ctx, d.id, anthropic.BetaSessionEventStreamParams{EventDeltas: deltas}, option.WithHeader("Last-Event-ID", last))
	must(d.t, d.stream.Err())
}

// until returns the events up to and including the next one of a type.
func (d *dialogue) until(kind string) (events heardEvents) {
	d.t.Helper()
	for d.stream.Next() {
		e := d.stream.Current()
		if events = append(events, e); e.ID != "" {
			d.heard = append(d.heard, e)
		}
		if e.Type == kind {
			return events
		}
	}
	d.t.Fatalf("the stream has ended before %s (%v), after\n%s", kind, d.stream.Err(), events)
	return nil
}

// idle returns the events up to the next idle one, which must have a reason.
func (d *dialogue) idle(reason string) heardEvents {
	d.t.Helper()
	events := d.until("session.status_idle")
	if got := events.last().StopReason.Type; got != reason {
		d.t.Fatalf("idle for %s, want %s, after\n%s", got, reason, events)
	}
	return events
}

func (d *dialogue) try(events ...sentEvent) (*anthropic.BetaManagedAgentsSendSessionEvents, error) {
	return d.client.Beta.Sessions.Events.Send(d.t.Context(), d.id, anthropic.BetaSessionEventSendParams{Events: events})
}

func (d *dialogue) send(events ...sentEvent) *anthropic.BetaManagedAgentsSendSessionEvents {
	d.t.Helper()
	sent, err := d.try(events...)
	must(d.t, err)
	return sent
}

// play sends a script, and returns it.
func (d *dialogue) play(steps ...scripted.Step) string {
	d.t.Helper()
	script := scripted.Script(steps...)
	d.send(userText(script))
	return script
}

func (d *dialogue) history() (events []listedEvent) {
	d.t.Helper()
	pages := d.client.Beta.Sessions.Events.ListAutoPaging(d.t.Context(), d.id, anthropic.BetaSessionEventListParams{})
	for pages.Next() {
		events = append(events, pages.Current())
	}
	must(d.t, pages.Err())
	return events
}

func (d *dialogue) session() *anthropic.BetaManagedAgentsSession {
	d.t.Helper()
	session, err := d.client.Beta.Sessions.Get(d.t.Context(), d.id, anthropic.BetaSessionGetParams{})
	must(d.t, err)
	return session
}

// shown returns the model's last request under a script.
func (s *stage) shown(script string) scripted.ChatRequest {
	s.t.Helper()
	request, ok := s.model.Last(script)
	if !ok {
		s.t.Fatal("the model has not seen the script")
	}
	return request
}

// file returns the path of a file that the session has made, or "".
func (d *dialogue) file(name string) (found string) {
	_ = filepath.WalkDir(d.Data, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == name && strings.Contains(path, d.id) {
			found = path
		}
		return nil
	})
	return found
}

// counted returns the session's file "count", in which commands note that they have run.
func (d *dialogue) counted() string {
	data, _ := os.ReadFile(d.file("count")) // one that is missing is empty
	return string(data)
}

var soon = testkit.Eventually

type heardEvents []streamedEvent

func (events heardEvents) last() streamedEvent { return events[len(events)-1] }

func (events heardEvents) of(kind string) heardEvents {
	return slices.DeleteFunc(slices.Clone(events), func(e streamedEvent) bool { return e.Type != kind })
}

func (events heardEvents) String() (all string) {
	for _, e := range events {
		all += fmt.Sprintf("%.600s\n", strings.TrimSpace(e.RawJSON()))
	}
	return all
}

// texts joins the texts of each event.
func (events heardEvents) texts() (texts []string) {
	for _, e := range events {
		texts = append(texts, textOfEvent(e.RawJSON()))
	}
	return texts
}

func textOfEvent(raw string) (text string) {
	var e struct{ Content []struct{ Text string } }
	_ = json.Unmarshal([]byte(raw), &e) // the SDK has read it
	for _, block := range e.Content {
		text += block.Text
	}
	return text
}

// wantOrder compares the types, less their first part.
func (events heardEvents) wantOrder(t *testing.T, want string) {
	t.Helper()
	var got []string
	for _, e := range events {
		got = append(got, e.Type[strings.Index(e.Type, ".")+1:])
	}
	if !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("got  %s\nwant %s\n%s", strings.Join(got, " "), want, events)
	}
}

func wantTexts(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("got %.500q\nwant texts that hold %q", got, want)
	}
}

// saidBy returns the texts of one role in a request.
func saidBy(role string, request scripted.ChatRequest) (texts []string) {
	for _, message := range request.Messages {
		if message.Role == role {
			texts = append(texts, message.Text)
		}
	}
	return texts
}

func userBlocks(blocks ...anthropic.BetaManagedAgentsUserMessageEventParamsContentUnion) sentEvent {
	return sentEvent{OfUserMessage: &anthropic.BetaManagedAgentsUserMessageEventParams{Type: "user.message", Content: blocks}}
}

func userText(text string) sentEvent {
	return userBlocks(anthropic.BetaManagedAgentsUserMessageEventParamsContentUnion{OfText: &anthropic.BetaManagedAgentsTextBlockParam{Type: "text", Text: text}})
}

func userInterrupt() sentEvent {
	return sentEvent{OfUserInterrupt: &anthropic.BetaManagedAgentsUserInterruptEventParams{Type: "user.interrupt"}}
}

func userAllows(id string) sentEvent {
	return sentEvent{OfUserToolConfirmation: &anthropic.BetaManagedAgentsUserToolConfirmationEventParams{Type: "user.tool_confirmation", ToolUseID: id, Result: "allow"}}
}

func userDenies(id, why string) sentEvent {
	e := userAllows(id)
	e.OfUserToolConfirmation.Result, e.OfUserToolConfirmation.DenyMessage = "deny", anthropic.String(why)
	return e
}

func userResult(id, text string) sentEvent {
	return sentEvent{OfUserCustomToolResult: &anthropic.BetaManagedAgentsUserCustomToolResultEventParams{
		Type: "user.custom_tool_result", CustomToolUseID: id,
		Content: []anthropic.BetaManagedAgentsUserCustomToolResultEventParamsContentUnion{{OfText: &anthropic.BetaManagedAgentsTextBlockParam{Type: "text", Text: text}}},
	}}
}

func systemText(text string) sentEvent {
	return sentEvent{OfSystemMessage: &anthropic.BetaManagedAgentsSystemMessageEventParams{
		Type: "system.message", Content: []anthropic.BetaManagedAgentsSystemContentBlockParam{{Type: "text", Text: text}},
	}}
}

func callLookup(word string) scripted.Step {
	return scripted.Call("lookup", scripted.Args{"word": word})
}
