package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/paddock/paddock/internal/server/box"
)

// noTimeout leaves a call's time to the tool and to the policy.
const noTimeout = 365 * 24 * time.Hour

// session is one that is being served.
type session struct {
	*worker
	id    string
	lease *lease
	log   *slog.Logger
	// When winding ends no call starts.
	winding context.Context

	// calling is held during a call, and guards what follows.
	calling sync.Mutex
	box     *box.Visitor
	// unfit, if set, is the answer to every call.
	unfit error
}

// handle serves an item until its session is idle, its lease is lost, or either side asks for a stop.
func (w *worker) handle(stopping context.Context, work *anthropic.BetaSelfHostedWork) {
	s := &session{worker: w, id: work.Data.ID, lease: w.newLease(work), log: w.log.With("work", work.ID, "session", work.Data.ID)}
	ctx, end := context.WithCancelCause(context.Background())
	defer end(nil)
	var wind func()
	s.winding, wind = context.WithCancel(stopping)
	defer wind()
	context.AfterFunc(s.winding, func() {
		defer time.AfterFunc(w.Shutdown, func() { end(nil) }).Stop()
		s.calling.Lock()
		defer s.calling.Unlock()
		end(nil) // the SDK still sends the last result
	})

	var err error
	if work.Data.Type == "session" { // a health check only has to be stopped
		if err = s.lease.renew(ctx); err == nil {
			err = s.serveLeased(ctx, end, wind)
		}
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		s.log.Warn("a session is no longer served", "cause", err)
	}
	if !errors.Is(err, errLost) {
		if err := s.lease.release(); err != nil && !isFinal(err) {
			s.log.Warn("the work cannot be stopped, so its lease has to run out", "error", err)
		}
	}
	s.log.Info("a session is given back")
}

// serveLeased keeps the lease until the sandbox has ended and the last result has been sent.
func (s *session) serveLeased(ctx context.Context, end context.CancelCauseFunc, wind func()) error {
	keeping, stop := context.WithCancel(context.Background())
	kept := make(chan error, 1)
	go func() {
		err := s.lease.keep(keeping, wind)
		end(err)
		kept <- err
	}()
	go s.watchIdle(keeping, wind)
	err := s.serve(ctx, func() { end(nil) })
	stop()
	if cause := <-kept; !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

func (s *session) serve(ctx context.Context, evict func()) error {
	dir, leave, err := s.homes.enter(s.id, evict)
	if err != nil {
		return err
	}
	defer leave()
	about, err := s.client.Beta.Sessions.Get(ctx, s.id, anthropic.BetaSessionGetParams{}, s.lease.auth, option.WithRequestTimeout(time.Minute))
	if err != nil || about == nil {
		return errors.Join(errors.New("the session cannot be read"), err)
	}
	if s.box, err = s.boxes.Visit(s.id, dir); err != nil {
		return err
	}
	defer s.closeBox()
	if len(about.Resources) > 0 {
		s.unfit = fmt.Errorf("it has a resource of the type %.50q, and this worker mounts none", about.Resources[0].Type)
		s.log.Warn("a session's calls are refused", "cause", s.unfit)
	} else {
		s.addSkills(ctx, about.Agent.Skills, dir)
	}
	return s.runTools(ctx)
}

func (s *session) closeBox() {
	s.calling.Lock()
	defer s.calling.Unlock()
	s.box.Close()
}

func (s *session) runTools(ctx context.Context) error {
	var tools []anthropic.BetaTool
	for _, offer := range box.Tools() {
		tools = append(tools, tool{s, offer.Name})
	}
	runner := s.client.Beta.Sessions.Events.NewToolRunner(ctx, s.id, anthropic.SessionToolRunnerOptions{
		Tools: tools, MaxIdle: &s.Idle, ToolTimeout: noTimeout, Logger: s.worker.log, RequestOptions: []option.RequestOption{s.lease.auth},
	})
	defer runner.Close()
	for runner.Next() {
		call := runner.Current()
		s.log.Info("a call has ended", "tool", call.Name, "call", call.ToolUseID, "is_error", call.IsError, "sent", call.Posted)
	}
	if err := runner.Err(); !errors.Is(err, anthropic.ErrIdleTimeout) && !errors.Is(err, anthropic.ErrSessionTerminated) {
		return err
	}
	return nil
}
