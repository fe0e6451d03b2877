package runner

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// progress is where a session stands. With the transcript, it is all that a
// server needs to go on. Its JSON is a stored format.
type progress struct {
	// Events and Messages are the last seq of the history and of the transcript.
	Events   int64 `json:"events"`
	Messages int64 `json:"messages"`
	// Queued counts the messages that wait for the turn's next step.
	Queued      int `json:"queued,omitempty"`
	QueuedBytes int `json:"queued_bytes,omitempty"`
	// Owed is set while the agent has yet to answer the transcript.
	Owed bool `json:"owed,omitempty"`
	// Stop is why the turn has ended, if it is not simply done.
	Stop string `json:"stop,omitempty"`
	// Calls are those without a result, in the order in which they were made.
	Calls []*call `json:"calls,omitempty"`
	// Request is the request to a model that has started and not ended.
	Request *request `json:"request,omitempty"`
	// Uncollected is set when a tool may have left outputs.
	Uncollected bool `json:"uncollected,omitempty"`
	// Interrupts counts them among replicas, so that the holder learns of one that another has stored.
	Interrupts int64 `json:"interrupts,omitempty"`
	// Losses counts the workers in a row that have gone without giving a result.
	Losses int `json:"losses,omitempty"`

	Notices notices    `json:"notices,omitzero"`
	Brood   brood      `json:"brood,omitzero"`
	Child   *childhood `json:"child,omitempty"`

	Outside outsideProgress `json:"outside,omitzero"`

	Setbacks setbacks `json:"setbacks,omitzero"`
	Context  filling  `json:"context,omitzero"`
	Chain    chain    `json:"chain,omitzero"`
	// Denials counts the reviewer's in a row, in this turn.
	Denials int `json:"denials,omitempty"`

	Usage    model.Usage   `json:"usage,omitzero"`
	Cost     model.Cost    `json:"cost,omitempty"`
	Unpriced bool          `json:"unpriced,omitempty"`
	Active   time.Duration `json:"active,omitempty"`
}

type request struct {
	// ID is that of the span's start.
	ID          string `json:"id"`
	Interrupted bool   `json:"interrupted,omitempty"`
}

// setbacks count what has gone wrong since the last whole reply.
type setbacks struct {
	Failures  int `json:"failures,omitempty"`
	Overflows int `json:"overflows,omitempty"`
	CutShort  int `json:"cut_short,omitempty"`
	// RetryAt is when the next attempt is due, while the session is rescheduling.
	RetryAt time.Time `json:"retry_at,omitzero"`
}

// session is one that is open in a transaction. Its methods keep the first error
// for save, so that a change reads as a list of what happens.
type session struct {
	*store.Session
	progress
	r   *Runner
	tx  *store.Tx
	err error
	// stored is how many events it had when it was opened.
	stored int64
	kin    *relatives
	// wasBusy is as of its place in the line.
	wasBusy bool
}

func (r *Runner) open(tx *store.Tx, id string) (*session, error) {
	row, err := loadRow(tx, id)
	if err != nil {
		return nil, err
	}
	return r.sessionOf(tx, row)
}

func (r *Runner) sessionOf(tx *store.Tx, row *store.Session) (*session, error) {
	s := &session{Session: row, r: r, tx: tx}
	err := json.Unmarshal(row.Progress, &s.progress)
	s.stored, s.wasBusy = s.Events, s.busy()
	return s, err
}

func (s *session) ref() store.Ref { return store.Ref{Workspace: s.tx.Workspace, ID: s.ID} }

// ok keeps an error, and reports whether all has gone well so far.
func (s *session) ok(err error) bool {
	if s.err == nil {
		s.err = err
	}
	return s.err == nil
}

func (s *session) encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	s.ok(err)
	return data
}

// saveRow stores the state that goes with the new events, which are streamed once all is on disk.
func (s *session) saveRow() error {
	s.keepWorker()
	s.keepPlace()
	s.tick()
	if s.Progress = s.encode(&s.progress); s.err != nil {
		return s.err
	}
	if feeds, ref, last := &s.r.feeds, s.ref(), s.Events; last > s.stored {
		s.tx.AfterCommit(func() { feeds.announce(ref, last) })
	}
	return s.putRow()
}

// tick returns a time later than any that the session has had, even if the clock is set back:
// clients tell by these times which calls an interrupt has ended.
func (s *session) tick() time.Time {
	passed := max(wire.Now().Sub(s.UpdatedAt), time.Microsecond)
	if s.Status == wire.Running {
		s.Active += passed
	}
	s.UpdatedAt = s.UpdatedAt.Add(passed)
	return s.UpdatedAt
}

// emit adds an event that has taken effect.
func (s *session) emit(e wire.Event) wire.Event {
	e.ProcessedAt = new(s.tick())
	return s.append(e)
}

func (s *session) append(e wire.Event) wire.Event {
	if e.ID == "" {
		e.ID = newEventID()
	}
	e = s.threadEvent(e)
	s.Events++
	row := store.Event{Seq: s.Events, ID: e.ID, Type: e.Type, Body: s.encode(&e)}
	if e.ProcessedAt != nil {
		row.Processed = *e.ProcessedAt
	}
	if s.err == nil {
		s.err = s.tx.PutEvent(s.ID, row)
	}
	return e
}

