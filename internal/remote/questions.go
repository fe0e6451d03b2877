package remote

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/control"
)

// asking holds the watches that an attachment has open.
type asking struct {
	mu      sync.Mutex
	cancels map[context.Context]context.CancelFunc
	running sync.WaitGroup
}

// Answerer settles a question, or returns "" to leave it. Its context ends when
// the question no longer waits.
type Answerer func(context.Context, approval.Question) approval.Answer

// Watch puts each question to answerer, in a goroutine of its own, until ctx ends
// or StopAsking is called. Connections are held from the moment that it returns.
func (s *Sandbox) Watch(ctx context.Context, by string, answerer Answerer) error {
	conn, err := control.Open(ctx, s.Dir, api.Watch, nil, nil)
	if err != nil {
		return describe(s.Entry, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		_ = conn.Close()
		s.asking.mu.Lock()
		defer s.asking.mu.Unlock()
		delete(s.asking.cancels, ctx)
	})
	s.asking.mu.Lock()
	defer s.asking.mu.Unlock()
	if s.asking.cancels == nil {
		s.asking.cancels = map[context.Context]context.CancelFunc{}
	}
	if ctx.Err() == nil {
		s.asking.cancels[ctx] = cancel
	}
	s.asking.running.Go(func() {
		defer cancel()
		open := map[approval.Question]context.CancelFunc{}
		for lists := json.NewDecoder(conn); ; {
			var list []approval.Question
			if lists.Decode(&list) != nil {
				return
			}
			s.follow(ctx, open, list, func(ctx context.Context, q approval.Question) {
				if answer := answerer(ctx, q); answer != "" && ctx.Err() == nil {
					// It fails if somebody else was first. The supervisor reports the rest.
					_ = Call(context.WithoutCancel(ctx), s.Entry, api.Answer, api.AnswerParams{ID: q.ID, Answer: answer, By: by}, nil)
				}
			})
		}
	})
	return nil
}

// follow starts asking the questions that are new, and stops those that are settled.
func (s *Sandbox) follow(ctx context.Context, open map[approval.Question]context.CancelFunc, list []approval.Question, ask func(context.Context, approval.Question)) {
	list = slices.DeleteFunc(list, func(q approval.Question) bool { return q.State != approval.Waiting })
	for i, q := range list {
		// Without what changes while it waits, a question is its own key.
		list[i].Requests, list[i].Asked, list[i].Expires = 0, q.Asked.UTC(), q.Expires.UTC()
		if open[list[i]] == nil {
			ctx, cancel := context.WithCancel(ctx)
			open[list[i]] = cancel
			s.asking.running.Go(func() { ask(ctx, q) })
		}
	}
	for q, cancel := range open {
		if !slices.Contains(list, q) {
			cancel()
			delete(open, q)
		}
	}
}

// AskOn shows the sandbox's questions on a terminal, if that is free now.
func (s *Sandbox) AskOn(terminal approval.Terminal) {
	if !terminal.CanAsk() {
		return
	}
	// It fails only if the sandbox has ended, which the command's start reports.
	_ = s.Watch(context.Background(), "the terminal", func(ctx context.Context, q approval.Question) approval.Answer {
		if !terminal.CanAsk() {
			return ""
		}
		answer, _ := terminal.Ask(ctx, q)
		return answer
	})
}

// StopAsking ends every watch, and waits for the answerers to return.
func (s *Sandbox) StopAsking() {
	s.asking.mu.Lock()
	for _, cancel := range s.asking.cancels {
		cancel()
	}
	s.asking.mu.Unlock()
	s.asking.running.Wait()
}
