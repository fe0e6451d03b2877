package main

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/supervisor"
)

// ends returns the exit that a signal calls for, or nil.
func ends(received os.Signal) error {
	switch number, _ := received.(syscall.Signal); number {
	case syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGPIPE: // a closed output shows in the write's error
		return nil
	default:
		return exit{status: 128 + int(number)}
	}
}

// start lets a signal end a pull or a boot.
func start(host supervisor.Host, request supervisor.Request, signals <-chan os.Signal) (s *supervisor.Supervisor, err error) {
	ctx, interrupt := context.WithCancelCause(context.Background())
	defer interrupt(nil)
	started := make(chan struct{})
	go func() {
		defer close(started)
		s, err = supervisor.StartUntil(ctx, host, request)
	}()
	for {
		select {
		case <-started:
			if ctx.Err() == nil {
				return s, err
			} else if err == nil {
				s.Close()
			}
			return nil, context.Cause(ctx)
		case received := <-signals:
			if end := ends(received); end != nil {
				interrupt(end)
			}
		}
	}
}

// watch interrupts the work on a signal, or when the sandbox ends. The work may be stuck in a write, so it is not waited for long.
func watch(s *supervisor.Supervisor, signals <-chan os.Signal, work func(context.Context) (json.RawMessage, error)) (json.RawMessage, error) {
	ctx, interrupt := context.WithCancelCause(context.Background())
	defer interrupt(nil)
	var answer json.RawMessage
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = work(ctx)
		done <- err
	}()
	gone, expired, interrupted := s.Link().Done(), s.Expired(), ctx.Done()
	for late := (<-chan time.Time)(nil); ; {
		select {
		case err := <-done:
			return answer, cmp.Or(context.Cause(ctx), s.Err(), err)
		case <-gone:
			interrupt(s.Explain(link.ErrClosed))
		case <-expired:
			interrupt(s.Err())
		case <-interrupted:
			gone, expired, interrupted, late = nil, nil, nil, time.After(lastEvents)
		case <-late:
			return nil, context.Cause(ctx)
		case received := <-signals:
			if end := ends(received); end != nil && ctx.Err() != nil {
				return nil, context.Cause(ctx)
			} else if end != nil {
				interrupt(end)
			} else if received == syscall.SIGTSTP && s.Pause(true) == nil {
				suspend()
				_ = s.Pause(false) // it fails only if the sandbox has gone
			}
		}
	}
}

// suspend stops this process, and returns when it goes on.
func suspend() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
		<-continued
	}
}
