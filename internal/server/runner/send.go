package runner

import (
	"slices"
	"time"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	mostQueued      = 100
	mostQueuedBytes = 32 << 20
)

// Send adds a client's events to a session, all or none, and returns them as they are stored.
func (r *Runner) Send(tx *store.Tx, id string, inputs []Input) ([]wire.Event, error) {
	s, err := r.openLive(tx, id)
	if err != nil {
		return nil, err
	}
	s.checkInputs(s.agent().Runtime, inputs)
	events := s.accept(inputs)
	return events, s.save()
}

func (r *Runner) openLive(tx *store.Tx, id string) (*session, error) {
	s, err := r.openSession(tx, id)
	if err == nil && s.Status == wire.Terminated {
		return nil, wire.Conflict("the session is archived, and can only be read or deleted; create another")
	}
	return s, err
}

// awaitsClient reports whether an idle session, or one of its threads, is in the middle of a turn.
func (s *session) awaitsClient() bool {
	return len(s.Calls) > 0 || slices.ContainsFunc(s.Brood.Live, func(m *member) bool { return m.Awaits != nil })
}

func (s *session) accept(inputs []Input) (events []wire.Event) {
	waited := s.awaitsClient()
	for _, in := range inputs {
		if e, routed := s.route(in); routed {
			events = append(events, e)
			continue
		}
		switch in.event.Type {
		case wire.UserInterrupt:
			if s.SelfHosted { // it has one thread, and a worker heeds only an interrupt that names none
				in.event.SessionThreadID = ""
			}
			events = append(events, s.emit(in.event))
			waited = waited || s.Owed
			if s.interrupt(); in.event.SessionThreadID == "" {
				s.haltThreads()
			}
		case wire.ToolConfirmation:
			events = append(events, s.emit(in.event))
			s.confirm(in)
		case wire.UserToolResult:
			events = append(events, s.emit(in.event))
			s.takeToolResult(in)
		case wire.CustomToolResult:
			events = append(events, s.emit(in.event))
			s.takeResult(in)
		default:
			events = append(events, s.takeMessage(in))
		}
	}
	switch {
	case s.busy():
		s.stirHarness()
	case s.hasWork():
		s.rouse()
	case waited:
		s.rest() // again, with what is left to wait for
	}
	return events
}

// takeMessage queues a message, unless it can start a turn at once.
func (s *session) takeMessage(in Input) wire.Event {
	message := model.NewMessage(model.User, in.content...)
	if in.event.Type == wire.SystemMessage {
		message.Role = model.System
	}
	// Not at a turn's end, or an agent could get a new count by ending its turn and having a job wake it.
	if !s.busy() && !s.awaitsClient() {
		s.Denials = 0
	}
	if !s.busy() && len(s.Calls) == 0 && s.Queued == 0 {
		s.remember(message)
		s.Owed, s.Stop = true, ""
		return s.emit(in.event)
	}
	e, body := s.append(in.event), s.encode(&message)
	s.Queued++
	s.QueuedBytes += len(body)
	if s.Queued-s.Notices.Queued > mostQueued || s.QueuedBytes > mostQueuedBytes {
		s.ok(wire.TooMany(time.Second, "%s: at most %d messages, of %d MiB together, may wait for a turn's next step; wait, answer its calls, or interrupt it",
			in.at, mostQueued, mostQueuedBytes>>20))
	}
	s.ok(s.tx.Enqueue(s.ID, store.Entry{Seq: s.Events, Body: body}))
	return e
}

// interrupt takes effect in this transaction. What is running is then killed, and its driver records its end.
func (s *session) interrupt() {
	s.closeCalls(skippedByUser, func(c *call) bool { return c.State != started })
	if s.Stop == wire.BudgetReached { // no idle event will end this turn
		s.endTurn()
	}
	s.Owed, s.Stop, s.Setbacks, s.Denials = false, "", setbacks{}, 0
	s.Notices.Quiet = s.Notices.Queued
	s.quietJobs()
	s.Outside.interrupt()
	if s.Request != nil {
		s.Request.Interrupted = true
	}
	r, ref := s.r, s.ref()
	if !r.alone() {
		s.Interrupts++
	}
	s.atHolder(func() { r.interrupt(ref) })
}

func (s *session) confirm(in Input) {
	switch c := s.findCall(in.event.ToolUseID, asking); {
	case c == nil:
		s.ok(wire.Invalid("%s.tool_use_id: %.100q is not a call that waits for a confirmation; the last session.status_idle lists those that do", in.at, in.event.ToolUseID))
	case in.event.Result == "allow":
		c.State = ready
	case in.event.DenyMessage != nil:
		s.answer(c, failed(deniedByClient+"\n"+*in.event.DenyMessage))
	default:
		s.answer(c, failed(deniedByClient))
	}
}

func (s *session) takeResult(in Input) {
	c := s.findCall(in.event.CustomToolUseID, custom)
	if c == nil {
		s.ok(wire.Invalid("%s.custom_tool_use_id: %.100q is not a call that waits for a result; the last session.status_idle lists those that do", in.at, in.event.CustomToolUseID))
		return
	}
	s.answer(c, wire.ToolResult{Content: in.content, IsError: *in.event.IsError})
}
