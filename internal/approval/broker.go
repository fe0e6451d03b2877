package approval

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	// A sandbox chooses its hosts, so it could raise questions without end.
	maxWaiting    = 16
	maxRemembered = 200
	// quietTime is how long a host is denied at once after nobody answered, so
	// that a client which retries does not wait each time.
	quietTime = 5 * time.Minute
)

// ErrNoSuchQuestion reports an ID that a sandbox does not know.
var ErrNoSuchQuestion = errors.New("that question has already been answered\npaddock approvals lists those that are open")

// Terminal is the sandbox's own terminal.
type Terminal interface {
	// CanAsk reports whether a question would be seen there now.
	CanAsk() bool
	// Ask shows a question until it has an answer, or ctx ends.
	Ask(ctx context.Context, q Question) (Answer, error)
}

// Config says who can be asked, and what an answer does.
type Config struct {
	Sandbox, Workspace string
	Timeout            time.Duration
	// Program, if set, is asked first. Deferred is told when it gives a reason for leaving a question to a person.
	Program  func(context.Context, Inquiry) (Verdict, error)
	Deferred func(q Question, reason string)
	// Watched reports whether someone is watching from another terminal.
	Watched func() bool
	// Save carries out Always.
	Save func(Question) error
	// Settled is told of each outcome.
	Settled func(Question, Outcome)
	// Notify tells the user of a failure.
	Notify func(message string)
}

// Broker holds one sandbox's questions and what has been granted.
type Broker struct {
	config  Config
	ctx     context.Context
	cancel  context.CancelFunc
	working sync.WaitGroup

	mu        sync.Mutex
	terminal  Terminal
	questions []*question
	grants    map[string]Outcome
	watchers  map[chan struct{}]bool
	turn      *turn
}

type question struct {
	Question
	outcome Outcome
	// settled ends when the question stops waiting.
	settled context.Context
	settle  context.CancelFunc
	// retry is when an unanswered question may be asked again.
	retry time.Time
}

// New returns a broker that has no terminal yet.
func New(config Config) *Broker {
	b := &Broker{config: config, grants: map[string]Outcome{}, watchers: map[chan struct{}]bool{}, turn: &turn{}}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	return b
}

// SetTerminal says where later questions are shown.
func (b *Broker) SetTerminal(terminal Terminal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.terminal = terminal
}

// Close leaves every question unanswered, and waits until none is on show.
func (b *Broker) Close() {
	b.mu.Lock()
	b.cancel()
	b.mu.Unlock()
	b.working.Wait()
}

// Ask waits for a decision on a normalised host. Callers that ask about one host
// at the same time share a question.
func (b *Broker) Ask(host string, port uint16) Outcome {
	q, outcome := b.join(Question{Host: host, Port: port})
	if q == nil {
		return outcome
	}
	<-q.settled.Done()
	b.mu.Lock()
	defer b.mu.Unlock()
	return q.outcome
}

// join returns the question to wait for, or else the outcome.
func (b *Broker) join(asked Question) (*question, Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if grant, ok := b.grants[asked.Rule()]; ok {
		if grant.Answer == Once {
			delete(b.grants, asked.Rule())
		}
		return nil, grant
	}
	asked.ID = fmt.Sprintf("%06x", rand.N(1<<24))
	waiting := 0
	for i, q := range b.questions {
		if q.State == Waiting {
			waiting++
		}
		if q.Rule() != asked.Rule() {
			continue
		}
		q.Requests++
		if q.State == Waiting {
			return q, Outcome{}
		}
		if q.State == Refused || time.Now().Before(q.retry) {
			return nil, q.outcome
		}
		asked.ID, asked.Requests = q.ID, q.Requests-1
		b.questions[i] = nil
	}
	b.questions = slices.DeleteFunc(b.questions, func(q *question) bool { return q == nil })
	if b.ctx.Err() != nil {
		return nil, Outcome{By: "the sandbox has ended"}
	}
	if waiting >= maxWaiting {
		return nil, Outcome{By: "too many questions are waiting"}
	}
	if len(b.questions) >= maxRemembered {
		oldest := slices.IndexFunc(b.questions, func(q *question) bool { return q.State != Waiting })
		b.questions = slices.Delete(b.questions, oldest, oldest+1)
	}

	asked.Sandbox, asked.Workspace, asked.State = b.config.Sandbox, b.config.Workspace, Waiting
	asked.Requests++
	asked.Asked = time.Now()
	asked.Expires = asked.Asked.Add(b.config.Timeout)
	q := &question{Question: asked}
	q.settled, q.settle = context.WithCancel(context.Background())
	b.questions = append(b.questions, q)
	b.changed()
	terminal, watched := b.terminal, len(b.watchers) > 0
	b.working.Go(func() { b.pursue(q, asked, terminal, watched) })
	return q, Outcome{}
}