func newEventID() string { return wire.NewID("sevt") }

func (s *session) event(seq int64) (e wire.Event) {
	if body, err := s.tx.EventBody(s.ID, seq); s.ok(err) {
		s.ok(json.Unmarshal(body, &e))
	}
	return e
}

// remember adds a message to the transcript.
func (s *session) remember(message model.Message) {
	s.Messages++
	s.Context.add(message)
	s.Outside.note(s.Messages, message)
	s.rewrite(s.Messages, message)
}

func (s *session) rewrite(seq int64, message model.Message) {
	if body := s.encode(&message); s.err == nil {
		s.err = s.tx.PutInTranscript(s.ID, store.Entry{Seq: seq, Body: body})
	}
}

// admit moves the queued messages to the transcript. No call may be open.
func (s *session) admit() {
	if s.Queued == 0 {
		return
	}
	entries, err := s.tx.Dequeue(s.ID)
	s.ok(err)
	for _, entry := range entries {
		var message model.Message
		s.ok(json.Unmarshal(entry.Body, &message))
		s.remember(message)
		if e := s.event(entry.Seq); e.ProcessedAt == nil { // a notice's has its time
			e.ProcessedAt = new(s.tick())
			s.ok(s.tx.SetProcessed(s.ID, entry.Seq, *e.ProcessedAt, s.encode(&e)))
		}
	}
	s.Queued, s.QueuedBytes, s.Notices = 0, 0, notices{}
	s.Owed, s.Stop = true, ""
}

func (s *session) busy() bool { return s.Status == wire.Running || s.Status == wire.Rescheduling }

// hasWork reports whether the session can go on without its client.
func (s *session) hasWork() bool {
	return s.Outside.halting() || s.dueCall() != nil || len(s.Calls) == 0 && (s.Owed || s.Queued > s.Notices.Quiet)
}

func (s *session) setStatus(status, event string) {
	if s.Status != status {
		s.emit(wire.Event{Type: event})
		s.Status = status
	}
}

// rouse sets an idle session running.
func (s *session) rouse() {
	if s.Parent != "" {
		s.rouseThread()
		return
	}
	s.setStatus(wire.Running, wire.StatusRunning)
	s.findDriver()
}

// rest reports the session idle.
func (s *session) rest() {
	if s.Parent != "" {
		s.restThread(s.idleEvent())
		return
	}
	idle := s.restPrimary(s.idleEvent())
	if s.busy() {
		s.emit(wire.Event{Type: wire.SessionUsed, Usage: new(s.usage()), Budget: s.encode(s.Budget)})
	}
	s.emit(idle)
	s.Status = wire.Idle
}

// idleEvent says why a thread has nothing to do, and closes its turn unless that will go on.
func (s *session) idleEvent() wire.Event {
	reason, details := wire.StopReason{Type: wire.EndTurn}, "null"
	switch {
	case len(s.Calls) > 0:
		reason.Type = wire.RequiresAction
		for _, c := range slices.DeleteFunc(slices.Clone(s.Calls), func(c *call) bool { return c.State == ready && !s.isWorkers(c) }) {
			reason.EventIDs = append(reason.EventIDs, c.ID)
		}
	case s.Stop == wire.Refusal:
		reason.Type, details = s.Stop, `{"type":"refusal","category":null,"explanation":null}`
	case s.Stop != "":
		reason.Type = s.Stop
	}
	if reason.Type != wire.RequiresAction && reason.Type != wire.BudgetReached {
		s.endTurn()
	}
	return wire.Event{Type: wire.StatusIdle, StopReason: &reason, StopDetails: json.RawMessage(details)}
}

// warn reports a failure that the turn outlives.
func (s *session) warn(failure wire.Failure) {
	failure.RetryStatus.Type = "retrying"
	s.emit(wire.Event{Type: wire.SessionError, Error: &failure})
}

// fail ends the turn. What was queued joins the transcript, so the next turn sees it.
func (s *session) fail(kind, message string) { s.failWith(wire.Failure{Type: kind, Message: message}) }

func (s *session) failWith(failure wire.Failure) {
	failure.RetryStatus.Type = "exhausted"
	s.emit(wire.Event{Type: wire.SessionError, Error: &failure})
	s.endTurn()
	s.closeCalls("This call was not run: "+failure.Message, func(*call) bool { return true })
	s.admit()
	s.Owed, s.Stop, s.Setbacks = false, wire.RetriesExhausted, setbacks{}
}

func (s *session) usage() wire.SessionUsage {
	usage := wire.SessionUsage{
		ActiveSeconds: s.Active.Seconds(), Input: s.Usage.Input, Output: s.Usage.Output, CacheRead: s.Usage.CacheRead,
		CacheCreation: wire.CacheCreation{FiveMinutes: s.Usage.CacheWrite},
	}
	if !s.Unpriced {
		usage.ListCost = wire.Cents(int64((s.Cost + model.Cent/2) / model.Cent))
	}
	return usage
}

// spent reports whether a budget leaves nothing to spend.
func (s *session) spent(budget *wire.Budget) bool {
	return budget != nil && (s.Unpriced || s.Cost >= model.Cost(budget.Cents())*model.Cent)
}
