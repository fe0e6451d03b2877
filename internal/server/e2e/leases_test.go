package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/jackc/pgx/v5"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
)

// These have a lease that outlasts the test, so what happens in them does not wait for one.
const longLease = "10m"

// lingering returns a command that runs until it is killed, and what waits for its start and for its end.
func lingering(d *dialogue) (command string, await func(running bool)) {
	marker := "linger-" + d.id
	return fmt.Sprintf("(exec -a 'l''%s' sleep 600)", marker[1:]), func(running bool) {
		d.t.Helper()
		soon(d.t, fmt.Sprint("the command's running is ", running), func() bool { return processesWith(marker) > 0 == running })
	}
}

func inBackground(command string) scripted.Step {
	return scripted.Call("bash", scripted.Args{"background": true, "command": command})
}

func TestWhatAnyReplicaStoresReachesTheHolder(t *testing.T) {
	t.Parallel()
	for name, deaf := range map[string]bool{"by a signal": false, "without one": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, longLease, "")
			f.a.wire.deaf.Store(deaf)
			f.a.scenes(reachingScenes(f))
		})
	}
}

// reachingScenes start on the replica a, and are then sent to b.
func reachingScenes(f *fleet) map[string]func(*testing.T, *stage) {
	return map[string]func(*testing.T, *stage){
		"a message and a confirmation": func(t *testing.T, s *stage) {
			d := s.talk(withAsking)
			d.play(scripted.Bash("kept=warm"))
			f.b.through(d).send(userAllows(d.asked().ID))
			d.idle("end_turn")
			f.b.through(d).play(scripted.Bash("echo $kept"))
			f.b.through(d).send(userAllows(d.asked().ID))
			wantTexts(t, d.idle("end_turn").toolTexts(), "warm")
			if f.holder(d.id) != f.a {
				t.Error("the session has left its sandbox")
			}
		},
		"an interrupt": func(t *testing.T, s *stage) {
			d := s.talk(withBuiltins)
			command, await := lingering(d)
			d.play(scripted.Bash(command))
			await(true)
			f.b.through(d).send(userInterrupt())
			wantTexts(t, d.idle("end_turn").toolTexts(), "the user stopped this call")
			await(false)
			wantTexts(t, d.shell("echo next").toolTexts(), "next")
		},
		"an archive": func(t *testing.T, s *stage) {
			d := s.talk(withBuiltins)
			command, await := lingering(d)
			d.shell(command + " &")
			await(true)
			_, err := f.b.client.Beta.Sessions.Archive(t.Context(), d.id, anthropic.BetaSessionArchiveParams{})
			must(t, err)
			await(false)
			soon(t, "it is given back", func() bool { return f.holder(d.id) == nil })
		},
		"a deletion": func(t *testing.T, s *stage) {
			d := s.talk(withBuiltins)
			command, await := lingering(d)
			d.play(scripted.Bash("touch notes; " + command))
			await(true)
			_, err := f.b.client.Beta.Sessions.Delete(t.Context(), d.id, anthropic.BetaSessionDeleteParams{})
			must(t, err)
			await(false)
			soon(t, "nothing is left", func() bool {
				return d.file("notes") == "" && f.text("SELECT token FROM holds WHERE session_id = $1", d.id) == ""
			})
		},
		"a thread's confirmation, interrupt and archive": func(t *testing.T, s *stage) {
			d := s.talkToTeam(withAsking, withAsking)
			command, await := lingering(d)
			job := strings.Replace(command, "ger-", "ger-job-", 1)
			d.play(delegate(scripted.Script(inBackground(job), scripted.Bash(command))))
			ask := d.asked()
			f.b.through(d).send(userAllows(ask.ID))
			f.b.through(d).send(userAllows(d.asked().ID))
			await(true)
			stop := userInterrupt()
			stop.OfUserInterrupt.SessionThreadID = anthropic.String(ask.SessionThreadID)
			f.b.through(d).send(stop)
			wantTexts(t, d.idle("end_turn").reports(), "was stopped")
			await(false)
			soon(t, "the job runs", func() bool { return processesWith("linger-job-"+d.id) > 0 })
			_, err := f.b.through(d).archiveThread(ask.SessionThreadID)
			must(t, err)
			soon(t, "the job has ended", func() bool { return processesWith("linger-job-"+d.id) == 0 })
		},
	}
}

