package agents

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

type modelParams struct {
	ID     string          `json:"id"`
	Effort json.RawMessage `json:"effort"`
	Speed  string          `json:"speed"`
	Geo    string          `json:"inference_geo"`
}

func readModel(given json.RawMessage, at string) (p modelParams, err error) {
	if given != nil && json.Unmarshal(given, &p.ID) != nil {
		err = wire.Decode(given, &p, at)
	}
	switch {
	case err != nil:
	case p.ID == "":
		err = wire.Invalid("%s: is required, as a model's ID or an object with an id", at)
	case p.Speed != "" && p.Speed != "standard":
		err = wire.Unsupported(at+".speed", "the only speed is standard")
	case p.Geo != "":
		err = wire.Unsupported(at+".inference_geo", "leave it out")
	}
	return p, err
}

// ModelID returns the model that is asked for, or "" if the agent keeps its own.
func (o Overrides) ModelID() (string, error) {
	if !o.Model.Given {
		return "", nil
	}
	p, err := readModel(o.Model.Value, "model")
	return p.ID, err
}

// modelConfig keeps the effort that there was, if none is given and the model takes it.
func modelConfig(given json.RawMessage, was wire.ModelConfig, models *model.Models, at string) (config wire.ModelConfig, err error) {
	p, err := readModel(given, at)
	if err != nil {
		return config, err
	}
	info, err := models.Info(p.ID)
	if err != nil {
		return config, err
	}
	effort := wire.Tagged{Type: info.UsualEffort}
	switch {
	case p.Effort != nil:
		effort.Type = ""
		if json.Unmarshal(p.Effort, &effort.Type) != nil {
			err = wire.Decode(p.Effort, &effort, at+".effort")
		}
		if err != nil || !slices.Contains(info.Efforts, effort.Type) {
			return config, wire.Invalid("%s.effort: %s takes %s, as a string or as an object's type", at, p.ID, strings.Join(info.Efforts, ", "))
		}
	// Only for a model with a usual effort is it known which ones it takes.
	case was.Effort != nil && (was.ID == p.ID || info.UsualEffort != "" && slices.Contains(info.Efforts, was.Effort.Type)):
		effort = *was.Effort
	}
	config = wire.ModelConfig{ID: p.ID, Speed: "standard"}
	if effort.Type != "" {
		config.Effort = &effort
	}
	return config, nil
}

// tagged reads a union whose members have only a type.
func tagged(given json.RawMessage, at string, supported ...string) (tag wire.Tagged, err error) {
	kind, err := wire.Variant(given, at)
	if err != nil {
		return tag, err
	}
	if !slices.Contains(supported, kind) {
		return tag, wire.Unsupported(at+".type", fmt.Sprintf("use %s, not %.40q", strings.Join(supported, " or "), kind))
	}
	err = wire.Decode(given, &tag, at)
	return tag, err
}
