package agents

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

const mostFallbacks = 8

type fallbackParams struct {
	Model   json.RawMessage `json:"model"`
	Runtime json.RawMessage `json:"runtime"`
}

// setFallbacks follows the agent's own model and runtime, which an entry has unless it names others.
func setFallbacks(agent *wire.SessionAgent, given wire.Field[[]json.RawMessage], models *model.Models, list string) error {
	if !given.Given {
		return nil
	} else if len(given.Value) > mostFallbacks {
		return wire.Invalid("%s: at most %d are allowed", list, mostFallbacks)
	}
	agent.Fallbacks = nil
	for i, data := range given.Value {
		entry, err := readFallback(data, agent, models, item(list, i))
		if err != nil {
			return err
		}
		agent.Fallbacks = append(agent.Fallbacks, entry)
	}
	return nil
}

func readFallback(given json.RawMessage, agent *wire.SessionAgent, models *model.Models, at string) (entry wire.Fallback, err error) {
	var p fallbackParams
	if err := wire.Decode(given, &p, at); err != nil {
		return entry, err
	} else if p.Model == nil && p.Runtime == nil {
		return entry, wire.Invalid("%s: needs a model, a runtime or both", at)
	}
	acting := *agent
	if p.Model != nil {
		if acting.Model, err = modelConfig(p.Model, wire.ModelConfig{}, models, at+".model"); err != nil {
			return entry, within(at, err)
		}
	}
	// A runtime that cannot use the entry's own model is a mistake. One that lacks something else is skipped when its time comes.
	own := Overrides{Model: wire.Field[json.RawMessage]{Value: p.Model}, Runtime: wire.Field[json.RawMessage]{Given: p.Runtime != nil, Value: p.Runtime}}
	err = own.setRuntime(&acting, models, at+".")
	return wire.Fallback{Model: acting.Model, Runtime: acting.Runtime}, err
}

// within puts an entry's path before an error that names its model.
func within(at string, err error) error {
	if refusal, is := errors.AsType[*wire.Error](err); is && strings.HasPrefix(refusal.Message, "model:") {
		return wire.Invalid("%s.%s", at, refusal.Message)
	}
	return err
}

// CheckFallbacks refuses an entry whose model is unknown or has no credential. It may wait, as Models.Check does.
func (o Overrides) CheckFallbacks(ctx context.Context, models *model.Models) error {
	return checkFallbacks(ctx, models, o.Fallbacks.Value, "fallbacks")
}

// CheckSessionFallbacks is CheckFallbacks for the field "agent" of a new session.
func CheckSessionFallbacks(ctx context.Context, models *model.Models, given json.RawMessage) error {
	var overrides struct{ Fallbacks []json.RawMessage }
	_ = json.Unmarshal(given, &overrides) // an ID has none
	return checkFallbacks(ctx, models, overrides.Fallbacks, "agent.fallbacks")
}

func checkFallbacks(ctx context.Context, models *model.Models, given []json.RawMessage, list string) error {
	for i, data := range given[:min(len(given), mostFallbacks)] {
		var p fallbackParams
		_ = json.Unmarshal(data, &p) // Apply says what is wrong with its form
		named, err := readModel(p.Model, "")
		if err != nil {
			continue
		}
		// That an endpoint is down now says nothing of when it will be needed.
		if refusal, is := errors.AsType[*wire.Error](models.Check(ctx, named.ID)); is && refusal.Status != http.StatusServiceUnavailable {
			return within(item(list, i), refusal)
		}
	}
	return nil
}

// CheckModels returns the error of the agent's own model, unless it or a fallback's can be used now.
func CheckModels(ctx context.Context, models *model.Models, agent wire.SessionAgent) error {
	err := models.Check(ctx, agent.Model.ID)
	if err != nil && slices.ContainsFunc(agent.Fallbacks, func(f wire.Fallback) bool { return models.Check(ctx, f.Model.ID) == nil }) {
		return nil
	}
	return err
}
