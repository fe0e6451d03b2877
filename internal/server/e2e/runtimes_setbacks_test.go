package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/scripted"
)

// unruly is an ACP agent in the shell, which does what the first word for it in its prompt says.
const unruly = `tell() { echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{'"$1"'}}}'; }
reply() { echo '{"jsonrpc":"2.0","id":'$id',"result":{'"$1"'}}'; }
while read -r line; do
	id=${line#*'"id":'} id=${id%%,*}
	case $line in
	*'"initialize"'*) reply '"protocolVersion":1' ;;
	*session/new*) reply '"sessionId":"s"'; echo start >>count ;;
	*session/cancel*) ;;
	*Behave.*) tell '"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"Fine."}'; reply '"stopReason":"end_turn"' ;;
	*Die.*) echo 'Out of luck.' >&2; exit 3 ;;
	*Hang.*) ;;
	*Resist.*) tell '"sessionUpdate":"tool_call","toolCallId":"c","title":"t","kind":"execute","status":"in_progress","rawInput":{"command":"sleep"}' ;;
	*Presume.*) tell '"sessionUpdate":"tool_call","toolCallId":"c","title":"t","kind":"execute","status":"completed","rawInput":{"command":"true"}' ;;
	*Flood.*) n=0; while n=$((n+1)); do tell '"sessionUpdate":"tool_call","toolCallId":"c'$n'","title":"t","kind":"read","status":"completed"'; done ;;
	*Edit.* | *Equivocate.*) prompt=$id input='"path":"a"'
		case $line in *Equivocate.*) input='"path":"b",'$input ;; esac
		echo '{"jsonrpc":"2.0","id":"q","method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"c","title":"t","kind":"edit","rawInput":{'$input'}},'\
'"options":[{"optionId":"yes","name":"y","kind":"allow_once"},{"optionId":"no","name":"n","kind":"reject_once"}]}}' ;;
	*'"optionId":"no"'*) id=$prompt; reply '"stopReason":"end_turn"' ;;
	*'"optionId":"yes"'*) echo edited >>count; id=$prompt; reply '"stopReason":"end_turn"' ;;
	esac
done`

var unrulyAgent = outsideHarness{program: "sh", runtime: acpRuntime("sh", "-c", unruly), model: stageModel}

func errorsIn(events heardEvents) (messages []string) {
	for _, e := range events.of("session.error") {
		messages = append(messages, e.Error.RetryStatus.Type+": "+e.Error.Message)
	}
	return messages
}

func TestAHarnessThatMisbehaves(t *testing.T) {
	t.Parallel()
	recovers := func(t *testing.T, d *dialogue) {
		d.send(userText("Behave."))
		wantTexts(t, d.idle("end_turn").of("agent.message").texts(), "Fine.")
		d.wantWhole()
	}
	newHarnessStage(t, "[runtimes.commands]\npi = [\"no-such-program\"]\n", "").scenes(map[string]func(*testing.T, *stage){
		"is missing": func(t *testing.T, s *stage) {
			d := s.talkIn(outsideHarness{program: "sh", runtime: `"pi"`, model: stageModel}, withBuiltins)
			d.send(userText("Hello."))
			wantTexts(t, errorsIn(d.idle("retries_exhausted")), `exhausted: the runtime pi needs the program "no-such-program", which is not in the session's sandbox`)
		},
		"dies": func(t *testing.T, s *stage) {
			d := s.talkIn(unrulyAgent, withBuiltins)
			d.send(userText("Die."))
			const cause = "the harness has ended with exit status 3: Out of luck."
			wantTexts(t, errorsIn(d.idle("retries_exhausted")), "retrying: "+cause, "retrying: "+cause, "exhausted: "+cause)
			recovers(t, d)
		},
		"dies before a fallback": func(t *testing.T, s *stage) {
			d := s.talkWith(s.params(s.agentIn(unrulyAgent, withBuiltins, `,"fallbacks":[{"runtime":"builtin"}]`)))
			d.send(userText("Die."))
			wantTexts(t, d.idle("end_turn").attempts(), "Out of luck", "Out of luck", "Out of luck")
		},
		"floods": func(t *testing.T, s *stage) {
			d := s.talkIn(unrulyAgent, withBuiltins)
			d.send(userText("Flood."))
			wantTexts(t, errorsIn(d.idle("retries_exhausted")), "exhausted: the harness has sent far more")
			recovers(t, d)
		},
		"does not ask": func(t *testing.T, s *stage) {
			d := s.talkIn(unrulyAgent, withAsking)
			d.send(userText("Presume."))
			wantTexts(t, errorsIn(d.idle("retries_exhausted")), "exhausted: the harness has run bash without the permission")
			if d.counted() != "start\n" {
				t.Errorf("it was let do so again: %q", d.counted())
			}
			recovers(t, d)
		},
		"ignores an interrupt": func(t *testing.T, s *stage) {
			d := s.talkIn(unrulyAgent, withBuiltins)
			d.send(userText("Resist."))
			d.until("agent.tool_use")
			d.send(userInterrupt())
			wantTexts(t, d.idle("end_turn").of("agent.tool_result").texts(), "interrupted: the user stopped")
			recovers(t, d)
		},
		"asks about a tool by a name of its own": func(t *testing.T, s *stage) {
			d := s.talkIn(unrulyAgent, strings.Replace(withAsking, "bash", "edit", 1))
			d.send(userText("Edit."))
			call := d.asked()
			before := d.counted()
			d.send(userAllows(call.ID))
			if d.idle("end_turn"); before != "start\n" || d.counted() != "start\nedited\n" {
				t.Errorf("it had done %q when it asked, and then %q", before, d.counted())
			}
		},
		"asks with an argument that comes twice": func(t *testing.T, s *stage) {
			d := s.talkIn(unrulyAgent, strings.Replace(withAsking, "bash", "edit", 1))
			d.send(userText("Equivocate."))
			wantTexts(t, d.idle("end_turn").of("agent.tool_result").texts(), `the name "path" comes twice`)
			if d.counted() != "start\n" {
				t.Errorf("it has done %q", d.counted())
			}
		},
	})
}

