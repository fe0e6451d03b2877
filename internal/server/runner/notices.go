package runner

import (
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

// notify emits an event, and queues a text for the model's next step. With wake, an idle session takes that step.
func (s *session) notify(e wire.Event, text string, wake bool) {
	s.emit(e)
	body := s.encode(new(model.NewMessage(model.User, wire.Text(text))))
	s.ok(s.tx.Enqueue(s.ID, store.Entry{Seq: s.Events, Body: body}))
	s.Queued++
	s.QueuedBytes += len(body)
	if s.Notices.Queued++; !wake {
		s.Notices.Quiet++
	}
	if !s.busy() && s.hasWork() {
		s.rouse()
	}
}
