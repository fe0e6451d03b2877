package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/coder/acp-go-sdk"
)

func acpAdapter() adapter {
	return adapter{open: openAnyAgent, abilities: Abilities{
		APIs:   []API{Messages, Chat, Responses},
		Resume: true, MCPOverHTTP: true, MCPOverStdio: true, Images: true,
		CheckRules: func(rules Rules) error {
			if slices.Contains(rules.every(), Off) {
				return errors.New("ACP has no way to turn a tool off, so enable them all, and use always_ask for those that you distrust")
			}
			return nil
		},
		CheckMCPRules: func(rules Rules) error {
			if strictest(rules.every()...) != Allow {
				return errors.New("ACP does not say which server a tool belongs to, so all its tools must be enabled, with always_allow")
			}
			return nil
		},
	}}
}

func openAnyAgent(ctx context.Context, host Host, o Options) (Conn, error) {
	env := []string{"PADDOCK_MODEL=" + o.Model, "PADDOCK_MODEL_API=" + string(o.API), "PADDOCK_MODEL_URL=" + o.BaseURL, "PADDOCK_MODEL_KEY=" + o.Key}
	if o.API == Messages {
		env = append(env, "ANTHROPIC_BASE_URL="+o.BaseURL, "ANTHROPIC_API_KEY="+o.Key, "ANTHROPIC_MODEL="+o.Model)
	} else {
		env = append(env, "OPENAI_BASE_URL="+o.BaseURL+"/v1", "OPENAI_API_KEY="+o.Key, "OPENAI_MODEL="+o.Model)
	}
	conn, err := startACP(ctx, host, Command{Args: o.Command, Env: env, Dir: o.Dir}, o, anyAgent{o.Rules})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// anyAgent knows of a call only what ACP says: its kind.
type anyAgent struct{ rules Rules }

func (a anyAgent) describe(call *acpCall) (Call, Rule) {
	var follows []string
	switch call.kind {
	case acp.ToolKindExecute:
		follows = []string{"bash"}
		var input struct{ Command string }
		if json.Unmarshal(call.input, &input) == nil && input.Command != "" {
			return Call{Name: "bash", Input: call.input}, a.rules.For("bash")
		}
	case acp.ToolKindRead:
		follows = []string{"read"}
	case acp.ToolKindEdit, acp.ToolKindDelete, acp.ToolKindMove:
		follows = []string{"edit", "write"}
	case acp.ToolKindSearch:
		follows = []string{"glob", "grep"}
	case acp.ToolKindFetch:
		follows = []string{"web_fetch"}
	}
	// The prefix keeps a kind such as read from passing for the API's tool, whose input is another.
	return Call{Name: "acp_" + string(call.kind), Follows: follows, Input: encode(struct {
		Name    string          `json:"name,omitempty"`
		Title   string          `json:"title,omitempty"`
		Input   json.RawMessage `json:"input,omitempty"`
		Changes json.RawMessage `json:"changes,omitempty"`
	}{call.name, call.title, call.input, call.changes})}, a.rules.following(follows)
}

func (anyAgent) asksAlways() bool                                         { return false }
func (anyAgent) finish(*acpConn, *acpCall, json.RawMessage, *Event) error { return nil }
func (anyAgent) extend(*acpConn, acpMessage) (bool, error)                { return false, nil }
