package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/paddock/paddock/internal/scripted"
)

// survivor is a client that keeps a session busy, whatever happens to the server.
type survivor struct {
	*dialogue
	// pending are the sends that have had no answer, and acknowledged the texts of the messages that have.
	pending      []keyedSend
	acknowledged []string
	turns, sends int
	lastScript   string
}

type keyedSend struct {
	key, text string
	event     sentEvent
}

func TestAHundredKillsLoseNothing(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	const kills, sessions, seed = 100, 3, 8
	random := rand.New(rand.NewPCG(seed, 0))
	s := newStage(t, "")
	agent := s.agent(`{"type":"agent_toolset_20260401","configs":[{"name":"glob","permission_policy":{"type":"always_ask"}}]}`, withLookup)
	var all []*survivor
	for range sessions {
		v := &survivor{dialogue: s.talkWith(s.params(agent))}
		v.newTurn()
		all = append(all, v)
	}
	for range kills {
		// The kill follows some number of events, so that it falls within turns on a machine of any speed.
		var left atomic.Int64
		left.Store(1 + random.Int64N(16*sessions))
		due := make(chan struct{})
		wait := runSurvivors(t, all, true, func() {
			if left.Add(-1) == 0 {
				close(due)
			}
		})
		select {
		case <-due:
		case <-time.After(2 * time.Minute):
			t.Error("the sessions have stalled")
		}
		time.Sleep(time.Duration(random.Int64N(int64(8 * time.Millisecond))))
		s.Kill()
		if wait(); t.Failed() {
			return
		}
		s.start()
	}
	runSurvivors(t, all, false, func() {})()
	interrupted, whole := 0, 0
	for _, v := range all {
		v.checkMessages()
		cut, ran := v.checkCalls()
		interrupted, whole = interrupted+cut, whole+ran
	}
	if t.Logf("%d commands were interrupted, and %d ran to their end", interrupted, whole); interrupted == 0 || whole == 0 {
		t.Error("the kills have missed what they are for")
	}
}

func runSurvivors(t *testing.T, all []*survivor, forEver bool, onEvent func()) (wait func()) {
	var running sync.WaitGroup
	for _, v := range all {
		running.Go(func() {
			err := v.run(forEver, onEvent)
			if _, answered := errors.AsType[*anthropic.Error](err); answered || err != nil && !forEver {
				t.Error(err)
			}
		})
	}
	return running.Wait
}

func (v *survivor) plan(text string, e sentEvent) {
	v.sends++
	v.pending = append(v.pending, keyedSend{fmt.Sprint(v.id, v.sends), text, e})
}

func (v *survivor) newTurn() {
	v.turns++
	count := func(n int) scripted.Step { return scripted.Bash(fmt.Sprintf("echo %d.%d >> count", v.turns, n)) }
	ask := scripted.Call("glob", scripted.Args{"pattern": "count"})
	v.lastScript = scripted.Script(scripted.Think("go"), scripted.Together(count(1), count(2)), scripted.Together(callLookup("a"), ask), count(3))
	v.plan(v.lastScript, userText(v.lastScript))
}

// run follows the stream and answers it, until the server dies or, unless forEver, all is done.
func (v *survivor) run(forEver bool, onEvent func()) error {
	ctx, cancel := context.WithTimeout(v.t.Context(), 3*time.Minute)
	defer cancel()
	events := &v.client.Beta.Sessions.Events
	return v.converse(ctx, events, func() (context.Context, *eventService) { return ctx, events }, forEver, onEvent)
}

type eventService = anthropic.BetaSessionEventService

