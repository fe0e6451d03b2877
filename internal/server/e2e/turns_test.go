package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/toolrunner"

	"github.com/paddock/paddock/internal/scripted"
)

func TestTurns(t *testing.T) {
	t.Parallel()
	newStage(t, "").scenes(map[string]func(*testing.T, *stage){
		"calls run in order":                        callsRunInOrder,
		"a tool that is off never runs":             toolThatIsOffNeverRuns,
		"confirmations":                             confirmationsGateCalls,
		"custom tools":                              customCallsWait,
		"the SDK's tool runner":                     toolRunnerAnswers,
		"an interrupt kills the command":            interruptKillsCommand,
		"an interrupt ends a request and the waits": interruptEndsWaits,
		"steering":                                  messagesSteer,
		"messages that race the end of a turn":      messagesRaceTheEnd,
		"messages are verbatim":                     messagesAreVerbatim,
		"files in messages":                         filesReachTheModel,
		"outputs come before idle":                  outputsComeBeforeIdle,
	})
}

func callsRunInOrder(t *testing.T, s *stage) {
	d := s.talk(withBuiltins)
	script := d.play(scripted.Think("first write"), scripted.ThinkRedacted(), scripted.Use(scripted.Tokens{Input: 1000, Output: 1000, CacheRead: 7, CacheWrite: 5}), scripted.Together(
		scripted.Say("Working."), scripted.Call("write", scripted.Args{"file_path": "/workspace/a", "content": "one"}), scripted.Bash("cat a; pwd"), scripted.Bash("exit 3")))
	events := d.idle("end_turn")
	events.wantOrder(t, `message status_running model_request_start thinking message tool_use tool_use tool_use model_request_end
		tool_result tool_result tool_result model_request_start message model_request_end usage status_idle`)
	uses, results := events.of("agent.tool_use"), events.of("agent.tool_result")
	wantTexts(t, results.texts(), "", "one/workspace", "3")
	for i, result := range results {
		if result.ToolUseID != uses[i].ID || uses[i].EvaluatedPermission != "allow" || i < 2 && result.IsError {
			t.Errorf("call %d:\n%s", i, heardEvents{uses[i], result})
		}
	}
	for i := 1; i < len(events); i++ {
		if !events[i].ProcessedAt.After(events[i-1].ProcessedAt) {
			t.Errorf("times do not rise:\n%s", events[i-1:i+1])
		}
	}
	request := s.shown(script)
	wantTexts(t, request.Results(), "", "one/workspace", "3")
	if !strings.HasPrefix(request.System, "Be brief.") || !strings.Contains(request.Body, `"first write"`) || !strings.Contains(request.Body, "redacted_thinking") {
		t.Errorf("the system prompt or the thinking is missing:\n%s", request.Body)
	}
	if end := events.of("span.model_request_end")[0]; end.ModelUsage.InputTokens != 1000 || end.ModelRequestStartID != events[2].ID || end.IsError {
		t.Errorf("got the span's end %s", end.RawJSON())
	}
	session := d.session()
	if u := session.Usage; session.Status != "idle" || u.InputTokens != 1001 || u.OutputTokens != 1001 || u.CacheReadInputTokens != 7 ||
		u.CacheCreation.Ephemeral5mInputTokens != 5 || u.ListCost.Amount != "2" || u.ActiveSeconds <= 0 || session.Stats.DurationSeconds < u.ActiveSeconds {
		t.Errorf("got the session %s", session.RawJSON())
	}
}

func toolThatIsOffNeverRuns(t *testing.T, s *stage) {
	needSandboxes(t)
	d := s.talk(`{"type":"agent_toolset_20260401","configs":[{"name":"bash","enabled":false}]}`)
	script := d.play(scripted.Together(scripted.Bash("touch off"), scripted.Call("write", scripted.Args{"file_path": "/workspace/on", "content": "x"})))
	events := d.idle("end_turn")
	wantTexts(t, s.shown(script).Results(), `no tool "bash"`, "")
	if d.file("off") != "" || d.file("on") == "" || events.of("agent.tool_use")[0].EvaluatedPermission != "deny" || slices.Contains(s.shown(script).Tools, "bash") {
		t.Errorf("want only the write, and got\n%s", events)
	}
}