func TestAHarnessThatHangsIsStopped(t *testing.T) {
	t.Parallel()
	d := newHarnessStage(t, "[runtimes]\nstall = \"1s\"\n", "").talkIn(unrulyAgent, withBuiltins)
	d.send(userText("Hang."))
	// On a slow machine it is a start that takes too long.
	if said := errorsIn(d.idle("retries_exhausted")); !strings.Contains(said[len(said)-1], " 1s") {
		t.Errorf("got %q", said)
	}
}

func TestAHarnessOutlivesItsServer(t *testing.T) {
	t.Parallel()
	s := newHarnessStage(t, "", "")
	running, waiting := s.talkIn(claudeCode, withBuiltins), s.talkIn(claudeCode, withAsking)
	script := running.play(claudeCode.shell("echo once >>count; sleep 600"), claudeCode.shell("echo after >>count"))
	again := claudeCode.shell("echo allowed >>count")
	waiting.play(again, again, again)
	running.until("agent.tool_use")
	soon(t, "the command runs", func() bool { return running.counted() != "" })
	running.send(userText("Mind the gap."))
	call := waiting.asked()
	s.Kill()
	s.start()

	running.listen()
	results := running.idle("end_turn").of("agent.tool_result")
	told := strings.Join(saidBy("user", s.shown(script)), "\n")
	if running.counted() != "once\nafter\n" || strings.Count(told, "Mind the gap.") != 1 || strings.Count(told, "interrupted: the server stopped") != 1 {
		t.Errorf("it has run %q, and the model was told\n%s", running.counted(), told)
	}
	wantTexts(t, results.texts(), "interrupted: the server stopped", "")
	running.wantWhole()

	// The confirmation holds for one equal call of the next harness's.
	waiting.listen()
	waiting.send(userAllows(call.ID))
	waiting.asked()
	if waiting.counted() != "allowed\n" {
		t.Errorf("it has run %q, in\n%s", waiting.counted(), heardEvents(waiting.heard))
	}
}

func TestAConfirmationOutlivesItsSandbox(t *testing.T) {
	t.Parallel()
	s := newHarnessStage(t, "idle_sandboxes = 0\n", "")
	d, call := s.talkIn(claudeCode, withAsking), claudeCode.shell("echo allowed >>count")
	d.play(call, call)
	id := d.asked().ID
	soon(t, "the sandbox is gone", func() bool { return strings.Contains(s.do("", "GET", "/metrics", "").Body, "paddockd_sessions_warm 0") })
	d.send(userAllows(id))
	wantTexts(t, d.idle("end_turn").of("agent.tool_result").texts(), "interrupted: the harness ended while this call waited", "")
	if d.wantWhole(); d.counted() != "allowed\n" {
		t.Errorf("it has run %q", d.counted())
	}
}

