package e2e

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

func TestSessionsOutliveTheServer(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*stage){"kill": func(s *stage) { s.Kill() }, "stop": func(s *stage) { must(s.t, s.Stop()) }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, "[limits]\nshutdown = \"50ms\"\n")
			running, asking, custom, thinking := s.talk(withBuiltins), s.talk(withAsking), s.talk(withLookup), s.talk()
			script := running.play(scripted.Together(
				scripted.Bash("echo kept > /mnt/session/outputs/kept; flock lock sh -c 'echo once >> count; sleep 600'"), scripted.Bash("echo later >> count"),
			), scripted.Bash("flock -w 60 lock cat count"))
			asking.play(scripted.Bash("echo allowed"))
			custom.play(callLookup("a"))
			steered := thinking.play(scripted.Wait("reply"))
			ask, call := asking.idle("requires_action").of("agent.tool_use")[0], custom.idle("requires_action").of("agent.custom_tool_use")[0]
			soon(t, "all are under way", func() bool { return running.counted() != "" && s.model.Waiting("reply") == 1 })
			thinking.send(userText("queued"))

			end(s)
			s.model.Open("reply")
			s.start()
			for _, d := range []*dialogue{running, asking, custom, thinking} {
				d.listen()
			}
			running.idle("end_turn")
			wantTexts(t, s.shown(script).Results(), "interrupted:", "interrupted:", "once")
			wantTexts(t, []string{running.counted() + "."}, "once\n.")
			wantStatus(t, s.do(s.Key, "GET", "/v1/files?scope_id="+running.id, ""), 200, "kept")
			asking.send(userAllows(ask.ID))
			wantTexts(t, asking.idle("end_turn").of("agent.tool_result").texts(), "allowed")
			custom.send(userResult(call.ID, "found"))
			custom.idle("end_turn")
			events := thinking.idle("end_turn")
			wantTexts(t, saidBy("user", s.shown(steered)), steered, "queued")
			if len(events.of("session.status_rescheduled")) != 1 || len(events.of("span.model_request_end")) != 2 || events.errors() != nil {
				t.Errorf("got\n%s", events)
			}
		})
	}
}

func TestAStopLetsACommandEnd(t *testing.T) {
	t.Parallel()
	s := newStage(t, "[limits]\nshutdown = \"100s\"\n")
	d := s.talk(withBuiltins)
	script := d.play(scripted.Together(scripted.Bash("touch began; sleep 0.5; echo whole"), scripted.Bash("echo next")))
	soon(t, "the command runs", func() bool { return d.file("began") != "" })
	must(t, s.Stop())
	s.start()
	d.listen()
	d.idle("end_turn")
	wantTexts(t, s.shown(script).Results(), "whole", "next")
}

func TestAnIdleSessionGivesUpItsSandbox(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{"in time": `sandbox_idle = "10ms"`, "for room": "idle_sandboxes = 0", "not before": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, config)
			d := s.talk(withBuiltins)
			first := d.play(scripted.Bash("echo kept > file; export MARK=same-sandbox"))
			d.idle("end_turn")
			want := "kept\nsame-sandbox."
			if config != "" {
				soon(t, "the sandbox is gone", func() bool { return strings.Contains(s.do("", "GET", "/metrics", "").Body, "paddockd_sessions_warm 0") })
				want = "kept\n."
			}
			second := d.play(scripted.Bash("cat file; echo $MARK."))
			wantTexts(t, d.idle("end_turn").of("agent.tool_result").texts(), want)
			wantTexts(t, saidBy("user", s.shown(second)), first, second)
		})
	}
}

func TestNothingRunsUnrecorded(t *testing.T) {
	t.Parallel()
	s := newStage(t, "")
	d, db := s.talk(withBuiltins), s.database()
	script := d.play(scripted.Wait("reply"), scripted.Bash("echo once >> count"))
	soon(t, "the model is asked", func() bool { return s.model.Waiting("reply") == 1 })
	fill, free := "CREATE TRIGGER full BEFORE UPDATE ON sessions BEGIN SELECT RAISE(ABORT, 'the disk is full'); END", "DROP TRIGGER full"
	if s.Installation != nil {
		fill, free = "ALTER TABLE sessions ADD CONSTRAINT room CHECK (FALSE) NOT VALID", "ALTER TABLE sessions DROP CONSTRAINT room"
	}
	_, err := db.Exec(fill)
	must(t, err)
	s.model.Open("reply")
	_, err = d.try(userText("refused"))
	wantAPIError(t, err, 500, "")
	soon(t, "it has tried twice", func() bool { return strings.Count(s.Log(), "cannot be stored") >= 2 })
	if history := d.history(); d.file("count") != "" || len(history) != 3 {
		t.Errorf("the tool has run, or there are %d events", len(history))
	}
	_, err = db.Exec(free)
	must(t, err)
	d.idle("end_turn").wantOrder(t, "message status_running model_request_start tool_use model_request_end tool_result model_request_start message model_request_end usage status_idle")
	wantTexts(t, saidBy("user", s.shown(script)), script)
	if got := d.counted(); got != "once\n" {
		t.Errorf("got %q", got)
	}
}

func TestOldSessionsAreRemoved(t *testing.T) {
	t.Parallel()
	s := newStage(t, "")
	busy, old := s.talk(), s.talk(withBuiltins)
	busy.play(scripted.Wait("reply"))
	old.play(scripted.Bash("touch mark; echo x > /mnt/session/outputs/output"))
	if old.idle("end_turn"); old.file("mark") == "" {
		t.Fatal("the file is missing")
	}
	must(t, s.Stop())
	s.Config += "[retention]\nsessions = \"1ms\"\n"
	s.start()
	soon(t, "the files are gone", func() bool { return old.file("mark") == "" })
	wantStatus(t, s.do(s.Key, "GET", "/v1/sessions/"+old.id, ""), 404, "")
	wantStatus(t, s.do(s.Key, "GET", "/v1/files", ""), 200, `"data":[]`)
	wantStatus(t, s.do(s.Key, "GET", "/v1/sessions/"+busy.id, ""), 200, "running")
	var left int
	must(t, s.database().QueryRow("SELECT (SELECT COUNT(*) FROM events WHERE session_id = $1) + (SELECT COUNT(*) FROM transcripts WHERE session_id = $1)", old.id).Scan(&left))
	if left != 0 {
		t.Errorf("%d rows are left", left)
	}
}