func confirmationsGateCalls(t *testing.T, s *stage) {
	d := s.talk(withAsking)
	script := d.play(scripted.Together(scripted.Bash("touch allowed"), scripted.Bash("touch denied"), scripted.Call("glob", scripted.Args{"pattern": "*"})))
	events := d.idle("requires_action")
	uses := events.of("agent.tool_use")
	if waits := events.last().StopReason.EventIDs; !slices.Equal(waits, []string{uses[0].ID, uses[1].ID}) || uses[0].EvaluatedPermission != "ask" || d.file("allowed") != "" {
		t.Fatalf("got\n%s", events)
	}
	if sent := d.send(userText("meanwhile")); sent.Data[0].JSON.ProcessedAt.Valid() {
		t.Errorf("a queued message has a time: %s", sent.RawJSON())
	}
	d.idle("requires_action")
	_, err := d.try(userAllows(uses[0].ID), userAllows(uses[2].ID))
	wantAPIError(t, err, 400, "events[1].tool_use_id")
	_, err = d.try(userResult(uses[0].ID, "forged"))
	wantAPIError(t, err, 400, "events[0].custom_tool_use_id")

	d.send(userDenies(uses[1].ID, "not that one"))
	if waits := d.idle("requires_action").last().StopReason.EventIDs; !slices.Equal(waits, []string{uses[0].ID}) {
		t.Errorf("it waits for %s", waits)
	}
	d.send(userAllows(uses[0].ID))
	d.idle("end_turn")
	_, err = d.try(userAllows(uses[0].ID))
	wantAPIError(t, err, 400, "tool_use_id")
	wantTexts(t, s.shown(script).Results(), "", "not that one", "allowed")
	wantTexts(t, saidBy("user", s.shown(script)), script, "meanwhile")
	if d.file("allowed") == "" || d.file("denied") != "" {
		t.Error("want only the allowed command to have run")
	}
}

func customCallsWait(t *testing.T, s *stage) {
	d := s.talk(withLookup)
	script := d.play(scripted.Together(callLookup("a"), callLookup("b")))
	uses := d.idle("requires_action").of("agent.custom_tool_use")
	if len(uses) != 2 || uses[1].Name != "lookup" || uses[1].AsAgentCustomToolUse().Input["word"] != "b" {
		t.Fatalf("got\n%s", uses)
	}
	d.send(userResult(uses[1].ID, "bee"))
	d.idle("requires_action").wantOrder(t, "custom_tool_result status_idle")
	d.send(userResult(uses[0].ID, "ay"), systemText("Answer in French."))
	d.idle("end_turn").wantOrder(t, "custom_tool_result message status_running model_request_start message model_request_end usage status_idle")
	request := s.shown(script)
	wantTexts(t, request.Results(), "ay", "bee")
	if !strings.Contains(request.System+strings.Join(saidBy("system", request), ""), "Answer in French.") {
		t.Errorf("the system message is missing:\n%s", request.Body)
	}
}

func toolRunnerAnswers(t *testing.T, s *stage) {
	type input struct {
		Word string `json:"word"`
	}
	tool, err := toolrunner.NewBetaToolFromJSONSchema("lookup", "Looks up a word.", func(_ context.Context, in input) (anthropic.BetaToolResultBlockParamContentUnion, error) {
		return anthropic.BetaToolResultBlockParamContentUnion{OfText: &anthropic.BetaTextBlockParam{Text: strings.ToUpper(in.Word)}}, nil
	})
	must(t, err)
	d := s.talk(withLookup)
	script := d.play(callLookup("before"), scripted.Together(callLookup("x"), callLookup("y")))
	d.idle("requires_action")
	runner := s.client.Beta.Sessions.Events.NewToolRunner(t.Context(), d.id, anthropic.SessionToolRunnerOptions{
		Tools: []anthropic.BetaTool{tool}, MaxIdle: new(time.Millisecond), Logger: slog.New(slog.DiscardHandler),
	})
	defer runner.Close()
	posted := 0
	for runner.Next() {
		if runner.Current().Posted {
			posted++
		}
	}
	if posted != 3 || !errors.Is(runner.Err(), anthropic.ErrIdleTimeout) {
		t.Errorf("it has posted %d results, and ended with %v", posted, runner.Err())
	}
	wantTexts(t, s.shown(script).Results(), "BEFORE", "X", "Y")
}

