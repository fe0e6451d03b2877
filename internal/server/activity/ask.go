package activity

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// A sandbox chooses its hosts, so it could raise questions without end.
	mostWaiting  = 16
	mostStanding = 400
	mostKept     = 500
	// quietTime is how long a host is denied at once after nobody has answered, so that a client which retries does not wait each time.
	quietTime = 5 * time.Minute
	// lookTime is how often a held connection looks for an answer whose signal is lost.
	lookTime = time.Second

	answeredTopic = "approval.answered"
)

// Desk holds connections while a person decides. The store has the questions and the answers.
type Desk struct {
	db      *store.DB
	log     *slog.Logger
	timeout time.Duration

	mu    sync.Mutex
	holds map[string]*hold
}

// hold is this process's connections that wait for one question.
type hold struct {
	waiting int
	// answered is closed at most once.
	answered chan struct{}
	wake     func()
}

// NewDesk returns one whose questions wait for timeout.
func NewDesk(db *store.DB, log *slog.Logger, timeout time.Duration) *Desk {
	d := &Desk{db: db, log: log, timeout: timeout, holds: map[string]*hold{}}
	db.OnSignal(answeredTopic, func(s store.Signal) { d.wake(s.ID) })
	return d
}

// Outcome is how a connection has fared.
type Outcome struct {
	Allowed bool
	// Answer is empty if nobody has given one.
	Answer string
	// Why ends a sentence on a denial.
	Why string
}

func outcomeOf(a *store.Approval) Outcome {
	switch {
	case a.Status == wire.ApprovalWithdrawn:
		return Outcome{Why: "the answer has been withdrawn"}
	case a.Status != wire.ApprovalAnswered:
		return Outcome{Why: "nobody has answered the question on it"}
	case *a.Answer == wire.AllowOnce || *a.Answer == wire.AllowForSession:
		return Outcome{Allowed: true, Answer: *a.Answer}
	}
	return Outcome{Answer: *a.Answer, Why: "a person has denied it for this session"}
}

// Asker asks for a session's holder, and writes only under its fence.
type Asker struct {
	*Desk
	fence *cluster.Fence
}

// Under returns the Asker for a fence, which is nil for a server that is alone.
func (d *Desk) Under(fence *cluster.Fence) Asker { return Asker{d, fence} }

func (d Asker) write(ctx context.Context, workspace string, change func(*store.Tx) error) error {
	return d.db.Write(ctx, workspace, func(tx *store.Tx) error {
		if err := d.fence.Check(tx); err != nil {
			return err
		}
		return change(tx)
	})
}

// Ask waits for a decision, for as long as ctx lasts. Of the question it reads SessionID, Host, Port, Source and Secrets.
func (d Asker) Ask(ctx context.Context, workspace string, question wire.NetworkApproval) Outcome {
	a, outcome, err := d.join(ctx, workspace, question)
	if err == nil && a != nil {
		outcome, err = d.await(ctx, workspace, a)
	}
	if err == nil {
		return outcome
	}
	if _, deleted := errors.AsType[*wire.Error](err); !deleted && ctx.Err() == nil {
		d.log.Error("a question on a connection has failed", "workspace", workspace, "session", question.SessionID, "error", err)
	}
	return Outcome{Why: "nobody could be asked"}
}

var errWouldWrite = errors.New("the store has to change")

// join returns the question to wait for, or else the outcome. Most connections need no write.
func (d Asker) join(ctx context.Context, workspace string, question wire.NetworkApproval) (a *store.Approval, outcome Outcome, err error) {
	step := func(mayWrite bool) func(*store.Tx) error {
		return func(tx *store.Tx) (err error) {
			a, outcome, err = d.find(tx, &store.Approval{NetworkApproval: question}, mayWrite)
			return err
		}
	}
	if err = d.db.Read(ctx, workspace, step(false)); errors.Is(err, errWouldWrite) {
		err = d.write(ctx, workspace, step(true))
	}
	return a, outcome, err
}