// converse is run with the stream from events, and each answer sent to the server that sender picks.
func (v *survivor) converse(ctx context.Context, events *eventService, sender func() (context.Context, *eventService), forEver bool, onEvent func()) error {
	last := "0"
	if len(v.heard) > 0 {
		last = v.heard[len(v.heard)-1].ID
	}
	stream := events.StreamEvents(ctx, v.id, anthropic.BetaSessionEventStreamParams{}, option.WithHeader("Last-Event-ID", last))
	defer stream.Close()
	for {
		for ; len(v.pending) > 0; v.pending = v.pending[1:] {
			next := v.pending[0]
			ctx, events := sender()
			if _, err := events.Send(ctx, v.id, anthropic.BetaSessionEventSendParams{Events: []sentEvent{next.event}}, option.WithHeader("Idempotency-Key", next.key)); err != nil {
				return err
			} else if next.text != "" {
				v.acknowledged = append(v.acknowledged, next.text)
			}
		}
		if !stream.Next() {
			return errors.Join(errors.New("the stream has ended"), stream.Err())
		}
		e := stream.Current()
		v.heard = append(v.heard, e)
		onEvent()
		switch {
		case e.Type == "agent.custom_tool_use":
			v.plan("", userResult(e.ID, "found"))
		case e.Type == "agent.tool_use" && e.EvaluatedPermission == "ask":
			v.plan("", userAllows(e.ID))
		case e.Type == "agent.tool_use" && len(v.heard)%2 == 0:
			v.plan("steer "+e.ID, userText("steer "+e.ID))
		case e.Type != "session.status_idle" || e.StopReason.Type == "requires_action":
		case len(heardEvents(v.heard).of("user.message")) < len(v.acknowledged): // another turn follows
		case forEver:
			v.newTurn()
		default:
			return nil
		}
	}
}

func (v *survivor) checkMessages() {
	t := v.t
	v.wantHeardAll()
	var count, highest int
	must(t, v.database().QueryRow("SELECT COUNT(*), MAX(seq) FROM events WHERE session_id = $1", v.id).Scan(&count, &highest))
	if count != highest || count != len(v.heard) {
		t.Errorf("%d events are stored, up to %d, and %d were streamed", count, highest, len(v.heard))
	}
	heard := heardEvents(v.heard)
	if stored, seen := heard.of("user.message").texts(), saidBy("user", v.shown(v.lastScript)); !slices.Equal(stored, v.acknowledged) || !slices.Equal(seen, v.acknowledged) {
		t.Errorf("%d messages were acknowledged, %d stored and %d shown to the model, or their order differs", len(v.acknowledged), len(stored), len(seen))
	}
	open := ""
	for _, e := range heard {
		switch {
		case e.Type == "span.model_request_start" && open == "":
			open = e.ID
		case e.Type == "span.model_request_end" && e.ModelRequestStartID == open:
			open = ""
		case strings.HasPrefix(e.Type, "span."), e.Type == "session.error", e.Type == "session.status_idle" && open != "":
			t.Errorf("out of place: %s", e.RawJSON())
		}
	}
}

// checkCalls compares the history with what the commands have left on disk.
func (v *survivor) checkCalls() (interrupted, whole int) {
	t, ran := v.t, map[string]int{}
	for line := range strings.FieldsSeq(v.counted()) {
		ran["echo "+line+" >> count"]++
	}
	open := map[string]string{}
	for _, e := range v.heard {
		switch e.Type {
		case "agent.tool_use", "agent.custom_tool_use":
			open[e.ID], _ = e.AsAgentToolUse().Input["command"].(string)
		case "agent.tool_result", "user.custom_tool_result":
			id := e.ToolUseID + e.CustomToolUseID
			command, was := open[id]
			switch {
			case !was:
				t.Errorf("it answers no open call: %s", e.RawJSON())
			case command == "":
			case !e.IsError && ran[command] == 1:
				whole++
			case strings.HasPrefix(textOfEvent(e.RawJSON()), "interrupted:") && ran[command] <= 1:
				interrupted++
			default:
				t.Errorf("%q has run %d times, with the result %s", command, ran[command], e.RawJSON())
			}
			delete(open, id)
			delete(ran, command)
		}
	}
	if len(open) > 0 || len(ran) > 0 || interrupted+whole != 3*v.turns {
		t.Errorf("calls without a result: %v\ncommands without a call: %v\n%d commands in %d turns", open, ran, interrupted+whole, v.turns)
	}
	return interrupted, whole
}
