package runner

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

// The types of a session.error.
const (
	unknownError  = "unknown_error"
	requestFailed = "model_request_failed_error"
	billingError  = "billing_error"
)

const (
	// mostRetries follow a request's first attempt, and mostOverflows bounds the compactions for one reply.
	mostRetries   = 6
	mostOverflows = 4
	longestPause  = 10 * time.Minute
)

var errorTypes = map[model.Fault]string{
	model.RateLimited: "model_rate_limited_error", model.Overloaded: "model_overloaded_error", model.Billing: billingError,
	harnessFault: unknownError,
}

// mayRetry reports whether the current entry gets another attempt, if it may have so many.
func (s *session) mayRetry(failure *model.Error, retries int) bool {
	return failure.Retryable() && s.Setbacks.Failures < retries && failure.RetryAfter <= longestPause
}

// setBack is where every harness reports a failure. It decides what follows: a retry, the next entry with a
// new harness, or the turn's end. fresh are the messages that were new in the request, if they are known.
func (s *session) setBack(failure *model.Error, fresh []entry) {
	kind, message := cmp.Or(errorTypes[failure.Fault], requestFailed), failure.Message
	switch {
	case s.fallBack(failure, kind):
		return
	case s.mayRetry(failure, mostRetries):
		pause := time.Duration(s.r.RetryDelay) << s.Setbacks.Failures
		pause -= rand.N(pause/4 + 1) // so that sessions which failed together do not return together
		s.Setbacks.Failures++
		s.Setbacks.RetryAt = wire.Now().Add(max(pause, failure.RetryAfter))
		s.warn(wire.Failure{Type: kind, Message: message})
		s.setStatus(wire.Rescheduling, wire.StatusRescheduled)
		return
	case failure.Fault == model.ContextSize && s.Setbacks.Overflows < mostOverflows && s.Context.Answered > 0:
		s.Setbacks.Overflows++
		s.Context.Overflowed = true
		return
	case failure.Fault == model.ContextSize:
		s.Context.Answered = s.Messages // so that a later turn may cut them down
		message += "; the new messages are too long for the model by themselves"
	case failure.Fault == model.Malformed && s.withdrawMedia(fresh):
		message += "; the new images and documents were taken out of the conversation, in case they were the cause"
	}
	s.giveUp(failure, kind, message)
}

// withdrawMedia keeps a file that the model cannot read from ending every later turn too.
func (s *session) withdrawMedia(entries []entry) (withdrawn bool) {
	for _, e := range entries {
		found := false
		message := mapBlocks(e.Message, func(block wire.Block) wire.Block {
			if mediaTypes[block.Type] == nil {
				return block
			}
			found = true
			return wire.Text("[The model's provider refused the " + block.Type + " that was here.]")
		})
		if found {
			s.rewrite(e.seq, message)
			withdrawn = true
		}
	}
	return withdrawn
}

// mapBlocks returns a copy of a message with each block replaced, also in results.
func mapBlocks(message model.Message, change func(wire.Block) wire.Block) model.Message {
	parts := message.Parts
	message.Parts = nil
	for _, part := range parts {
		if part.Block != nil {
			part.Block = new(change(*part.Block))
		} else if result := part.Result; result != nil {
			part.Result = &model.Result{CallID: result.CallID, IsError: result.IsError}
			for _, block := range result.Content {
				part.Result.Content = append(part.Result.Content, change(block))
			}
		}
		message.Parts = append(message.Parts, part)
	}
	return message
}
