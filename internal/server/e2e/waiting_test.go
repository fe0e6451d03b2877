package e2e

import (
	"fmt"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/wire"
)

func TestSessionsThatWaitAreListed(t *testing.T) {
	t.Parallel()
	s := newStage(t, "")
	listed := func(key string) (all string) {
		for _, one := range decoded[wire.WaitingSessions](t, s.try(key, "GET /v1/paddock/waiting")).Data {
			all += fmt.Sprintln(one.SessionID, one.Confirmations, one.Approvals)
		}
		return all
	}
	want := func(key, list string) {
		t.Helper()
		if got := listed(key); got != list {
			t.Errorf("got\n%swant\n%s", got, list)
		}
	}

	// Neither a program's call nor text that looks like the stored state counts.
	program := s.talk(withLookup)
	program.play(callLookup("a"))
	program.idle("requires_action")
	s.ok("POST", "/v1/sessions/"+program.id, `{"metadata": {"state": "asking"}}`)
	want(s.Key, "")

	alone := s.talk(withAsking)
	alone.play(scripted.Bash("true"))
	call := alone.idle("requires_action").last().StopReason.EventIDs[0]
	team := s.talkToTeam(withAsking+","+withLookup, withBuiltins+","+withLookup)
	team.play(delegate(scripted.Script(scripted.Together(scripted.Bash("true"), scripted.Bash("true"), callLookup("a")))))
	team.idle("requires_action")
	want(s.key("default", "read-only"), team.id+" 2 0\n"+alone.id+" 1 0\n")
	want(s.key("other", "admin"), "")

	alone.send(userDenies(call, "no"))
	s.ok("POST", "/v1/sessions/"+team.id+"/archive", "")
	want(s.Key, "")

	s.environment = s.ok("POST", "/v1/environments", `{"name": "asking", "config": {"type": "cloud", "networking": {"type": "limited", "ask_unlisted": true}}}`)["id"].(string)
	fetching := s.talk(withBuiltins)
	fetching.play(scripted.Call("web_fetch", scripted.Args{"url": "https://asked.test/"}))
	soon(t, "it asks about the host", func() bool { return listed(s.Key) == fetching.id+" 0 1\n" })
	fetching.send(userInterrupt())
	soon(t, "it asks no more", func() bool { return listed(s.Key) == "" })
}
