package runner

import (
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/relay"
	"github.com/paddock/paddock/internal/server/wire"
)

// spanPatience is how long the end of a request waits for the harness to tell what the reply was.
const spanPatience = 2 * time.Second

var errNoTurn = errors.New("the session runs no turn")

func (o *outsider) openRelay(ctx context.Context, b *box.Box) error {
	listener, err := b.Listen(ctx)
	if err != nil {
		return err
	}
	o.relay, err = relay.Start(listener, relay.Options{
		Models: o.r.Models, Model: o.agent.Model.ID, Begin: o.beginRequest,
		Until: func() context.Context { return o.turn.Load().ctx },
		Refused: func(why string) {
			if live := o.turn.Load(); live != nil {
				live.refusal.Store(&why)
			}
		},
	})
	return err
}

// closeRelay charges the requests that it cuts off.
func (o *outsider) closeRelay() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		o.relay.Close()
	}()
	for {
		select {
		case chore := <-o.chores:
			chore()
		case <-closed:
			return
		}
	}
}

// beginRequest lets one of the harness's requests go to the model. It holds the request while the session waits for its client
// or for a retry.
func (o *outsider) beginRequest(ctx context.Context) (end func(relay.Outcome), err error) {
	for {
		live := o.turn.Load()
		if live == nil || live.ctx.Err() != nil {
			return nil, errNoTurn
		}
		o.mu.Lock()
		released := o.released
		o.mu.Unlock()
		var span string
		if !o.do(func() { span = o.startSpan(live) }) {
			return nil, errNoTurn
		} else if span != "" {
			return func(outcome relay.Outcome) { o.do(func() { o.endRequest(span, outcome) }) }, nil
		}
		select {
		case <-released:
		case <-live.ctx.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// release has the requests that are held ask again.
func (o *outsider) release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.released)
	o.released = make(chan struct{})
}

// startSpan returns "" if the request may not go now.
func (o *outsider) startSpan(live *liveTurn) (span string) {
	if live.ctx.Err() != nil || o.r.stopping.Err() != nil {
		return ""
	}
	o.endSpans()
	o.inOwnTurn(func(s *session, t *harnessTurn) {
		if span = ""; t.Halted || s.Status != wire.Running {
			return
		} else if !s.maySpend(o.agent.Model.ID) {
			t.Halted, t.Failure, t.Broke = true, nil, true
			return
		}
		agent := s.agent()
		span = s.emit(wire.Event{Type: wire.RequestStart, Entry: new(agent.Entry(s.Chain.Entry))}).ID
		t.Spans, t.Begun, t.Unheard = append(t.Spans, span), true, false
	})
	if o.flush(); o.fence.Err() != nil {
		return ""
	} else if span != "" {
		o.requests++
		o.called, o.previewed = false, ""
	}
	return span
}

func (o *outsider) endRequest(span string, outcome relay.Outcome) {
	reply, failure := model.Reply{Usage: outcome.Usage, Cost: outcome.Cost}, outcome.Failure
	o.requests--
	o.cost += reply.Cost
	o.pending = append(o.pending, func(s *session) { s.charge(o.agent.Model.ID, reply) })
	o.ended = append(o.ended, func(s *session) { s.endSpan(span, reply.Usage, failure != nil) })
	if failure != nil || o.called {
		o.endSpans()
	}
	if failure == nil {
		o.unpaidEvents, o.unpaidBytes, o.leeway = 0, 0, 0
	} else if failure.Retryable() {
		o.leeway = longestPause
	}
	o.inOwnTurn(func(s *session, t *harnessTurn) {
		switch {
		case t.Halted, failure != nil && failure.Fault == model.Cancelled:
		case failure == nil:
			t.Failure, t.Answered, s.Setbacks.Failures = nil, true, 0
		case !modelFailure(failure) || !s.busy():
			t.Failure, t.Counted = failure, false
		case s.wouldRetry(failure):
			// The harness's own next request is the retry, and is held until that is due.
			t.Failure, t.Counted = failure, true
			s.setBack(failure, nil)
		default:
			t.Failure, t.Counted, t.Halted = failure, false, true
		}
	})
}

// endSpans stores the ends that have waited, so that a reply's events lie within its span, as the built-in loop's do.
func (o *outsider) endSpans() {
	o.pending, o.ended = append(o.pending, o.ended...), nil
}

// awaitRequests counts those that the turn's end has cut off.
func (o *outsider) awaitRequests() {
	for o.doChore(); o.requests > 0; {
		(<-o.chores)()
	}
}
