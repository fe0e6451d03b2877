package runner

import (
	"fmt"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/web"
	"github.com/paddock/paddock/internal/server/wire"
)

// toolbox is what a model may call, by the names that it knows.
type toolbox struct {
	offered []wire.Tool
	byName  map[string]tool
}

type tool struct {
	// event is the type of a call's event, and name and server are what that shows.
	event, name, server string
	rule                wire.ToolRule
}

func (t *toolbox) add(offer wire.Tool, how tool) {
	t.offered = append(t.offered, offer)
	t.byName[offer.Name] = how
}

func (b *builtin) localTools() *toolbox {
	t := &toolbox{byName: map[string]tool{}}
	for _, offer := range append(b.d.r.Boxes.Tools(b.spec), web.Offers()...) {
		if rule := b.agent.BuiltinRule(offer.Name); rule.Enabled {
			t.add(offer, tool{event: wire.AgentToolUse, name: offer.Name, rule: rule})
		}
	}
	for _, offer := range b.agent.CustomTools() {
		t.add(offer, tool{event: wire.AgentCustomToolUse, name: offer.Name})
	}
	return t
}

func (t *toolbox) useSandbox() bool {
	return len(t.offered) > 0 && t.byName[t.offered[0].Name].event == wire.AgentToolUse && !wire.IsWebTool(t.offered[0].Name)
}

// judge returns a call's event and its first state, and its result if it must not run.
func (t *toolbox) judge(made model.Call) (e wire.Event, state callState, refusal string) {
	how, known := t.byName[made.Name]
	e = wire.Event{Type: how.event, Name: how.name, MCPServerName: how.server, Input: made.Input}
	switch {
	case !known || made.Invalid != "":
		if refusal = made.Invalid; !known {
			refusal = fmt.Sprintf("There is no tool %.200q in this session.", made.Name)
		}
		if e.Type != wire.AgentMCPToolUse { // a client would run a custom one
			e.Type, e.Name = wire.AgentToolUse, made.Name
		}
		e.EvaluatedPermission = "deny"
		return e, ready, refusal
	case how.event == wire.AgentCustomToolUse:
		return e, custom, ""
	case how.rule.Asks():
		e.EvaluatedPermission, e.Evaluation = "ask", &wire.Evaluation{Type: wire.AlwaysAsk}
		return e, asking, ""
	}
	e.EvaluatedPermission, e.Evaluation = "allow", &wire.Evaluation{Type: wire.AlwaysAllow}
	return e, ready, ""
}
