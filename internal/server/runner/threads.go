package runner

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// A session has at most mostLiveThreads that may still run, and mostThreads in all.
	mostLiveThreads = 25
	mostThreads     = 500
	mostReportBytes = 100 << 10
)

// Who has stopped a thread's turn. These are stored.
const (
	haltedAlone  = "alone"  // the client, by the thread's ID
	haltedAll    = "all"    // the primary thread's own stop
	haltedForEnd = "ending" // the primary thread, which has no more use for it
)

var threadStatusEvents = map[string]string{
	wire.StatusRunning: wire.ThreadRunning, wire.StatusIdle: wire.ThreadIdle,
	wire.StatusRescheduled: wire.ThreadRescheduled, wire.StatusTerminated: wire.ThreadTerminated,
}

// newThread makes an idle one. Its error is for the model.
func (s *session) newThread(agent wire.SessionAgent) (*session, error) {
	if len(s.Brood.Live) >= mostLiveThreads {
		return nil, fmt.Errorf("a session may have %d threads at once; end one, or send the task to one that is idle", mostLiveThreads)
	} else if s.Brood.Made >= mostThreads {
		return nil, fmt.Errorf("a session may start %d threads in all; send the task to one that is there", mostThreads)
	}
	if s.Brood.Made++; s.Brood.Primary == "" { // clients take the first thread that has a status for the primary one
		s.tellPrimary(wire.Running, wire.Event{Type: wire.ThreadRunning})
	}
	now := s.tick()
	t := s.adopt(&session{r: s.r, tx: s.tx, progress: progress{Child: &childhood{Name: agent.Name}}, Session: &store.Session{
		Parent: s.ID, AgentID: agent.ID, AgentVersion: agent.Version,
		SessionCore: wire.SessionCore{ID: wire.NewThreadID(), Status: wire.Idle, EnvironmentID: s.EnvironmentID, CreatedAt: now, UpdatedAt: now},
	}})
	agent.Multiagent = nil // which bounds the depth
	s.ok(store.SessionAgents.Put(s.tx, &store.SessionAgent{SessionID: t.ID, Agent: agent}))
	s.Brood.Live = append(s.Brood.Live, &member{ID: t.ID})
	s.emit(wire.Event{Type: wire.ThreadCreated, ThreadFields: wire.ThreadFields{SessionThreadID: t.ID, AgentName: agent.Name, WorkflowRunID: json.RawMessage("null")}})
	return t, nil
}

// threadEvent words a child thread's event, and posts on the session's stream what its client must see.
func (s *session) threadEvent(e wire.Event) wire.Event {
	if s.Parent == "" {
		return e
	}
	status := threadStatusEvents[e.Type]
	switch {
	case status != "":
		e.Type, e.SessionThreadID, e.AgentName = status, s.ID, s.Child.Name
	case e.Type == wire.AgentMessage:
		s.Child.Said = s.Events + 1
	case e.Type == wire.SessionError:
		s.Child.Failed = s.Events + 1
	}
	if status != "" || !s.Child.Shown && (e.Type == wire.AgentCustomToolUse || e.EvaluatedPermission == "ask") {
		posted := e
		posted.SessionThreadID = s.ID
		s.root().emit(posted)
	}
	return e
}

// handOver tells both streams of a message to a thread, and returns the event that the thread has yet to emit.
func (s *session) handOver(t *session, text string) wire.Event {
	content := []wire.Block{wire.Text(text)}
	s.emit(wire.Event{Type: wire.MessageSent, Content: content, ThreadFields: wire.ThreadFields{ToThreadID: t.ID, ToAgentName: t.Child.Name}})
	return wire.Event{Type: wire.MessageReceived, Content: content, ThreadFields: wire.ThreadFields{FromThreadID: wire.PrimaryThreadID(s.ID)}}
}

// handBack is handOver in the other direction.
func (s *session) handBack(text string) wire.Event {
	content := []wire.Block{wire.Text(text)}
	s.emit(wire.Event{Type: wire.MessageSent, Content: content, ThreadFields: wire.ThreadFields{ToThreadID: wire.PrimaryThreadID(s.Parent)}})
	return wire.Event{Type: wire.MessageReceived, Content: content, ThreadFields: wire.ThreadFields{FromThreadID: s.ID, FromAgentName: s.Child.Name}}
}

// sendTo gives a thread work.
func (s *session) sendTo(t *session, text string) {
	t.notify(s.handOver(t, text), text, true)
	t.Child.Owes, t.Child.Halted = true, ""
	t.tellRoot()
}

// report tells the primary thread how a thread's turn has ended.
func (s *session) report() {
	c := *s.Child
	if len(s.Calls) > 0 || s.Stop == wire.BudgetReached {
		return // the turn will go on
	}
	s.Child.Owes, s.Child.Said, s.Child.Failed, s.Child.Halted = false, 0, 0, ""
	if c.Shown || c.Halted == haltedForEnd || !c.Owes && (c.Said == 0 || c.Halted != "") {
		return
	}
	text := "[The thread has ended its turn without a word.]"
	switch {
	case c.Halted != "":
		text = "[The thread was stopped before it had finished.]"
	case s.Stop == wire.Refusal:
		text = "[The thread's model has refused the task.]"
	case s.Stop != "" && c.Failed > 0:
		if failure := s.event(c.Failed).Error; failure != nil {
			text = "[The thread has failed: " + failure.Message + "]"
		}
	case c.Said > 0:
		var parts []string
		for _, block := range s.event(c.Said).Content {
			parts = append(parts, block.Text)
		}
		text = clip(strings.Join(parts, "\n"), mostReportBytes)
	}
	heading := fmt.Sprintf("[A report from thread %s (%q). It is not from the user.]\n", s.ID, c.Name)
	s.root().notify(s.handBack(text), heading+text, c.Halted != haltedAll)
}