func TestAHarnessKeepsToTheSessionsRules(t *testing.T) {
	t.Parallel()
	newHarnessStage(t, "", "").scenes(map[string]func(*testing.T, *stage){
		"steering": func(t *testing.T, s *stage) {
			d := s.talkIn(claudeCode, withBuiltins)
			script := d.play(scripted.Wait(d.id+"first"), claudeCode.shell("true"), scripted.Wait(d.id+"last"))
			for _, gate := range []string{"first", "last"} { // the second comes too late for this turn's requests
				soon(t, "the model is asked", func() bool { return s.model.Waiting(d.id+gate) > 0 })
				d.send(userText("Steer the " + gate + "."))
				s.model.Open(d.id + gate)
			}
			d.idle("end_turn")
			if body := s.shown(script).Body; strings.Count(body, "Steer the first.") != 1 || strings.Count(body, "Steer the last.") != 1 {
				t.Errorf("the model was told %q", saidBy("user", s.shown(script)))
			}
			if slices.ContainsFunc(d.history(), func(e listedEvent) bool { return e.ProcessedAt.IsZero() }) {
				t.Error("a message is still queued")
			}
		},
		"a budget": func(t *testing.T, s *stage) {
			params := s.params(s.agentIn(claudeCode, withBuiltins, ""))
			params.Budget = budgetOf("5")
			d := s.talkWith(params)
			d.play(scripted.Use(scripted.Tokens{Input: 6000}), claudeCode.shell("echo once >>count"))
			if events := d.idle("budget_reached"); len(events.of("span.model_request_start")) != 1 || len(events.of("agent.message")) > 0 {
				t.Errorf("got\n%s", events)
			}
			_, err := s.client.Beta.Sessions.Update(t.Context(), d.id, anthropic.BetaSessionUpdateParams{Budget: budgetOf("50")})
			must(t, err)
			wantTexts(t, d.idle("end_turn").of("agent.message").texts(), scripted.Answer)
			if d.wantWhole(); d.counted() != "once\n" {
				t.Errorf("it has run %q", d.counted())
			}
		},
		"a model that fails": func(t *testing.T, s *stage) {
			d := s.talkIn(claudeCode, withBuiltins)
			d.play(scripted.FailOnce(scripted.Failure{Status: 529}), claudeCode.shell("echo once >>count"))
			events := d.idle("end_turn")
			if wantTexts(t, errorsIn(events), "retrying: "); len(events.of("session.status_rescheduled")) != 1 || d.counted() != "once\n" {
				t.Errorf("it has run %q, in\n%s", d.counted(), events)
			}
			d.play(scripted.Refuse(401))
			wantTexts(t, errorsIn(d.idle("retries_exhausted")), "exhausted: ")
			d.wantWhole()
		},
		"a picture that the provider refuses": func(t *testing.T, s *stage) {
			var picture bytes.Buffer
			must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1))))
			d := s.talkIn(piAgent, withBuiltins)
			script := scripted.Script(scripted.FailOnce(scripted.Failure{Status: 400}))
			d.send(userBlocks(imageByID(s.upload("a.png", picture.Bytes())), userText(script).OfUserMessage.Content[0]))
			d.idle("retries_exhausted")
			d.send(userText("Try again."))
			d.idle("end_turn")
			if request := s.shown(script); strings.Contains(request.Body, "image/png") || !strings.Contains(request.Body, "refused the image") {
				t.Errorf("the picture has stayed, to end every later turn: %q", saidBy("user", request))
			}
		},
		"a subagent": func(t *testing.T, s *stage) {
			d := s.talkIn(claudeCode, withAsking)
			task := scripted.Script(claudeCode.shell("echo child >>count"), scripted.Say("Found it."))
			d.play(scripted.Call("Agent", scripted.Args{"description": "Look", "subagent_type": "general-purpose", "prompt": task}))
			call := d.asked()
			created := heardEvents(d.heard).of("session.thread_created")
			if len(created) != 1 || call.SessionThreadID != created[0].SessionThreadID {
				t.Fatalf("got\n%s", heardEvents(d.heard))
			}
			d.send(userAllows(call.ID))
			wantTexts(t, d.idle("end_turn").of("agent.thread_message_received").texts(), "Found it.")
			own := s.do(s.Key, "GET", fmt.Sprintf("/v1/sessions/%s/threads/%s/events", d.id, call.SessionThreadID), "")
			for _, want := range []string{call.ID, "agent.tool_result", "session.thread_status_idle"} {
				wantStatus(t, own, 200, want)
			}
			if d.wantWhole(); d.counted() != "child\n" {
				t.Errorf("it has run %q", d.counted())
			}
		},
	})
}