func TestReplicasShareAWorkspacesSlots(t *testing.T) {
	t.Parallel()
	f := newFleet(t, longLease, "concurrency = 1")
	first, second, impatient, deleted, third := f.a.talk(), f.b.talk(), f.b.talk(), f.a.talk(), f.a.talk()
	want := []string{first.play(scripted.Wait("first"))}
	soon(t, "the model is asked", func() bool { return f.a.model.Waiting("first") == 1 })
	want = append(want, second.play(scripted.Wait("second")))
	impatient.play()
	deleted.play()
	want = append(want, third.play())
	f.a.through(impatient).send(userInterrupt())
	impatient.idle("end_turn").wantOrder(t, "message status_running interrupt usage status_idle")
	f.b.ok("DELETE", "/v1/sessions/"+deleted.id, "")
	if n := len(f.a.model.Seen()); n != 1 {
		t.Errorf("the model has had %d requests at once", n)
	}
	f.a.model.Open("first")
	soon(t, "the model is asked again", func() bool { return f.a.model.Waiting("second") == 1 })
	f.a.wire.deaf.Store(true) // the next in line finds out by itself
	f.a.model.Open("second")
	third.idle("end_turn")
	var got []string
	for _, request := range f.a.model.Seen() {
		got = append(got, request.Script)
	}
	wantTexts(t, got, want...)
	soon(t, "all are given back", func() bool {
		return f.text("SELECT COUNT(*) FROM holds WHERE holder IS NOT NULL OR place IS NOT NULL OR due") == "0"
	})
}

func TestAStartTakesNothingAndAStopHandsOverAtOnce(t *testing.T) {
	t.Parallel()
	f := newFleet(t, longLease, "[limits]\nshutdown = '5m'")
	running, thinking, waiting, team := f.a.talk(withBuiltins), f.a.talk(), f.a.talk(withBuiltins), f.a.talkToTeam(withLookup, withLookup)
	running.play(scripted.Together(scripted.Bash(f.count("long")+"; "+f.gate("long")+"; echo whole"), scripted.Bash(f.count("next")+"; echo next")))
	thinking.play(scripted.Wait("reply"))
	team.play(delegate(scripted.Script(scripted.Wait("reply"), scripted.Say("Helped."))))
	job, await := lingering(waiting)
	waiting.play(inBackground(job))
	waiting.idle("end_turn")
	await(true)
	soon(t, "all are under way", func() bool { return f.ran("long") == 1 && f.a.model.Waiting("reply") == 2 })

	must(t, f.b.Stop())
	f.b.start()
	probe := f.b.talk()
	probe.play()
	probe.idle("end_turn")
	if got := f.text("SELECT COUNT(*) FROM events WHERE type IN ('session.status_rescheduled', 'system.message')"); got != "0" || f.a.metric("paddockd_sessions_held") != 4 {
		t.Errorf("a start has taken sessions from a replica that lives, with %s events", got)
	}

	for _, d := range []*dialogue{running, thinking, waiting, team} {
		f.b.move(d)
	}
	stopped := make(chan error, 1)
	go func() { stopped <- f.a.Stop() }()
	// These do not wait for the command of another session.
	thinking.until("session.status_rescheduled")
	team.until("session.status_rescheduled")
	f.a.model.Open("reply")
	thinking.idle("end_turn")
	wantTexts(t, team.idle("end_turn").reports(), "Helped.")
	wantTexts(t, waiting.idle("end_turn").of("system.message").texts(), "has ended")
	f.open("long")
	wantTexts(t, running.idle("end_turn").toolTexts(), "whole", "next")
	must(t, <-stopped)
	if taken, handed := f.b.metric("paddockd_session_takeovers_total"), f.b.metric("paddockd_session_handovers_total"); taken != 0 || handed != 4 || f.ran("long")+f.ran("next") != 2 {
		t.Errorf("%d takeovers and %d handovers, and the commands have run %d and %d times", taken, handed, f.ran("long"), f.ran("next"))
	}
}

