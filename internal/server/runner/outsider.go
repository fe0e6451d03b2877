package runner

import (
	"context"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/relay"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// Events that come within gathering of each other are stored together, up to mostGathered.
	gathering    = 5 * time.Millisecond
	mostGathered = 64
	// questionPatience is how long the event of a call that should ask waits for that, if nothing else happens.
	questionPatience = 30 * time.Second
	// With no request to the model in between, a harness may send so many events, and so much in them and in previews.
	mostUnpaidEvents = 5000
	mostUnpaidBytes  = 64 << 20
)

// outsider is a running harness. It is part of a kit, so it outlasts a driver: it waits for a confirmation while
// the session is idle. One goroutine stores all that it and its relay report, in the order in which that came.
type outsider struct {
	r     *Runner
	ref   store.Ref
	id    string
	fence *cluster.Fence
	// It was started for these.
	agent   wire.SessionAgent
	spec    box.Spec
	options bridge.Options
	review  func(context.Context, wire.Event, ...wire.Event) judged

	host  *box.Host
	relay *relay.Relay
	conn  bridge.Conn
	// ctx ends when it is told to end, and done is closed when it has, and all is stored.
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}
	// chores are done by its goroutine.
	chores chan func()
	turn   atomic.Pointer[liveTurn]
	// calls counts those that are open.
	calls atomic.Int32

	mu sync.Mutex
	// released is closed, and replaced, when the session may be running again.
	released chan struct{}

	// The rest is its goroutine's.
	pending []record
	// chore has been taken, and waits for the events that came before it.
	chore func()
	cost  model.Cost
	// requests counts those that the relay has under way.
	requests int
	telling
}

// liveTurn is the part of a turn that is not stored.
type liveTurn struct {
	// ctx ends with the turn, or when that is halted. It ends the turn's requests and reviews.
	ctx    context.Context
	cancel context.CancelFunc
	// stored is closed when its end is.
	stored chan struct{}
	// refusal is why the relay has last refused a request.
	refusal atomic.Pointer[string]
}

// ending is why an outsider has ended. Without a cause it was only dismissed.
type ending struct {
	cause string
	again bool
}

func (e ending) Error() string { return e.cause }

func (h *outside) startOutsider(ctx context.Context, options bridge.Options, resume string) (_ *outsider, err error) {
	o := &outsider{
		r: h.d.r, ref: h.d.ref, fence: h.d.kit.shared.fence, id: wire.NewID("proc"), agent: h.agent, spec: h.spec, options: options, review: h.d.review,
		done: make(chan struct{}), chores: make(chan func()), released: make(chan struct{}),
	}
	if o.host, err = h.d.kit.box.Host(ctx); err != nil {
		return nil, err
	}
	o.ctx, o.cancel = context.WithCancelCause(context.Background())
	options.Resume = resume
	if err = o.openRelay(ctx, h.d.kit.box); err == nil {
		options.BaseURL, options.Key = o.relay.BaseURL(), o.relay.Key()
		if o.conn, err = bridge.Open(ctx, h.agent.Runtime.Type, o.host, options); err != nil {
			o.relay.Close()
		}
	}
	if err != nil {
		o.cancel(err)
		return nil, err
	}
	go func() {
		defer close(o.done)
		o.run()
	}()
	return o, nil
}

// is reports whether it is that process, and has not ended. It may be nil.
func (o *outsider) is(id string) bool {
	if o == nil || o.id != id {
		return false
	}
	select {
	case <-o.done:
		return false
	default:
		return true
	}
}

// fits reports whether it may go on. Within a turn only its sandbox and its rules count, since a new start costs the open calls.
func (o *outsider) fits(agent wire.SessionAgent, options bridge.Options, inTurn bool) bool {
	if o.ctx.Err() != nil || o.host.Ended() || !reflect.DeepEqual(agent, o.agent) {
		return false
	}
	return inTurn || !o.host.Outdated() && reflect.DeepEqual(options, o.options)
}

// room is how many bytes of an earlier conversation it is told: about a quarter of its model's context.
func (o *outsider) room() int { return int(min(o.options.Context, 1<<20)) }

// dismiss has it end, and does not wait. It may be nil.
func (o *outsider) dismiss() {
	if o != nil {
		o.cancel(ending{})
	}
}

// end returns when it has ended, and that is stored. It may be nil.
func (o *outsider) end(cause string, again bool) {
	if o != nil {
		o.cancel(ending{cause, again})
		<-o.done
	}
}

