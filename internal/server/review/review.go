// Package review has a model judge what an agent wants to do. Nothing but a model's
// well-formed "allow" on the whole request allows it.
package review

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// MostDenials in a row stop review for a turn.
	MostDenials = 3
	retries     = 2
	mostOutput  = 4096
)

// Decision is what becomes of a request.
type Decision string

// The decisions. Defer leaves the request to a person.
const (
	Allow Decision = "allow"
	Deny  Decision = "deny"
	Defer Decision = "defer"
)

// The grounds of a decision other than Allow. The API has the first two.
const (
	HighRisk      = "high_risk"
	Indeterminate = "indeterminate"
	FixedDenial   = "fixed_denial"
	Stopped       = "review_stopped"
)

// Verdict is the outcome of a review.
type Verdict struct {
	Decision     Decision
	Code, Reason string
	// Model is set if one was asked. Usage and Cost are those of all the tries.
	Model string
	Usage model.Usage
	Cost  model.Cost
}

// Action is a call of a tool, or a connection.
type Action struct {
	Tool      string          `json:"tool,omitempty"`
	MCPServer string          `json:"mcp_server,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	Host      string          `json:"connect_to_host,omitempty"`
	Port      uint16          `json:"port,omitempty"`
}

// Request is an action, and what is known around it.
type Request struct {
	Action Action
	// Asked is what the user has asked for, and Earlier what the agent has done, each with the latest last.
	Asked   []string
	Earlier []Action
	// Partial says that the user has said more than is in Asked.
	Partial bool
	// Instructions are the agent's system prompt.
	Instructions string
	// Denials counts those in a row in this turn.
	Denials int
	// Model judges unless the configuration names one.
	Model string
	// Barred, if set, says why no model may be asked, such as a budget that is spent.
	Barred error
}

// Models is the part of model.Models that a reviewer uses.
type Models interface {
	Info(id string) (model.Info, error)
	Stream(ctx context.Context, request model.Request) (model.Reply, error)
}

// Reviewer keeps nothing between requests.
type Reviewer struct {
	config         Config
	models         Models
	deny           []*regexp.Regexp
	timeout, pause time.Duration
}

func undecided(format string, args ...any) Verdict {
	return Verdict{Decision: Defer, Code: Indeterminate, Reason: fmt.Sprintf(format, args...)}
}

// Review decides on a request. Every failure defers, also the end of ctx.
func (r *Reviewer) Review(ctx context.Context, request Request) Verdict {
	switch reason := r.fixedDenial(request.Action); {
	case reason != "":
		return Verdict{Decision: Deny, Code: FixedDenial, Reason: reason}
	case request.Denials >= MostDenials:
		return Verdict{Decision: Defer, Code: Stopped, Reason: fmt.Sprintf("review has stopped for this turn, after %d denials in a row", MostDenials)}
	case request.Barred != nil:
		return undecided("no model was asked: %v", request.Barred)
	}
	info, err := r.models.Info(cmp.Or(r.config.Model, request.Model))
	if err != nil {
		return undecided("no model was asked: %v", err)
	}
	ask := model.Request{Model: wire.ModelConfig{ID: info.ID}, System: r.instructions(), MostOutput: min(mostOutput, info.Context/4)}
	if info.UsualEffort != "" && slices.Contains(info.Efforts, "low") {
		ask.Model.Effort = &wire.Tagged{Type: "low"} // a call or a connection is waiting
	}
	// No token is shorter than a byte, so an endpoint that cuts a prompt without a word has no cause to.
	data, err := present(request, min(mostShown, int(info.Context-ask.MostOutput)-len(ask.System)-framing))
	if err != nil {
		return undecided("%v", err)
	}
	ask.Messages = []model.Message{model.NewMessage(model.User, wire.Text(data))}
	return r.consult(ctx, ask)
}

func (r *Reviewer) consult(ctx context.Context, ask model.Request) (verdict Verdict) {
	var used model.Usage
	var cost model.Cost
	for try := 0; ; try++ {
		reply, err := r.try(ctx, ask)
		used.Input, used.Output = used.Input+reply.Usage.Input, used.Output+reply.Usage.Output
		used.CacheRead, used.CacheWrite = used.CacheRead+reply.Usage.CacheRead, used.CacheWrite+reply.Usage.CacheWrite
		if cost += reply.Cost; err == nil {
			verdict, err = readAnswer(reply)
		}
		if err != nil && try < retries && r.awaitRetry(ctx, err, r.pause<<try) {
			continue
		} else if err != nil {
			verdict = undecided("no verdict in %d of %d tries: %v", try+1, retries+1, err)
		}
		verdict.Model, verdict.Usage, verdict.Cost = ask.Model.ID, used, cost
		return verdict
	}
}

func (r *Reviewer) try(ctx context.Context, ask model.Request) (model.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	reply, err := r.models.Stream(ctx, ask)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = errors.New("the model has not answered in time")
	}
	return reply, err
}

// awaitRetry reports whether another try is worth making, once it is due.
func (r *Reviewer) awaitRetry(ctx context.Context, err error, pause time.Duration) bool {
	if failure, is := errors.AsType[*model.Error](err); is {
		if !failure.Retryable() || failure.RetryAfter > r.timeout {
			return false
		}
		pause = max(pause, failure.RetryAfter)
	}
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
