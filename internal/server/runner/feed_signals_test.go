package runner

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/store/storetest"
	"github.com/paddock/paddock/internal/server/wire"
)

func TestAnotherReplicasPreviewIsNeverLateAndHasNoHole(t *testing.T) {
	r, ref := New(Parts{Config: config.Default(), DB: storetest.Open(t, storetest.SQLite(t))}), store.Ref{Workspace: "ours", ID: "session"}
	if err := r.DB.Write(t.Context(), ref.Workspace, func(tx *store.Tx) (err error) {
		for i, kind := range []string{wire.RequestStart, wire.UserMessage, wire.AgentMessage} {
			if err == nil {
				err = tx.PutEvent(ref.ID, store.Event{Seq: int64(i + 1), ID: kind, Type: kind, Body: []byte("{}")})
			}
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	start, piece, lost := news{Seq: 1, ID: "id", Kind: wire.AgentMessage}, news{ID: "id", Text: "a"}, news{}
	for want, heard := range map[string][]news{
		"span.model_request_start event_start event_delta user.message event_delta agent.message": {start, piece, {Seq: 2}, piece, {Seq: 3}},
		"span.model_request_start event_start user.message agent.message":                         {start, {Seq: 3}, piece},
		"span.model_request_start user.message agent.message":                                     {{Seq: 3}, start, piece},
		"span.model_request_start event_start event_delta":                                        {start, piece, lost, piece},
	} {
		f := &Feed{r: r, ref: ref, previews: []string{wire.AgentMessage}, wake: make(chan struct{}, 1)}
		if err := r.feeds.add(f); err != nil {
			t.Fatal(err)
		}
		for _, n := range heard {
			if n == lost {
				r.feeds.resync()
			} else {
				f.hear(n, true)
			}
		}
		var got []string
		for frames, _ := f.Next(t.Context()); frames != nil; frames, _ = f.Next(t.Context()) {
			for _, frame := range frames {
				got = append(got, frame.Type)
			}
		}
		if f.Close(); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
		}
	}
}
