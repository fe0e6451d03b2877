// Package task takes one task to its end, as a client of the API.
package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/server/wire"
)

// mostAnswers bounds how often the agent is asked for an answer that fits the schema.
const mostAnswers = 3

// The ways in which a task that has begun may end badly.
var (
	ErrUnfinished = errors.New("the task was not finished")
	ErrMisfit     = errors.New("no answer fits the schema")
)

// Task is what an agent is to do, and how.
type Task struct {
	Text, System string
	Entry
	Fallbacks []Entry
	Budget    *wire.Budget
	// Schema, if set, is what the last message must fit.
	Schema *Schema
	// Confirm, if set, is asked before each call of a tool.
	Confirm func(ctx context.Context, call wire.Event) (allow bool, err error)
	// Show gets each event, also in JSON. Its error ends the task.
	Show func(e wire.Event, data []byte) error
}

// Entry is a model and a runtime. A fallback may leave out either.
type Entry struct {
	Model   *Model        `json:"model,omitempty"`
	Runtime *wire.Runtime `json:"runtime,omitempty"`
}

// Model names one, and how hard it thinks.
type Model struct {
	ID     string       `json:"id"`
	Effort *wire.Tagged `json:"effort,omitempty"`
}

type object = map[string]any

// Session is a task that has been accepted.
type Session struct {
	Task
	client *Client
	path   string
	// calls are those without a result, by their event's ID.
	calls map[string]wire.Event
	// said is the agent's last message in this turn, and failure the error that has ended the turn.
	said, failure string
}

// Begin gives the agent its task.
func (t Task) Begin(ctx context.Context, client *Client) (*Session, error) {
	toolset := object{"type": wire.BuiltinToolset}
	if t.Confirm != nil {
		toolset["default_config"] = object{"permission_policy": wire.Tagged{Type: wire.AlwaysAsk}}
	}
	agent, err := client.post(ctx, "/v1/agents", object{
		"name": "run", "model": t.Model, "runtime": t.Runtime, "fallbacks": t.Fallbacks, "system": t.System, "tools": []object{toolset},
	})
	if err != nil {
		return nil, err
	}
	environment, err := client.post(ctx, "/v1/environments", object{"name": "run"})
	if err != nil {
		return nil, err
	}
	text := t.Text
	if t.Schema != nil {
		text += "\n\n" + t.Schema.demand()
	}
	id, err := client.post(ctx, "/v1/sessions", object{"agent": agent, "environment_id": environment, "budget": t.Budget, "initial_events": []object{message(text)}})
	return &Session{Task: t, client: client, path: "/v1/sessions/" + id + "/events", calls: map[string]wire.Event{}}, err
}

func message(text string) object {
	return object{"type": wire.UserMessage, "content": []wire.Block{wire.Text(text)}}
}

func (s *Session) send(ctx context.Context, events ...object) error {
	_, err := s.client.post(ctx, s.path, object{"events": events})
	return err
}

// Follow returns when the task has ended, with the answer if there is a schema. When ctx ends it interrupts the
// agent, and returns ctx's error once that has stopped.
func (s *Session) Follow(ctx context.Context) (json.RawMessage, error) {
	lasting, leave := context.WithCancel(context.WithoutCancel(ctx))
	defer leave()
	defer context.AfterFunc(ctx, func() {
		if s.send(lasting, object{"type": wire.UserInterrupt}) != nil {
			leave()
		}
	})()
	answers := 0
	for data, err := range s.client.stream(lasting, s.path+"/stream") {
		var e wire.Event
		if err == nil {
			e, err = s.take(data)
		}
		switch {
		case err != nil:
			return nil, err
		case e.Type != wire.StatusIdle:
			continue
		case ctx.Err() != nil:
			return nil, ctx.Err()
		}
		var answer json.RawMessage
		switch stop := e.StopReason; {
		case stop.Type == wire.RequiresAction && s.Confirm != nil:
			err = s.confirm(ctx, stop.EventIDs)
		case stop.Type != wire.EndTurn:
			err = s.unfinished(stop.Type)
		case s.Schema == nil:
			return nil, nil
		default:
			answers++
			answer, err = s.takeAnswer(ctx, answers)
		}
		if answer != nil || err != nil && ctx.Err() == nil {
			return answer, err
		} else if err != nil {
			return nil, ctx.Err()
		}
	}
	return nil, errors.New("the events have ended before the task did")
}

func (s *Session) take(data []byte) (e wire.Event, err error) {
	if err := json.Unmarshal(data, &e); err != nil || e.ID == "" { // a ping has none
		return e, err
	}
	switch e.Type {
	case wire.AgentMessage:
		s.said = textOf(e.Content)
	case wire.AgentToolUse, wire.AgentMCPToolUse:
		s.said, s.calls[e.ID] = "", e
	case wire.AgentToolResult, wire.AgentMCPToolResult:
		delete(s.calls, e.ToolUseID+e.MCPToolUseID)
	case wire.ToolConfirmation:
		delete(s.calls, e.ToolUseID)
	case wire.SessionError:
		s.failure = e.Error.Message
	}
	return e, s.Show(e, data)
}

func textOf(blocks []wire.Block) string {
	var all strings.Builder
	for _, block := range blocks {
		if all.WriteString(block.Text); block.Type != "text" {
			all.WriteString("[" + block.Type + "]")
		}
	}
	return all.String()
}

func (s *Session) confirm(ctx context.Context, ids []string) error {
	var answers []object
	for _, id := range ids {
		call, open := s.calls[id]
		if !open {
			continue
		}
		allow, err := s.Confirm(ctx, call)
		if err != nil {
			return err
		}
		delete(s.calls, id)
		answers = append(answers, object{"type": wire.ToolConfirmation, "tool_use_id": id, "result": map[bool]string{true: "allow", false: "deny"}[allow]})
	}
	if answers == nil {
		return nil
	}
	return s.send(ctx, answers...)
}

func (s *Session) unfinished(reason string) error {
	switch reason {
	case wire.RetriesExhausted:
		reason = s.failure
	case wire.BudgetReached:
		reason = "its budget is spent\nraise --budget"
	case wire.Refusal:
		reason = "the model has refused to go on"
	case wire.RequiresAction:
		reason = "the agent asks for a confirmation\nadd --confirm, on a terminal"
	}
	return fmt.Errorf("%w: %s", ErrUnfinished, reason)
}

// takeAnswer returns neither an answer nor an error if it has asked again.
func (s *Session) takeAnswer(ctx context.Context, count int) (json.RawMessage, error) {
	answer, misfit := s.Schema.Fit(s.said)
	if s.said = ""; misfit == nil {
		return answer, nil
	} else if count == mostAnswers {
		return nil, fmt.Errorf("%w, after %d tries; the last: %w", ErrMisfit, count, misfit)
	}
	return nil, s.send(ctx, message(fmt.Sprintf("Your last message cannot be used: %v\n\n%s", misfit, s.Schema.demand())))
}