// restThread is rest for a child thread.
func (s *session) restThread(idle wire.Event) {
	ending := s.Child.Halted == haltedForEnd
	s.report()
	s.emit(idle)
	if s.Status = wire.Idle; ending {
		s.terminate()
	}
	s.tellRoot()
}

// terminate archives a thread that is idle.
func (s *session) terminate() {
	if s.ArchivedAt == nil {
		s.closeCalls("interrupted: the thread was archived before this call had a result.", func(*call) bool { return true })
		s.admit()
		s.setStatus(wire.Terminated, wire.StatusTerminated)
		s.ArchivedAt = new(s.UpdatedAt)
		s.endProcesses()
		s.tellRoot()
	}
}

// halt stops a thread's turn, if it has one.
func (s *session) halt(by string) {
	s.quietJobs()
	if s.Child.Shown || !s.busy() && len(s.Calls) == 0 && s.Stop != wire.BudgetReached {
		return
	}
	if s.Child.Halted != haltedForEnd {
		s.Child.Halted = by
	}
	if s.interrupt(); !s.busy() {
		s.rest()
	}
}

func (s *session) haltThreads() { s.eachThread(func(t *session) { t.halt(haltedAll) }) }

// tellPrimary emits a change of the primary thread's status.
func (s *session) tellPrimary(status string, e wire.Event) {
	b := &s.Brood
	if b.Made == 0 || b.Primary == status {
		return
	}
	e.SessionThreadID, e.AgentName = wire.PrimaryThreadID(s.ID), s.agent().Name
	if s.emit(e); b.Primary == wire.Idle {
		b.Waited += s.Active - b.IdleAt
	}
	b.Primary, b.IdleAt = status, s.Active
}

// restPrimary tells that the primary thread is idle, and returns the session's own idle event, with what its threads wait for.
func (s *session) restPrimary(idle wire.Event) wire.Event {
	if s.Parent != "" || s.Brood.Made == 0 {
		return idle
	}
	if len(s.Calls) == 0 {
		s.endShownThreads()
	}
	own, reason := idle, *idle.StopReason
	own.Type = wire.ThreadIdle
	s.tellPrimary(wire.Idle, own)
	for _, m := range s.Brood.Live {
		if len(m.Awaits) > 0 {
			reason = wire.StopReason{Type: wire.RequiresAction, EventIDs: slices.Concat(reason.EventIDs, m.Awaits)}
		} else if m.Broke && reason.Type == wire.EndTurn {
			reason.Type = wire.BudgetReached
		}
	}
	idle.StopReason = &reason
	return idle
}

// route gives a client's event to the thread that it is for, if that is a child, and returns it as the session has it.
func (s *session) route(in Input) (e wire.Event, routed bool) {
	id := in.event.SessionThreadID
	for _, m := range s.Brood.Live {
		if slices.Contains(m.Awaits, in.event.ToolUseID+in.event.CustomToolUseID) {
			id = m.ID
		}
	}
	if id == "" || id == wire.PrimaryThreadID(s.ID) {
		return e, false
	}
	t := s.findThread(id)
	switch {
	case t == nil:
		s.ok(wire.Invalid("%s.session_thread_id: this session has no thread %.100q", in.at, id))
		return e, true
	case t.Child.Shown:
		s.ok(wire.Unsupported(in.at+".session_thread_id", "a harness's own subagent cannot be stopped alone; leave it out"))
		return e, true
	}
	in.event.SessionThreadID = id
	e = s.emit(in.event)
	in.event.ID, in.event.SessionThreadID = e.ID, ""
	if e.Type != wire.UserInterrupt {
		t.accept([]Input{in})
	} else if t.ArchivedAt == nil {
		t.emit(in.event)
		t.halt(haltedAlone)
	}
	t.tellRoot()
	return e, true
}

// findThread returns nil unless the session has such a child.
func (s *session) findThread(id string) *session {
	if !slices.ContainsFunc(s.Brood.Live, func(m *member) bool { return m.ID == id }) {
		if row, err := store.Threads.Find(s.tx, id); !s.ok(err) || row == nil || row.Parent != s.ID {
			return nil
		}
	}
	return s.relative(id)
}

// resumeBroke lets the threads go on that the budget has stopped.
func (s *session) resumeBroke() {
	s.eachThread(func(t *session) {
		if t.Stop == wire.BudgetReached {
			if t.Owed, t.Stop = true, ""; !t.busy() {
				t.rouse()
			}
		}
	})
}

// archiveThreads ends all of a session's threads with it.
func (s *session) archiveThreads() {
	rows, err := s.tx.ThreadsOf(s.ID)
	s.ok(err)
	for _, row := range rows {
		if row.ArchivedAt == nil {
			s.relative(row.ID).terminate()
		}
	}
	s.tellPrimary(wire.Terminated, wire.Event{Type: wire.ThreadTerminated})
}

// deleteThreads ends their streams too.
func (r *Runner) deleteThreads(tx *store.Tx, session string) error {
	if _, err := tx.Session(session); err != nil { // it may be a thread's ID
		return err
	}
	rows, err := tx.DeleteThreads(session)
	tx.AfterCommit(func() {
		for _, row := range rows {
			r.feeds.announceDeleted(store.Ref{Workspace: tx.Workspace, ID: row.ID})
		}
	})
	return err
}