func interruptKillsCommand(t *testing.T, s *stage) {
	d := s.talk(withBuiltins)
	d.play(scripted.Together(scripted.Bash("flock lock sh -c 'touch began; sleep 600'"), scripted.Bash("touch second")))
	soon(t, "the command runs", func() bool { return d.file("began") != "" })
	d.send(userInterrupt())
	events := d.idle("end_turn")
	wantTexts(t, events.of("agent.tool_result").texts(), "interrupted:", "interrupted:")
	if len(events.of("span.model_request_start")) != 1 || d.file("second") != "" {
		t.Errorf("the turn has gone on:\n%s", events)
	}
	d.play(scripted.Bash("flock -w 60 lock echo free"))
	wantTexts(t, d.idle("end_turn").of("agent.tool_result").texts(), "free")
}

func interruptEndsWaits(t *testing.T, s *stage) {
	d := s.talk(withLookup)
	d.play(scripted.Wait(d.id), scripted.Say("never"))
	soon(t, "the model is asked", func() bool { return s.model.Waiting(d.id) == 1 })
	d.send(userInterrupt())
	d.idle("end_turn").wantOrder(t, "message status_running model_request_start interrupt model_request_end usage status_idle")

	d.play(callLookup("a"))
	use := d.idle("requires_action").of("agent.custom_tool_use")[0]
	d.send(userInterrupt())
	d.idle("end_turn").wantOrder(t, "interrupt status_idle")
	_, err := d.try(userResult(use.ID, "late"))
	wantAPIError(t, err, 400, "custom_tool_use_id")

	d.play(scripted.Wait(d.id), scripted.Say("never"))
	d.until("span.model_request_start")
	d.send(userInterrupt(), userText(scripted.Script(scripted.Say("instead"))))
	wantTexts(t, d.idle("end_turn").of("agent.message").texts(), "instead")
}

func messagesSteer(t *testing.T, s *stage) {
	d := s.talk(withBuiltins)
	script := d.play(scripted.Wait(d.id+"1"), scripted.Bash("echo one"), scripted.Wait(d.id+"2"), scripted.Say("done"))
	for _, gate := range []string{"1", "2"} {
		soon(t, "the model is asked", func() bool { return s.model.Waiting(d.id+gate) == 1 })
		d.send(userText("steer " + gate))
		s.model.Open(d.id + gate)
	}
	wantTexts(t, d.idle("end_turn").of("agent.message").texts(), "done", scripted.Answer)
	var order []string
	for _, message := range s.shown(script).Messages {
		order = append(order, message.Role+" "+message.Text)
	}
	wantTexts(t, order, "user script", "assistant", "tool one", "user steer 1", "assistant done", "user steer 2")
	for _, e := range d.history() {
		if e.ProcessedAt.IsZero() {
			t.Errorf("it is still queued: %s", e.RawJSON())
		}
	}
}

func messagesRaceTheEnd(t *testing.T, s *stage) {
	d := s.talk()
	want := []string{d.play()}
	for i := range 60 {
		if want = append(want, fmt.Sprintf("<%d>", i)); i%3 == 1 {
			d.until("span.model_request_start")
		}
		d.send(userText(want[i+1]))
	}
	soon(t, "the session is idle", func() bool { return d.session().Status == "idle" })
	wantTexts(t, saidBy("user", s.shown(want[0])), want...)
}

