package runner

import (
	"cmp"

	"github.com/paddock/paddock/internal/server/wire"
)

// A harness runs its own subagents, and these only show them as threads. The session's save stores all.
// One that has not been ended is, when the session's turn ends or the server starts again.

// showThread makes a running thread, and returns its ID, or "" if the session has too many. task may be empty.
func (s *session) showThread(name, task string) string {
	agent := s.agent()
	agent.Type, agent.Name, agent.Description, agent.System = wire.InlineAgent, cmp.Or(clip(name, 200), "subagent"), nil, nil
	t, err := s.newThread(agent)
	if err != nil {
		return ""
	}
	if t.Child.Shown = true; task != "" {
		t.emit(s.handOver(t, task))
	}
	t.setStatus(wire.Running, wire.StatusRunning)
	return t.ID
}

// emitOn adds an event to a shown thread's stream only, or with "" to the session's. A call that asks belongs on
// both: add it to the session with its SessionThreadID set, and emit it here with the same ID.
func (s *session) emitOn(thread string, e wire.Event) {
	if thread == "" {
		s.emit(e)
	} else if t := s.relative(thread); t.ArchivedAt == nil {
		e.SessionThreadID = ""
		t.emit(e)
	}
}

// endShownThread sets a thread idle, unless it is. report may be empty.
func (s *session) endShownThread(thread, report string) {
	if thread == "" {
		return
	} else if t := s.relative(thread); t.busy() {
		if report != "" {
			s.emit(t.handBack(clip(report, mostReportBytes)))
		}
		t.rest()
	}
}

func (s *session) endShownThreads() {
	s.eachThread(func(t *session) {
		if t.Child.Shown {
			s.endShownThread(t.ID, "")
		}
	})
}
