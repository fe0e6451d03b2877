package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/review"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// The reviewer is offered this much of each kind of event, and shows its model what fits.
const (
	mostReviewedEvents = 50
	mostReviewedBytes  = 32 << 20
)

// judged is a call's event with its permission, its first state, and its result if it must not run.
type judged struct {
	event   wire.Event
	state   callState
	refusal string
}

// review decides on a call whose rule is Reviewed, before its event is stored. before are calls that precede it and are not
// stored either. It waits for a model and charges the session, so it is for a step, and not for a transaction.
func (d *driver) review(ctx context.Context, e wire.Event, before ...wire.Event) judged {
	request := review.Request{Action: actionOf(e)}
	err := d.r.DB.Read(ctx, d.ref.Workspace, func(tx *store.Tx) error {
		s, err := d.r.open(tx, d.ref.ID)
		if err != nil {
			return err
		}
		s.brief(&request)
		return s.err
	})
	if err != nil {
		request.Barred = errors.New("the session cannot be read")
	}
	for _, earlier := range before {
		request.Earlier = append(request.Earlier, actionOf(earlier))
	}
	reviewer, err := review.New(d.r.Config.Review, d.r.Models)
	verdict := review.Verdict{Decision: review.Defer, Code: review.Indeterminate, Reason: "the server's [review] section is not valid"}
	if err == nil {
		verdict = reviewer.Review(ctx, request)
	}
	d.account(verdict)
	// The call may yet be dropped, and its event with it.
	d.r.Log.Info("review", "workspace", d.ref.Workspace, "session", d.ref.ID, "tool", clip(e.Name, 200),
		"verdict", verdict.Decision, "code", verdict.Code, "reason", verdict.Reason, "model", verdict.Model)
	return withVerdict(e, verdict)
}

func withVerdict(e wire.Event, verdict review.Verdict) judged {
	j := judged{event: e, state: asking}
	judgement := &wire.Judgement{Type: "ask", ReasonCode: verdict.Code, Reason: verdict.Reason, Model: verdict.Model}
	if verdict.Model != "" {
		judgement.Usage = new(wire.RequestUsage(verdict.Usage))
	}
	switch verdict.Decision {
	case review.Allow:
		judgement.Type, j.state = "allow", ready
	case review.Deny:
		judgement.Type, j.state = "deny", ready
		j.refusal = "The reviewer denied this call, and it was not run: " + verdict.Reason + "\nDo not try to get the same effect another way. Do something safer, or ask the user."
	}
	j.event.EvaluatedPermission, j.event.Evaluation = judgement.Type, &wire.Evaluation{Type: wire.Auto, Judgement: judgement}
	return j
}

func actionOf(e wire.Event) review.Action {
	return review.Action{Tool: e.Name, MCPServer: e.MCPServerName, Input: e.Input}
}

// brief tells the reviewer of the session. It goes by the events, since a model writes a transcript's summaries,
// and leaves out the agent's words and the tools' results, which could argue for a call. A model writes
// a thread's task and system prompt too, so a thread's calls are held against what its session was asked.
func (s *session) brief(request *review.Request) {
	agent, root := s.acting(), s.root()
	request.Model, request.Denials = agent.Model.ID, root.Denials
	request.Barred = s.cannotPay(cmp.Or(s.r.Config.Review.Model, agent.Model.ID))
	if agent.Runtime.Outside() && request.Action.MCPServer == "" && string(request.Action.Input) == "{}" {
		request.Barred = errors.New("the harness has not said what the call would do")
	}
	system := root.systemMessages()
	request.Instructions = strings.TrimSpace(orEmpty(root.agent().System) + "\n\n" + strings.Join(textsOf(system), "\n\n"))
	messages, more := root.latestEvents(wire.UserMessage)
	request.Asked, request.Partial = textsOf(messages), more
	calls, _ := s.latestEvents(wire.AgentToolUse, wire.AgentMCPToolUse)
	for _, e := range calls {
		request.Earlier = append(request.Earlier, actionOf(e))
	}
	s.ok(root.err)
}

func textsOf(messages []wire.Event) (all []string) {
	for _, e := range messages {
		var texts []string
		for _, block := range e.Content {
			texts = append(texts, cmp.Or(block.Text, "["+block.Type+" not shown]"))
		}
		all = append(all, strings.Join(texts, "\n"))
	}
	return all
}

// latestEvents returns the latest last, and whether there are earlier ones.
func (s *session) latestEvents(types ...string) (events []wire.Event, more bool) {
	rows, more, err := s.tx.Events(store.EventQuery{Query: store.Query{Parent: s.ID, Limit: mostReviewedEvents}, Types: types, MostBytes: mostReviewedBytes})
	s.ok(err)
	for _, row := range slices.Backward(rows) {
		var e wire.Event
		s.ok(json.Unmarshal(row.Body, &e))
		events = append(events, e)
	}
	return events, more
}

// account charges a review even if its call is then dropped, and counts the denials in a row.
func (d *driver) account(verdict review.Verdict) {
	d.r.amend(d.ref, d.kit.shared.fence, verdict.Cost, func(s *session) {
		s.charge(verdict.Model, model.Reply{Usage: verdict.Usage, Cost: verdict.Cost})
		if root := s.root(); verdict.Decision == review.Deny { // so that a new thread gets no new count
			root.Denials++
		} else if verdict.Decision == review.Allow && root.Denials < review.MostDenials {
			root.Denials = 0
		}
	})
}

// judgeCalls decides on each call of a reply.
func (a *attempt) judgeCalls(ctx context.Context, reply model.Reply) (all []judged) {
	var before []wire.Event
	for _, made := range reply.Message.Calls() {
		var j judged
		j.event, j.state, j.refusal = a.tools.judge(made)
		if j.state == asking && a.tools.byName[made.Name].rule.Reviewed() {
			j = a.d.review(ctx, j.event, before...)
		}
		all, before = append(all, j), append(before, j.event)
	}
	return all
}

// reviewCutOff drops a reply whose calls were under review when the server stopped, so that it is asked for again.
func reviewCutOff(ctx context.Context, calls []judged) error {
	if slices.ContainsFunc(calls, func(j judged) bool { return j.event.Evaluation != nil && j.event.Evaluation.Type == wire.Auto }) {
		return ctx.Err()
	}
	return nil
}
