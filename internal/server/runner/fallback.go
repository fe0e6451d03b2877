package runner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

// retriesBeforeFallback stands for mostRetries while another entry could go on.
const retriesBeforeFallback = 2

// chain says how far a turn has come down the agent's fallbacks. Its JSON is a stored format.
type chain struct {
	// Entry is 0 for the agent's own model and runtime.
	Entry    int            `json:"entry,omitempty"`
	Attempts []wire.Attempt `json:"attempts,omitempty"`
}

// acting returns the agent with the model and the runtime of the current entry. Every harness goes by it.
func (s *session) acting() wire.SessionAgent {
	agent := s.agent()
	return agent.As(s.Chain.Entry)
}

// startRequest stores the start of a request to the current entry's model.
func (s *session) startRequest() {
	agent := s.agent()
	s.Request = &request{ID: s.emit(wire.Event{Type: wire.RequestStart, Entry: new(agent.Entry(s.Chain.Entry))}).ID}
}

// endTurn gives the next turn the first entry again.
func (s *session) endTurn() { s.Chain = chain{} }

// unfit says why an entry cannot run this session.
func (s *session) unfit(acting wire.SessionAgent) error {
	if _, err := s.r.Models.Info(acting.Model.ID); err != nil {
		return err
	}
	if err := s.runtimeFits(acting); err != nil {
		return err
	}
	if s.root().Budget != nil || s.r.Config.Workspace(s.tx.Workspace).SpendingCapUSD != nil {
		return s.r.Models.Priced(acting.Model.ID)
	}
	return nil
}

// whollyUnfit returns why an agent's own entry cannot run, unless it or another can.
func (s *session) whollyUnfit(agent wire.SessionAgent) error {
	err := s.unfit(agent)
	for index := 1; err != nil && index <= len(agent.Fallbacks); index++ {
		if s.unfit(agent.As(index)) == nil {
			return nil
		}
	}
	return err
}

// successor returns the next entry that is fit, or 0, and those that it has passed over.
func (s *session) successor(agent *wire.SessionAgent) (index int, skipped []wire.Attempt) {
	for index = s.Chain.Entry + 1; index <= len(agent.Fallbacks); index++ {
		err := s.unfit(agent.As(index))
		if err == nil {
			return index, skipped
		}
		skipped = append(skipped, wire.Attempt{Entry: agent.Entry(index), Cause: wire.Skipped, Message: err.Error()})
	}
	return 0, skipped
}

// skipUnfit leaves an entry that cannot run, before its harness starts. It reports whether it has.
func (s *session) skipUnfit() bool {
	agent := s.agent()
	if len(agent.Fallbacks) == 0 || len(s.Calls) > 0 || s.Outside.Turn != nil {
		return false
	}
	err := s.unfit(agent.As(s.Chain.Entry))
	if err != nil {
		s.setBack(&model.Error{Fault: wire.Skipped, Message: err.Error()}, nil)
	}
	return err != nil
}

// noteAttempt keeps a failure of the current entry, if the agent has others.
func (s *session) noteAttempt(agent *wire.SessionAgent, failure *model.Error) {
	if len(agent.Fallbacks) == 0 {
		return
	}
	if s.Setbacks.Failures+s.Setbacks.Overflows == 0 { // its model has answered since its earlier failures
		s.Chain.Attempts = slices.DeleteFunc(s.Chain.Attempts, func(a wire.Attempt) bool {
			return a.Index == s.Chain.Entry && a.Cause != string(harnessFault)
		})
	}
	s.Chain.Attempts = append(s.Chain.Attempts, wire.Attempt{Entry: agent.Entry(s.Chain.Entry), Cause: string(failure.Fault), Message: clip(failure.Message, 2000)})
}

// fallBack notes a failure, and reports whether the next entry has taken over.
func (s *session) fallBack(failure *model.Error, kind string) bool {
	agent := s.agent()
	s.noteAttempt(&agent, failure)
	next, skipped := s.successor(&agent)
	if next == 0 || stops(failure) || s.mayRetry(failure, retriesBeforeFallback) {
		return false
	}
	s.Chain = chain{Entry: next, Attempts: append(s.Chain.Attempts, skipped...)}
	s.Setbacks, s.Outside.Restarts = setbacks{}, 0
	s.closeLeftovers()
	s.closeCalls("interrupted: the agent failed before this call had a result, and it was not run.", func(*call) bool { return true })
	s.Owed = true
	s.warn(wire.Failure{Type: kind, Message: failure.Message + "; going on with " + describe(agent.Entry(next)), Attempts: s.Chain.Attempts})
	return true
}

// stops reports a failure that no other entry is tried after.
func stops(failure *model.Error) bool {
	return failure.Fault == model.Malformed || failure.Fault == model.Cancelled
}

// giveUp ends the turn, with every attempt if the agent has fallbacks.
func (s *session) giveUp(failure *model.Error, kind, message string) {
	attempts := s.Chain.Attempts
	if len(attempts) > 0 && !stops(failure) {
		agent := s.agent()
		_, skipped := s.successor(&agent)
		attempts = append(attempts, skipped...)
	}
	lines := []string{message}
	if len(attempts) > 1 {
		lines = append(lines, "The attempts:")
		for i, a := range attempts {
			lines = append(lines, fmt.Sprintf("%d. %s: %s: %s", i+1, describe(a.Entry), a.Cause, a.Message))
			// An entry that was left for its size would be left again in each turn.
			s.Context.Overflowed = s.Context.Overflowed || a.Cause == string(model.ContextSize) && a.Index < s.Chain.Entry
		}
	}
	s.failWith(wire.Failure{Type: kind, Message: strings.Join(lines, "\n"), Attempts: attempts})
}

func describe(entry wire.Entry) string {
	if entry.Runtime == wire.BuiltinRuntime {
		return entry.Model
	}
	return entry.Model + " in " + entry.Runtime
}