func (d *Desk) find(tx *store.Tx, asked *store.Approval, mayWrite bool) (*store.Approval, Outcome, error) {
	now := wire.Now()
	last, err := tx.LatestApproval(asked.SessionID, asked.Target())
	switch {
	case err != nil:
		return nil, Outcome{}, err
	case last == nil:
	case last.Status == wire.ApprovalWaiting:
		return last, Outcome{}, nil
	case last.Owed && !mayWrite:
		return nil, Outcome{}, errWouldWrite
	case last.Owed:
		last.Owed = false
		return nil, outcomeOf(last), tx.PutApproval(last)
	case last.Stands(), last.Status == wire.ApprovalUnanswered && !last.Abandoned && now.Before(last.ExpiresAt.Add(quietTime)):
		return nil, outcomeOf(last), nil
	}
	all, waiting, standing, err := tx.CountApprovals(asked.SessionID)
	switch {
	case err != nil:
		return nil, Outcome{}, err
	case waiting >= mostWaiting:
		return nil, Outcome{Why: "too many questions are waiting"}, nil
	case standing >= mostStanding:
		return nil, Outcome{Why: "the session has had too many answers"}, nil
	case !mayWrite:
		return nil, Outcome{}, errWouldWrite
	}
	asked.ID, asked.CreatedAt = wire.NewID("appr"), now
	if last != nil && last.Answer == nil { // it is put again, so that an answer to it still counts
		asked.ID, asked.CreatedAt = last.ID, last.CreatedAt
	} else if _, err = tx.Session(asked.SessionID); err == nil && all >= mostKept {
		err = tx.DropOldestApproval(asked.SessionID)
	}
	if err != nil {
		return nil, Outcome{}, err
	}
	asked.Type, asked.Status = "network_approval", wire.ApprovalWaiting
	asked.ExpiresAt, asked.Secrets = now.Add(d.timeout), append([]string{}, asked.Secrets...)
	return asked, Outcome{}, tx.PutApproval(asked)
}

func (d Asker) await(ctx context.Context, workspace string, a *store.Approval) (Outcome, error) {
	id, answered := a.ID, d.enter(a.ID)
	patience, cancel := context.WithDeadline(ctx, a.ExpiresAt)
	defer cancel()
	for patience.Err() == nil {
		// An answer may have come before enter.
		err := d.db.Read(ctx, workspace, func(tx *store.Tx) (err error) {
			a, err = tx.Approval(id)
			return err
		})
		if err != nil || a.Status == wire.ApprovalAnswered || a.Status == wire.ApprovalWithdrawn {
			d.leave(id)
			if err != nil {
				return Outcome{}, err
			}
			return d.take(ctx, workspace, a)
		} else if a.Abandoned { // by the last one before this, just as this came
			d.leave(id)
			return d.Ask(ctx, workspace, a.NetworkApproval), nil
		}
		select {
		case <-answered:
			answered = nil
		case <-patience.Done():
		case <-time.After(lookTime):
		}
	}
	if last := d.leave(id); ctx.Err() != nil && !last {
		return Outcome{}, ctx.Err()
	}
	// In a write, so that an answer is either seen here or knows that it is late.
	err := d.write(context.WithoutCancel(ctx), workspace, func(tx *store.Tx) (err error) {
		if a, err = tx.Approval(id); err != nil || a.Answer != nil {
			return err
		}
		a.Status, a.Abandoned = wire.ApprovalUnanswered, ctx.Err() != nil
		return tx.PutApproval(a)
	})
	if err != nil {
		return Outcome{}, err
	} else if ctx.Err() != nil {
		return Outcome{}, ctx.Err()
	}
	return d.take(ctx, workspace, a)
}

// take returns the outcome for a connection that has waited. An answer of once that counts as late is used up by it.
func (d Asker) take(ctx context.Context, workspace string, a *store.Approval) (Outcome, error) {
	if !a.Owed {
		return outcomeOf(a), nil
	}
	return outcomeOf(a), d.write(ctx, workspace, func(tx *store.Tx) error {
		now, err := tx.Approval(a.ID)
		if err != nil {
			return err
		}
		now.Owed = false
		return tx.PutApproval(now)
	})
}

func (d *Desk) enter(id string) <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	h := d.holds[id]
	if h == nil {
		h = &hold{answered: make(chan struct{})}
		h.wake, d.holds[id] = sync.OnceFunc(func() { close(h.answered) }), h
	}
	h.waiting++
	return h.answered
}

func (d *Desk) leave(id string) (last bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	h := d.holds[id]
	if h.waiting--; h.waiting == 0 {
		delete(d.holds, id)
	}
	return h.waiting == 0
}

func (d *Desk) wake(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if h := d.holds[id]; h != nil {
		h.wake()
	}
}