func (o *outsider) prompt(ctx context.Context, input bridge.Input) error {
	t := &liveTurn{stored: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancel(o.ctx)
	if !o.do(func() { o.telling = telling{}; o.turn.Store(t) }) {
		return errHarnessEnded
	}
	return o.conn.Prompt(ctx, input)
}

// interrupt reports whether the turn's end has been stored.
func (o *outsider) interrupt(ctx context.Context) bool {
	t := o.turn.Load()
	if t == nil {
		return false
	}
	err := o.conn.Interrupt(ctx)
	if t.cancel(); err != nil {
		return false
	}
	select {
	case <-t.stored:
		return true
	case <-ctx.Done():
	case <-o.done:
	}
	return false
}

// awaitCalls lets the tools that run come to their end, for a server that stops.
func (o *outsider) awaitCalls(ctx context.Context) {
	for o.calls.Load() > 0 && ctx.Err() == nil && o.ctx.Err() == nil {
		interrupt.Sleep(ctx, 20*time.Millisecond)
	}
}

// do has its goroutine do a chore, after the events that have come, and reports whether it has.
func (o *outsider) do(chore func()) bool {
	finished := make(chan struct{})
	select {
	case o.chores <- func() { defer close(finished); chore() }:
		<-finished
		return true
	case <-o.done:
		return false
	}
}

func (o *outsider) run() {
	defer o.leave()
	defer func() {
		if cause := recover(); cause != nil {
			o.r.Log.Error("a harness's events have caused a panic", "session", o.ref.ID, "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			o.pending = nil
			o.cancel(ending{cause: "the server has failed; its log has the cause"})
		}
	}()
	stall := time.Duration(o.r.Config.Runtimes.Stall)
	for o.ctx.Err() == nil {
		var overdue, quiet <-chan time.Time
		switch {
		case len(o.held) > 0:
			overdue = time.After(questionPatience)
		case len(o.ended) > 0:
			overdue = time.After(spanPatience)
		case o.inTurn() && o.calls.Load() == 0 && o.requests == 0:
			quiet = time.After(stall + o.leeway)
		}
		select {
		case e, open := <-o.conn.Events():
			o.take(e, open)
		case o.chore = <-o.chores:
		case <-overdue:
			o.showHeld()
			o.endSpans()
		case <-quiet:
			o.cancel(ending{fmt.Sprintf("the harness has done nothing for %s, and was stopped", stall), true})
		case <-o.ctx.Done():
		}
		o.gather()
		o.doChore()
		o.flush()
	}
}

func (o *outsider) doChore() {
	if chore := o.chore; chore != nil {
		o.chore = nil
		chore()
	}
}

func (o *outsider) inTurn() bool { return o.turn.Load() != nil && !o.over }

// gather takes what else has come. So calls that ask together are one requires_action, and a result precedes the request that has it.
func (o *outsider) gather() {
	for i := 0; i < mostGathered && o.ctx.Err() == nil && !o.over; i++ {
		select {
		case e, open := <-o.conn.Events():
			o.take(e, open)
		case <-time.After(gathering):
			return
		}
	}
}

// leave ends the process, and then stores that.
func (o *outsider) leave() {
	o.conn.Close()
	o.doChore()
	o.closeRelay()
	why, _ := context.Cause(o.ctx).(ending) //nolint:errorlint // it is never wrapped
	closed := stoppedWithHarness
	if o.r.stopping.Err() != nil {
		why, closed = ending{}, stoppedByStop
	}
	if o.inTurn() {
		o.showHeld()
		o.endSpans()
	}
	o.inOwnTurn(func(s *session, _ *harnessTurn) { s.loseTurn(closed, why.cause, why.again) })
	o.flush()
}

// inOwnTurn adds a record for the next flush, which does nothing if the session has left this harness's turn.
func (o *outsider) inOwnTurn(change func(*session, *harnessTurn)) {
	o.pending = append(o.pending, func(s *session) {
		if t := s.Outside.Turn; t != nil && t.Process == o.id {
			change(s, t)
		}
	})
}

// flush stores what is pending, and has the session go on from there.
func (o *outsider) flush() {
	if len(o.pending) == 0 {
		return
	}
	_ = o.r.persist(o.ref, o.fence, func(tx *store.Tx) error { // if it fails, the session is no longer this server's
		if o.cost > 0 {
			if err := tx.Spend(wire.Now(), int64(o.cost)); err != nil {
				return err
			}
		}
		s, err := o.r.open(tx, o.ref.ID)
		if wire.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
		busy, awaited, status := s.busy(), s.awaited(), s.Status
		for _, change := range o.pending {
			change(s)
		}
		o.stored = s.Events
		t, changed := s.Outside.Turn, !slices.Equal(awaited, s.awaited())
		switch {
		case status == wire.Terminated:
		case busy:
			if t == nil || t.Halted || t.Answers != nil || changed || status != s.Status {
				tx.AfterCommit(func() { o.r.stir(o.ref) })
			}
		case s.busy() || s.hasWork() || changed && len(s.Calls) == 0:
			s.rouse()
		case changed:
			s.rest() // again, with what is now waited for
		}
		return s.save()
	})
	o.pending, o.cost = nil, 0
}
