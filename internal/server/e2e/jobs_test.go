package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

// startJob starts one that runs until the test releases it.
func startJob(then string) scripted.Step {
	return scripted.Call("bash", scripted.Args{"background": true, "command": "flock job.lock sh -c 'echo once >> count; until [ -e go ]; do sleep 0.02; done'; " + then})
}

func useJob(action string) scripted.Step {
	return scripted.Call("jobs", scripted.Args{"action": action, "job": scripted.Earlier(`job-\d+`)})
}

func (d *dialogue) awaitJob() {
	d.t.Helper()
	soon(d.t, "the job runs", func() bool { return d.counted() != "" })
}

func (d *dialogue) releaseJob() {
	d.t.Helper()
	d.awaitJob()
	must(d.t, os.WriteFile(filepath.Join(filepath.Dir(d.file("count")), "go"), nil, 0o644))
}

func TestJobs(t *testing.T) {
	t.Parallel()
	newStage(t, `sandbox_idle = "1ms"`).scenes(map[string]func(*testing.T, *stage){
		"wake the session": func(t *testing.T, s *stage) {
			d := s.talk(withBuiltins)
			d.play(startJob("echo built; exit 3"), scripted.Say("Waiting."), useJob("output"))
			d.idle("end_turn")
			d.releaseJob()
			events := d.idle("end_turn")
			wantTexts(t, events.of("system.message").texts(), "exit_nonzero 3")
			wantTexts(t, events.of("agent.tool_result").texts(), "built")
			soon(t, "the sandbox is gone", func() bool { return strings.Contains(s.do("", "GET", "/metrics", "").Body, "paddockd_sessions_warm 0") })
		},
		"are killed": func(t *testing.T, s *stage) {
			d := s.talk(withBuiltins)
			d.play(startJob(""), useJob("kill"), scripted.Bash("flock -w 60 job.lock echo free"))
			events := d.idle("end_turn")
			wantTexts(t, events.of("agent.tool_result").texts(), "started", "cancelled", "free")
			wantTexts(t, events.of("system.message").texts(), "cancelled")
		},
		"do not undo an interrupt": func(t *testing.T, s *stage) {
			d := s.talk(withBuiltins)
			d.play(startJob(""))
			d.idle("end_turn")
			d.send(userInterrupt())
			d.releaseJob()
			d.until("system.message")
			script := d.play()
			d.until("session.status_running").wantOrder(t, "message status_running")
			d.idle("end_turn")
			wantTexts(t, saidBy("user", s.shown(script))[1:], "has ended: success", script)
		},
		"ask as bash does": func(t *testing.T, s *stage) {
			d := s.talk(withAsking)
			d.play(startJob(""), scripted.Call("jobs", scripted.Args{"action": "list"}))
			d.send(userDenies(d.idle("requires_action").last().StopReason.EventIDs[0], "no"))
			wantTexts(t, d.idle("end_turn").of("agent.tool_result").texts(), "denied", "no jobs")
		},
		"wake their thread": func(t *testing.T, s *stage) {
			d := s.talkToTeam(withBuiltins, withBuiltins)
			d.play(delegate(scripted.Script(startJob(""), scripted.Say("Waiting."), scripted.Say(scripted.Earlier(`ended: \w+`)))))
			wantTexts(t, d.idle("end_turn").reports(), "Waiting.")
			d.releaseJob()
			wantTexts(t, d.idle("end_turn").reports(), "ended: success")
		},
		"end with their thread": func(t *testing.T, s *stage) {
			d := s.talkToTeam(withBuiltins, withBuiltins)
			d.play(delegate(scripted.Script(startJob(""), scripted.Bash("flock shell.lock sleep 600 & until ! flock -n shell.lock true; do sleep 0.02; done"))))
			id := d.idle("end_turn").of("session.thread_created")[0].SessionThreadID
			d.awaitJob()
			d.play(scripted.Bash("flock -n job.lock true || flock -n shell.lock true || touch held; flock -w 60 job.lock flock -w 60 shell.lock echo free"))
			soon(t, "both locks are seen held", func() bool { return d.file("held") != "" })
			_, err := d.archiveThread(id)
			must(t, err)
			wantTexts(t, d.idle("end_turn").of("agent.tool_result").texts(), "free")
		},
	})
}

func TestALostJobIsToldOf(t *testing.T) {
	t.Parallel()
	s := newStage(t, "idle_sandboxes = 1")
	start := func() *dialogue {
		d := s.talk(withBuiltins)
		d.play(startJob(""))
		d.idle("end_turn")
		d.awaitJob()
		return d
	}
	crowded := start()
	d := start()
	wantTexts(t, crowded.idle("end_turn").of("system.message").texts(), "the sandbox was closed")
	s.Kill()
	s.start()
	d.listen()
	wantTexts(t, d.idle("end_turn").of("system.message").texts(), "the server stopped")
	wantStatus(t, d.look("jobs"), 200, `"state":"interrupted"`)
	d.play(scripted.Bash("flock -w 60 job.lock cat count"))
	if got := d.idle("end_turn").of("agent.tool_result").texts(); strings.Count(got[0], "once") != 1 {
		t.Errorf("got %q", got)
	}
}
