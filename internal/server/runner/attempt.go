package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

// mostCutShort bounds how many replies in a row may reach the model's limit.
const mostCutShort = 3

const goOn = "[Your reply was cut off at the limit on its length. Go on from where it stopped.]"

// attempt is one request to the model: for a reply, or for a summary if the conversation is too long.
type attempt struct {
	*builtin
	info model.Info
	// These are as they were when it started. last is the transcript's last message, and events the history's last seq.
	last      int64
	events    int64
	context   filling
	overflows int

	// The events that a reply's previews stand for.
	messageID, thinkingID string
	previewed             *preview
	// texts are the parts that have had a preview.
	texts []int
}

func (a *attempt) run(ctx context.Context) record {
	if err := a.prepare(ctx, a.last); err != nil {
		if ctx.Err() == nil {
			a.d.r.Log.Error("a request to a model cannot be prepared", "session", a.d.ref.ID, "error", err)
		}
		return a.ended(ctx, model.Reply{}, &model.Error{Fault: model.Broken, Message: "the server cannot prepare the request; its log has the cause"}, nil)
	}
	if plan := a.planCompaction(); plan != nil {
		return a.compact(ctx, plan)
	}
	request := a.request(messagesOf(a.transcript))
	request.OnDelta = a.preview
	reply, err := a.d.r.Models.Stream(ctx, request)
	calls := a.judgeCalls(ctx, reply)
	return a.ended(ctx, reply, cmp.Or(err, reviewCutOff(ctx, calls)), func(s *session) { a.takeReply(s, reply, calls) })
}

func (a *attempt) request(messages []model.Message) model.Request {
	return model.Request{Model: a.agent.Model, System: a.system, Tools: a.tools.offered, Messages: messages}
}

func (a *attempt) preview(delta model.Delta) {
	feeds, ref := &a.d.r.feeds, a.d.ref
	switch {
	case delta.Thinking && a.thinkingID == "":
		a.thinkingID = newEventID()
		feeds.previewStart(ref, wire.AgentThinking, a.thinkingID, a.events)
	case !delta.Thinking && delta.Text != "":
		if a.messageID == "" {
			a.messageID = newEventID()
			a.previewed = feeds.previewStart(ref, wire.AgentMessage, a.messageID, a.events)
		}
		if !slices.Contains(a.texts, delta.Part) {
			a.texts = append(a.texts, delta.Part)
		}
		a.previewed.add(slices.Index(a.texts, delta.Part), delta.Text)
	}
}

// ended records any attempt's end. take stores a reply that is wanted, and ends the span.
func (a *attempt) ended(ctx context.Context, reply model.Reply, err error, take record) record {
	a.d.cost = reply.Cost
	stopped := ctx.Err() != nil
	failure, worded := errors.AsType[*model.Error](err)
	if err != nil && !worded {
		failure = &model.Error{Fault: model.Malformed, Message: err.Error()}
	}
	fresh := a.fresh()
	if err != nil && failure.Fault == model.Malformed {
		a.transcript = nil // some of it may be withdrawn
	}
	return func(s *session) {
		if s.Request == nil {
			return // a commit that seemed to fail has stored it
		}
		s.charge(a.agent.Model.ID, reply)
		switch {
		case s.Request.Interrupted, err != nil && stopped:
			s.endRequest(reply.Usage, true)
		case err != nil:
			s.endRequest(reply.Usage, true)
			s.setBack(failure, fresh)
		default:
			take(s)
		}
	}
}

// fresh returns the end of the transcript, which no reply has followed.
func (a *attempt) fresh() []entry {
	from := slices.IndexFunc(a.transcript, func(e entry) bool { return e.seq > a.context.Answered })
	if from < 0 {
		return nil
	}
	return a.transcript[from:]
}

func (a *attempt) takeReply(s *session, reply model.Reply, verdicts []judged) {
	var texts []wire.Block
	thought := false
	for _, part := range reply.Message.Parts {
		if thought = thought || part.Thinking != nil; part.Block != nil && part.Block.Text != "" {
			texts = append(texts, wire.Text(part.Block.Text))
		}
	}
	if thought {
		s.emit(wire.Event{ID: a.thinkingID, Type: wire.AgentThinking})
	}
	if texts != nil {
		s.emit(wire.Event{ID: a.messageID, Type: wire.AgentMessage, Content: texts})
	}
	s.remember(reply.Message)
	s.Context.answered(s.Messages, reply.Usage)
	calls := reply.Message.Calls()
	refused := map[*call]string{}
	for i, j := range verdicts {
		if c := s.addCall(j.event, calls[i].ID, j.state); j.refusal != "" {
			refused[c] = j.refusal
		}
	}
	s.endRequest(reply.Usage, false)
	for _, c := range slices.Clone(s.Calls) {
		if refusal := refused[c]; refusal != "" {
			s.answer(c, failed(refusal))
		}
	}
	cutShort := s.Setbacks.CutShort + 1
	s.Owed, s.Setbacks = len(calls) > 0, setbacks{}
	switch {
	case reply.Stop == model.Refusal:
		s.closeCalls("The reply was stopped, so this call was not run.", func(*call) bool { return true })
		s.Owed, s.Stop = false, wire.Refusal
	case reply.Stop != model.MaxTokens:
	case cutShort > mostCutShort:
		s.fail(requestFailed, fmt.Sprintf("%d replies in a row have reached the model's limit on tokens; ask for less at once", cutShort))
	default:
		if s.Owed, s.Setbacks.CutShort = true, cutShort; len(calls) == 0 {
			s.remember(model.NewMessage(model.User, wire.Text(goOn)))
		}
	}
}
