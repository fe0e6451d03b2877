package e2e

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/scripted"
)

func TestStreams(t *testing.T) {
	t.Parallel()
	newStage(t, "stream_ping = \"50ms\"\n").scenes(map[string]func(*testing.T, *stage){
		"frames":                  framesAreNamed,
		"resuming from any event": streamsResume,
		"previews":                previewsAccumulate,
		"listing":                 eventsAreListed,
	})
}

func framesAreNamed(t *testing.T, s *stage) {
	d := s.talk()
	d.play()
	d.idle("end_turn")
	path := "/v1/sessions/" + d.id + "/events/stream"
	wantStatus(t, s.do(s.Key, "GET", path, "", "Last-Event-ID", "sevt_none"), 400, "Last-Event-ID")
	wantStatus(t, s.do(s.Key, "GET", path+"?event_deltas[]=agent.tool_use", ""), 400, "event_deltas")
	response, err := s.Open(t.Context(), s.Key, "GET", path, "")
	must(t, err)
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	if first, _ := lines.ReadString('\n'); first != "event: ping\n" {
		t.Errorf("a stream from now starts with %q", first)
	}
	s.ok("DELETE", "/v1/sessions/"+d.id, "")
	rest, err := io.ReadAll(lines)
	must(t, err)
	frames := strings.Split(strings.TrimSuffix(string(rest), "\n\n"), "\n\n")
	wantTexts(t, strings.Split(frames[len(frames)-1], "\n"), "event: session.deleted", "id: sevt_", `data: {"id":"sevt_`)
}

func (d *dialogue) wantHeardAll() {
	d.t.Helper()
	if history := d.history(); !slices.EqualFunc(d.heard, history, func(a streamedEvent, b listedEvent) bool { return a.ID == b.ID }) {
		d.t.Errorf("the list has %d events, and the stream gave\n%s", len(history), heardEvents(d.heard))
	}
}

func streamsResume(_ *testing.T, s *stage) {
	d := s.talk()
	for range 3 {
		d.play()
		for _, kind := range []string{"user.message", "span.model_request_start", "agent.message", "session.status_idle"} {
			d.until(kind)
			d.listen()
		}
	}
	d.wantHeardAll()
}

func previewsAccumulate(t *testing.T, s *stage) {
	d := s.talk()
	plain := &dialogue{stage: s, id: d.id}
	plain.listen()
	d.listen("agent.message", "agent.thinking")
	d.play(scripted.Think("let me see"), scripted.Pause(d.id), scripted.Say("one two three"))
	var previews anthropic.BetaManagedAgentsEventAccumulator
	events := d.until("event_delta")
	late := &dialogue{stage: s, id: d.id}
	late.listen("agent.message")
	s.model.Open(d.id)
	events = append(events, d.idle("end_turn")...)
	events.wantOrder(t, "message status_running model_request_start event_start event_start event_delta event_delta event_delta thinking message model_request_end usage status_idle")
	for _, e := range events[:8] {
		previews.Accumulate(e)
	}
	if got := previews.AgentMessageText(events[9].ID); got != "one two three" || events[3].Event.ID != events[8].ID {
		t.Errorf("the preview is %q, of\n%s", got, events)
	}
	for _, other := range []*dialogue{plain, late} {
		other.idle("end_turn").wantOrder(t, "message status_running model_request_start thinking message model_request_end usage status_idle")
	}
}

func TestAStalledReaderIsCutOffAndResumes(t *testing.T) {
	t.Parallel()
	s := newStage(t, "streams_per_key = 1\n[limits]\nstall = \"3s\"\n")
	d := s.talk(withLookup)
	d.play(callLookup("a"))
	d.idle("requires_action")
	const sends = 14 // more than the sockets hold
	for range sends {
		d.send(userText(strings.Repeat("x", 1<<20)))
	}
	path := "/v1/sessions/" + d.id + "/events/stream"
	soon(t, "its place is free", func() bool { return s.do(s.Key, "GET", path, "", "Last-Event-ID", "none").Status == 400 })
	d.listen()
	for range sends {
		d.idle("requires_action").wantOrder(t, "message status_idle")
	}
	page, err := s.client.Beta.Sessions.Events.List(t.Context(), d.id, anthropic.BetaSessionEventListParams{})
	if must(t, err); page.NextPage == "" {
		t.Errorf("a page has all %d events", len(page.Data))
	}
}

func eventsAreListed(t *testing.T, s *stage) {
	d := s.talk()
	for range 2 {
		d.play()
		d.idle("end_turn")
	}
	all := d.heard
	backwards := slices.Clone(all)
	slices.Reverse(backwards)
	for _, c := range []struct {
		params anthropic.BetaSessionEventListParams
		want   []streamedEvent
	}{
		{anthropic.BetaSessionEventListParams{}, all},
		{anthropic.BetaSessionEventListParams{Order: "desc"}, backwards},
		{anthropic.BetaSessionEventListParams{Types: []anthropic.BetaManagedAgentsSessionEventType{"user.message", "agent.message"}}, []streamedEvent{all[0], all[3], all[7], all[10]}},
		{anthropic.BetaSessionEventListParams{CreatedAtLt: anthropic.Time(all[0].ProcessedAt)}, nil},
	} {
		c.params.Limit = anthropic.Int(3)
		var got []listedEvent
		pages := s.client.Beta.Sessions.Events.ListAutoPaging(t.Context(), d.id, c.params)
		for pages.Next() {
			got = append(got, pages.Current())
		}
		if pages.Err() != nil || !slices.EqualFunc(got, c.want, func(a listedEvent, b streamedEvent) bool { return a.ID == b.ID }) {
			t.Errorf("%+v: got %d events (%v), want %d", c.params, len(got), pages.Err(), len(c.want))
		}
	}
	// The SDK sends whole seconds.
	between := fmt.Sprintf("?created_at[gt]=%s&created_at[lte]=%s", all[2].ProcessedAt.Format(time.RFC3339Nano), all[9].ProcessedAt.Format(time.RFC3339Nano))
	if got := s.ok("GET", "/v1/sessions/"+d.id+"/events"+between, "")["data"].([]any); len(got) != 7 {
		t.Errorf("got %v", got)
	}
}