func messagesAreVerbatim(t *testing.T, s *stage) {
	d := s.talk()
	text := "/clear  <b>&amp; $HOME `x` @file \\n \x00 \u2028 é🐴\r\n\n" + scripted.Script() + "  \n"
	d.send(userText(text))
	events := d.idle("end_turn")
	if got := saidBy("user", s.shown(text)); !slices.Equal(got, []string{text}) || events.texts()[0] != text {
		t.Errorf("the model got %q, and the stream %q", got, events.texts()[0])
	}
}

func (s *stage) upload(name string, data []byte) string {
	s.t.Helper()
	file, err := s.client.Beta.Files.Upload(s.t.Context(), anthropic.BetaFileUploadParams{File: anthropic.File(bytes.NewReader(data), name, "application/octet-stream")})
	must(s.t, err)
	return file.ID
}

func imageByID(id string) anthropic.BetaManagedAgentsUserMessageEventParamsContentUnion {
	return anthropic.BetaManagedAgentsUserMessageEventParamsContentUnion{OfImage: &anthropic.BetaManagedAgentsImageBlockParam{
		Type: "image", Source: anthropic.BetaManagedAgentsImageBlockSourceUnionParam{OfFile: &anthropic.BetaManagedAgentsFileImageSourceParam{Type: "file", FileID: id}},
	}}
}

func filesReachTheModel(t *testing.T, s *stage) {
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	pictureID, notesID := s.upload("a.png", picture.Bytes()), s.upload("notes", []byte("the notes"))
	notes := anthropic.BetaManagedAgentsUserMessageEventParamsContentUnion{OfDocument: &anthropic.BetaManagedAgentsDocumentBlockParam{
		Type: "document", Source: anthropic.BetaManagedAgentsDocumentBlockSourceUnionParam{OfFile: &anthropic.BetaManagedAgentsFileDocumentSourceParam{Type: "file", FileID: notesID}},
	}}
	d := s.talk()
	_, err := d.try(userBlocks(imageByID(notesID)))
	wantAPIError(t, err, 400, "events[0].content[0].source")
	_, err = d.try(userBlocks(imageByID("file_none")))
	wantAPIError(t, err, 404, "events[0].content[0].source")

	d.send(userBlocks(imageByID(pictureID), notes))
	if first := d.idle("end_turn")[0]; !strings.Contains(first.RawJSON(), pictureID) {
		t.Errorf("the event does not name the file: %s", first.RawJSON())
	}
	s.ok("DELETE", "/v1/files/"+pictureID, "")
	script := d.play()
	d.idle("end_turn")
	if body := s.shown(script).Body; !strings.Contains(body, base64.StdEncoding.EncodeToString(picture.Bytes())) || !strings.Contains(body, "the notes") {
		t.Errorf("a file is missing:\n%s", body)
	}

	// A picture that the provider refuses does not stay to end every later turn.
	d = s.talk()
	d.send(userBlocks(imageByID(s.upload("b.png", picture.Bytes())), userText(scripted.Script(scripted.Refuse(400))).OfUserMessage.Content[0]))
	d.idle("retries_exhausted")
	script = d.play()
	d.idle("end_turn")
	if body := s.shown(script).Body; strings.Contains(body, "image/png") || !strings.Contains(body, "refused the image") {
		t.Errorf("the picture has stayed:\n%s", body)
	}
}

func outputsComeBeforeIdle(t *testing.T, s *stage) {
	d := s.talk(withBuiltins, withLookup)
	d.play(scripted.Bash("echo made > /mnt/session/outputs/report"), callLookup("a"))
	d.idle("requires_action")
	files, err := s.client.Beta.Files.List(t.Context(), anthropic.BetaFileListParams{ScopeID: anthropic.String(d.id)})
	if must(t, err); len(files.Data) != 1 {
		t.Fatalf("got the files %s", files.RawJSON())
	}
	download, err := s.client.Beta.Files.Download(t.Context(), files.Data[0].ID, anthropic.BetaFileDownloadParams{})
	must(t, err)
	defer download.Body.Close()
	if data, _ := io.ReadAll(download.Body); string(data) != "made\n" {
		t.Errorf("got %q", data)
	}
}