// pursue puts a question to those who can answer it, until someone has.
func (b *Broker) pursue(q *question, asked Question, terminal Terminal, watched bool) {
	ctx, cancel := context.WithDeadline(b.ctx, asked.Expires)
	defer cancel()
	defer context.AfterFunc(q.settled, cancel)()

	if b.config.Program != nil {
		verdict, err := b.consult(ctx, asked)
		if err != nil {
			// Not remembered: the program may work the next time.
			b.lapse(q, "the approvals command failed: "+err.Error(), 0)
			return
		}
		if verdict.Answer != "" {
			b.answerWaiting(q, Outcome{Answer: verdict.Answer, By: "the approvals command", Reason: verdict.Reason})
			return
		}
		if verdict.Reason != "" {
			b.config.Deferred(asked, verdict.Reason)
		}
	}
	atTerminal := terminal != nil && terminal.CanAsk()
	if !atTerminal && !watched && !b.config.Watched() {
		b.lapse(q, nobody, 0)
		return
	}
	if atTerminal {
		if answer, err := terminal.Ask(ctx, asked); err == nil {
			b.answerWaiting(q, Outcome{Answer: answer, By: "the terminal"})
			return
		}
	}
	<-ctx.Done()
	if b.ctx.Err() != nil {
		b.lapse(q, "the command ended before anyone answered", 0)
		return
	}
	b.lapse(q, "nobody answered in "+b.config.Timeout.String(), quietTime)
}

const nobody = "nobody was there to ask"

// Unasked reports that the question was put to no one.
func (o Outcome) Unasked() bool { return o.By == nobody }

func (b *Broker) lapse(q *question, why string, quiet time.Duration) {
	b.mu.Lock()
	if q.State != Waiting || q.outcome.Answer != "" {
		b.mu.Unlock()
		return
	}
	q.State, q.outcome, q.retry = Unanswered, Outcome{By: why, ID: q.ID}, time.Now().Add(quiet)
	asked, outcome := q.Question, q.outcome
	b.changed()
	b.mu.Unlock()
	if !outcome.Unasked() {
		b.config.Settled(asked, outcome)
	}
	q.settle()
}

// answerWaiting takes an answer unless another has come first.
func (b *Broker) answerWaiting(q *question, outcome Outcome) {
	if q.settled.Err() != nil {
		return
	}
	if err := b.settle(q.ID, outcome); err != nil && !errors.Is(err, ErrNoSuchQuestion) {
		b.config.Notify(err.Error())
	}
}

// Answer settles a question, also one that has been denied or has timed out.
func (b *Broker) Answer(id string, answer Answer, by string) error {
	return b.settle(id, Outcome{Answer: answer, By: by})
}

func (b *Broker) settle(id string, outcome Outcome) error {
	answer := outcome.Answer
	if err := answer.Check(); err != nil {
		return err
	}
	b.mu.Lock()
	i := slices.IndexFunc(b.questions, func(q *question) bool { return q.ID == id })
	if i < 0 {
		b.mu.Unlock()
		return ErrNoSuchQuestion
	}
	q := b.questions[i]
	outcome.ID = id
	if answer == Deny {
		q.State, q.outcome = Refused, outcome
	} else {
		if answer != Once || q.State != Waiting {
			b.grants[q.Rule()] = outcome
		}
		if q.State == Waiting {
			q.outcome = outcome
		}
		b.questions = slices.Delete(b.questions, i, i+1)
	}
	asked := q.Question
	b.changed()
	b.mu.Unlock()

	defer q.settle()
	b.config.Settled(asked, outcome)
	if answer == Always {
		if err := b.config.Save(asked); err != nil {
			return fmt.Errorf("%s is allowed for this sandbox, but was not saved: %w", asked.Rule(), err)
		}
	}
	return nil
}

// Questions lists those that wait, and the denied hosts that can still be granted.
func (b *Broker) Questions() []Question {
	b.mu.Lock()
	defer b.mu.Unlock()
	questions := make([]Question, len(b.questions))
	for i, q := range b.questions {
		questions[i] = q.Question
	}
	return questions
}