// The database's clock may jump, or an operator may end a lease. The replica's own clock then tells it nothing.
func TestAReplicaThatDoesNotKnowOfItsLossStoresNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, longLease, "")
	running, waiting, team := f.a.talk(withBuiltins), f.a.talk(withBuiltins), f.a.talkToTeam(withLookup, withLookup)
	running.play(scripted.Together(scripted.Bash(f.count("first")+"; "+f.gate("first")+"; echo late"), scripted.Bash(f.count("second"))))
	team.play(delegate(scripted.Script(scripted.Wait("reply"), scripted.Say("Helped."))))
	job, await := lingering(waiting)
	waiting.play(inBackground(job))
	waiting.idle("end_turn")
	await(true)
	soon(t, "all are under way", func() bool { return f.ran("first") == 1 && f.a.model.Waiting("reply") == 1 })

	_, err := f.db.Exec(t.Context(), "UPDATE replicas SET expires_at = 0 WHERE id = (SELECT holder FROM holds WHERE session_id = $1)", running.id)
	must(t, err)
	for _, d := range []*dialogue{running, waiting, team} {
		f.b.move(d)
	}
	wantTexts(t, running.idle("end_turn").toolTexts(), "interrupted:", "interrupted:")
	wantTexts(t, waiting.idle("end_turn").of("system.message").texts(), "the server stopped")
	team.until("session.status_rescheduled")
	const stamp = "SELECT updated_at FROM sessions WHERE id = $1"
	before := f.text(stamp, running.id)
	f.open("first")
	soon(t, "it has found out", func() bool {
		if f.text(stamp, running.id) != before {
			t.Fatal("it has stored a change")
		}
		return f.a.metric("paddockd_leases_lost_total") == 1 && f.a.metric("paddockd_lease_held") == 1
	})
	await(false)
	f.a.model.Open("reply")
	wantTexts(t, team.idle("end_turn").reports(), "Helped.")
	if running.wantHeardAll(); f.ran("first") != 1 || f.ran("second") != 0 {
		t.Errorf("the commands have run %d and %d times", f.ran("first"), f.ran("second"))
	}
	wantTexts(t, f.a.talk(withBuiltins).shell("echo again").toolTexts(), "again")
}

func TestARestartDoesNotWaitForItsOwnLease(t *testing.T) {
	t.Parallel()
	f := newFleet(t, longLease, "")
	killed, spared := f.a.talk(), f.b.talk()
	killed.play(scripted.Wait("reply"))
	spared.play(scripted.Wait("reply"))
	soon(t, "the model is asked", func() bool { return f.a.model.Waiting("reply") == 2 })
	f.a.Kill()
	f.a.start()
	killed.listen()
	killed.until("session.status_rescheduled")
	f.a.model.Open("reply")
	killed.idle("end_turn")
	if events := spared.idle("end_turn"); len(events.of("span.model_request_start")) != 1 {
		t.Errorf("the other replica's session has had\n%s", events)
	}
}

func TestAHarnessHearsOfOtherReplicasAndIsTakenOver(t *testing.T) {
	t.Parallel()
	a := newHarnessStage(t, "", "")
	if a.Installation == nil {
		must(t, a.Stop())
		a.Installation, a.client = servertest.NewInstallation(t), nil
		removeAll(a.Data)
		a.start()
		a.environment = a.ok("POST", "/v1/environments", `{"name":"stage"}`)["id"].(string)
	}
	b := &member{stage: &stage{rig: a.replica(), model: a.model}}
	d := a.talkIn(piAgent, withAsking)
	command, await := lingering(d)
	d.play(piAgent.shell(command))
	b.through(d).send(userAllows(d.asked().ID))
	await(true)
	b.through(d).send(userInterrupt())
	wantTexts(t, d.idle("end_turn").toolTexts(), "interrupted: the user stopped")
	await(false)

	script := d.play(piAgent.shell(command), scripted.Say("Done."))
	b.through(d).send(userAllows(d.asked().ID))
	await(true)
	b.through(d).send(userText("Mind the gap."))
	a.Kill()
	await(false)
	db, err := pgx.Connect(t.Context(), a.Installation.Database)
	must(t, err)
	defer db.Close(t.Context())
	_, err = db.Exec(t.Context(), "UPDATE replicas SET expires_at = 0 WHERE id = (SELECT holder FROM holds)") // to spare the wait
	must(t, err)
	b.move(d)
	wantTexts(t, d.idle("end_turn").toolTexts(), "interrupted: the server stopped")
	if told := strings.Join(saidBy("user", a.shown(script)), "\n"); strings.Count(told, "Mind the gap.") != 1 {
		t.Errorf("the model was told\n%s", told)
	}
	d.wantWhole()
}
