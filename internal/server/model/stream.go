package model

import (
	"context"
	"errors"
)

var errCutShort = errors.New("the stream has ended before the reply did")

// Stream makes one attempt. Its error is an *Error, and then the Reply has only the Usage and the Cost so far.
func (m *Models) Stream(ctx context.Context, request Request) (Reply, error) {
	info, p, name, err := m.find(request.Model.ID)
	if err != nil {
		return Reply{}, &Error{Fault: Malformed, Message: "the model cannot be used: " + err.Error()}
	}
	for again := false; ; again = true {
		call := &attempt{provider: p, client: m.client, stall: m.stall}
		if call.key, err = m.key(ctx, p); err != nil {
			return Reply{}, call.classify(ctx, &Error{Fault: Authentication, Message: err.Error()})
		}
		if p.name != anthropicName && m.catalog[info.ID].Context == 0 && p.list() == nil {
			_ = m.list(ctx, p, call.key) // since a restart, the size of its context has been only assumed
		}
		reply, failure := call.ask(ctx, &exchange{Request: request, info: info, name: name})
		if failure == nil {
			return reply, nil
		}
		// What a command has printed may have run out.
		if failure.Fault != Authentication || call.begun || !m.values.Forget(call.key.stored, string(call.key.secret)) || again {
			return reply, failure
		}
	}
}

func (a *attempt) ask(ctx context.Context, e *exchange) (Reply, *Error) {
	speak := a.chat
	if a.provider.name == anthropicName {
		speak = a.messages
	} else if a.provider.responses {
		speak = a.responses
	}
	err := speak(ctx, e)
	if err == nil && e.stop == "" {
		err = errCutShort
	}
	var reply Reply
	if err == nil || e.usage != (Usage{}) || len(e.parts) > 0 || a.begun && ctx.Err() != nil {
		reply.Usage = e.used()
		reply.Cost = e.info.price.cost(reply.Usage)
	}
	if err != nil {
		return reply, a.classify(ctx, err)
	}
	reply.Message, reply.Stop = e.message()
	return reply, nil
}
