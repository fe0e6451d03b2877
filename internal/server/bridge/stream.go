package bridge

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/tools/spec"
)

const (
	longestText  = 1 << 20
	longestInput = 4 << 20
	longestName  = 256
	mostImages   = 16
	mostCalls    = 256 // that are open at once
	mostThreads  = 64  // likewise
	// mostQueued is how many bytes of events may wait for their reader, or be held for open calls.
	mostQueued = 16 << 20
)

// stream is a Conn's events. It keeps the promises that the kinds make, whatever a harness sends: it bounds each event,
// drops what belongs to no open turn, thread or call, and ends what is left open.
type stream struct {
	events chan Event
	closed chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	queue   []Event
	queued  int
	// over means that nothing more is queued.
	over    bool
	inTurn  bool
	calls   []Event
	threads []Event
}

func newStream() *stream {
	s := &stream{events: make(chan Event), closed: make(chan struct{})}
	s.changed.L = &s.mu
	go s.deliver()
	return s
}

// Events is Conn's.
func (s *stream) Events() <-chan Event { return s.events }

func (s *stream) deliver() {
	defer close(s.events)
	for {
		s.mu.Lock()
		for len(s.queue) == 0 && !s.over {
			s.changed.Wait()
		}
		if len(s.queue) == 0 {
			s.mu.Unlock()
			return
		}
		next := s.queue[0]
		s.queue[0], s.queue, s.queued = Event{}, s.queue[1:], s.queued-next.size()
		s.changed.Broadcast()
		s.mu.Unlock()
		select {
		case s.events <- next:
		case <-s.closed:
			return
		}
	}
}

// begin opens a turn. Call it before the prompt is sent.
func (s *stream) begin() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.over:
		return errEnded
	case s.inTurn:
		return errors.New("a turn is running")
	}
	s.inTurn = true
	return nil
}

// running reports whether a turn is open.
func (s *stream) running() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inTurn && !s.over
}

// call returns an open call's first event, or one without a kind.
func (s *stream) call(id string) Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.callAt(id); i >= 0 {
		return s.calls[i]
	}
	return Event{}
}

func (s *stream) callAt(id string) int {
	return slices.IndexFunc(s.calls, func(e Event) bool { return e.Call.ID == id })
}

func (s *stream) threadAt(id string) int {
	return slices.IndexFunc(s.threads, func(e Event) bool { return e.Thread == id })
}

// pace waits while the reader of the events is far behind. Call it for each line, with no lock held.
func (s *stream) pace() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.queued > mostQueued && !s.over {
		s.changed.Wait()
	}
}

// emit never waits. A ToolEnd needs only the ID of its Call. After an error the harness must be ended.
func (s *stream) emit(e Event) error {
	if err := e.bound(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over || !s.inTurn {
		return nil
	}
	call, thread := s.callAt(e.Call.ID), s.threadAt(e.Thread)
	switch e.Kind {
	case ThreadStart:
		if thread >= 0 || e.Thread == "" {
			return nil
		} else if len(s.threads) == mostThreads {
			return fmt.Errorf("the harness runs more than %d subagents at once", mostThreads)
		}
		if s.threadAt(e.Parent) < 0 {
			e.Parent = ""
		}
		s.threads = append(s.threads, Event{Thread: e.Thread, Parent: e.Parent})
	case ThreadEnd:
		if thread < 0 {
			return nil
		}
		s.settle(e.Thread, e.Stop)
		s.threads = slices.DeleteFunc(s.threads, func(open Event) bool { return open.Thread == e.Thread })
	case ToolStart, Permission:
		if call >= 0 && e.Kind == ToolStart {
			return nil
		} else if call >= 0 {
			e.Thread = s.calls[call].Thread
			break
		}
		held := e.size()
		for _, open := range s.calls {
			held += open.size()
		}
		if len(s.calls) == mostCalls || held > mostQueued {
			return errors.New("the harness has too many calls open at once")
		}
		if thread < 0 { // a call is never hidden
			e.Thread = ""
		}
		s.calls = append(s.calls, e)
	case ToolEnd:
		if call < 0 {
			return nil
		}
		e.Thread, e.Call = s.calls[call].Thread, s.calls[call].Call
		s.calls = slices.Delete(s.calls, call, call+1)
	case TurnEnd:
		s.settle("", e.Stop)
		s.inTurn = false
	default:
		if e.Thread != "" && thread < 0 {
			return nil
		}
	}
	s.push(e)
	return nil
}

// settle ends the calls and the subagents that a thread has left open.
func (s *stream) settle(thread string, stop Stop) {
	for {
		i := slices.IndexFunc(s.threads, func(e Event) bool { return e.Parent == thread })
		if i < 0 {
			break
		}
		child := s.threads[i].Thread
		s.threads = slices.Delete(s.threads, i, i+1)
		s.settle(child, stop)
		end := Event{Kind: ThreadEnd, Thread: child, Stop: StopInterrupted}
		if stop == StopError {
			end.Stop, end.Text = StopError, "the subagent's parent has failed"
		}
		s.push(end)
	}
	state, why := spec.Error, "[the harness has given no result for this call]"
	if stop == StopInterrupted {
		state, why = spec.Cancelled, "[the turn was interrupted before this call had a result]"
	}
	s.calls = slices.DeleteFunc(s.calls, func(e Event) bool {
		if e.Thread == thread {
			s.push(Event{Kind: ToolEnd, Thread: thread, Call: e.Call, State: state, Text: why})
		}
		return e.Thread == thread
	})
}

func (s *stream) push(e Event) {
	s.queue, s.queued = append(s.queue, e), s.queued+e.size()
	s.changed.Broadcast()
}

var errNoPermission = errors.New("without the permission that its rule needs, and has been stopped")

// errUnasked ends a harness that has broken a rule, so that this cannot go on unseen.
func errUnasked(call Call) error {
	return fmt.Errorf("the harness has run %s %w", call.Name, errNoPermission)
}

// fail ends the events with Failed, unless they have been closed.
func (s *stream) fail(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.over {
		s.settle("", StopError)
		s.push(Event{Kind: Failed, Text: clip(cause.Error(), 2*longestReason), Unasked: errors.Is(cause, errNoPermission)})
		s.over = true
	}
}

// close drops the events that have not been read. Call it before the process is stopped, also when Open fails.
func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.closed:
	default:
		close(s.closed)
	}
	s.over, s.queue = true, nil
	s.changed.Broadcast()
}

type object = map[string]any

// encode is for values that cannot fail to be marshalled.
func encode(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}
