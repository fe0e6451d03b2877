package runner

import (
	"encoding/json"
	"slices"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// notices counts the queued messages that are not the client's. Its JSON is a stored format.
type notices struct {
	Queued int `json:"queued,omitempty"`
	// Quiet are those of them that start no turn, and wait for one.
	Quiet int `json:"quiet,omitempty"`
}

// systemMessages returns the client's latest, the latest last. No number of the server's own pushes them out.
func (s *session) systemMessages() (events []wire.Event) {
	q := store.EventQuery{Query: store.Query{Parent: s.ID, Limit: mostReviewedEvents}, Types: []string{wire.SystemMessage}, MostBytes: mostReviewedBytes}
	for size := 0; len(events) < mostReviewedEvents && size < mostReviewedBytes; {
		rows, more, err := s.tx.Events(q)
		for _, row := range rows {
			var e wire.Event
			if q.After = row.Seq; s.ok(json.Unmarshal(row.Body, &e)) && e.Job == "" {
				events, size = append(events, e), size+len(row.Body)
			}
		}
		if !s.ok(err) || !more {
			break
		}
	}
	slices.Reverse(events)
	return events
}

// notify emits an event, and queues a text for the model's next step. With wake, an idle session takes that step.
func (s *session) notify(e wire.Event, text string, wake bool) {
	s.emit(e)
	body := s.encode(new(model.NewMessage(model.User, wire.Text(text))))
	s.ok(s.tx.Enqueue(s.ID, store.Entry{Seq: s.Events, Body: body}))
	s.Queued++
	if s.Notices.Queued++; !wake {
		s.Notices.Quiet++
	}
	if !s.busy() && s.hasWork() {
		s.rouse()
	}
}
