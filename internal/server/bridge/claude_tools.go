package bridge

import (
	"encoding/json"
	"slices"
	"strings"
)

// claudeTool is one of Claude Code's own.
type claudeTool struct {
	name string
	// rule is the API's tool whose rule it follows, if any. If it is the same tool, it takes that name too.
	rule string
	same bool
}

// claudeTools are all that are offered. The others search at the provider, need a terminal or an account, or outlast a turn.
var claudeTools = []claudeTool{
	{"Bash", "bash", true}, {"Read", "read", true}, {"Write", "write", true}, {"Edit", "edit", true},
	{"Glob", "glob", true}, {"Grep", "grep", true}, {"NotebookEdit", "edit", false}, {"WebFetch", "web_fetch", false},
	{name: "Agent"}, {name: "Skill"}, {name: "TaskCreate"}, {name: "TaskGet"}, {name: "TaskList"}, {name: "TaskUpdate"},
}

func claudeOffers(o Options) (names []string) {
	for _, tool := range claudeTools {
		if o.Rules.For(tool.rule) != Off {
			names = append(names, tool.name)
		}
	}
	return names
}

// claudeWithheld lists the MCP tools that are off by name. Others that are off stay on offer, and their calls are refused.
func claudeWithheld(o Options) (names []string) {
	for _, server := range o.MCP {
		for tool, rule := range server.Rules.Named {
			if rule == Off {
				names = append(names, claudeMCPName(server.Name, tool))
			}
		}
	}
	return names
}

func claudeMCPName(server, tool string) string {
	return "mcp__" + claudeWord(server) + "__" + claudeWord(tool)
}

// claudeWord is how a name is spelled for the model.
func claudeWord(name string) string {
	var word strings.Builder
	for _, r := range name {
		switch {
		case r == '-', r >= '0' && r <= '9', r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z':
			word.WriteRune(r)
		case r > 0xffff: // two characters to JavaScript
			word.WriteString("__")
		default:
			word.WriteByte('_')
		}
	}
	return word.String()
}

// claudeUse is a call as Claude Code tells of it.
type claudeUse struct {
	id, thread, tool string
	input            json.RawMessage
	// listed is an MCP server's own name for the tool, if that has been told.
	listed string
}

// call gives the call in the API's terms, and its rule.
func (u claudeUse) call(o Options) (Call, Rule) {
	call := Call{ID: u.id, Name: u.tool, Input: u.input}
	if i := slices.IndexFunc(claudeTools, func(t claudeTool) bool { return t.name == u.tool }); i >= 0 {
		if claudeTools[i].same {
			call.Name, call.Input = claudeTools[i].rule, claudeInput(u.tool, u.input)
		} else if claudeTools[i].rule != "" {
			call.Follows = []string{claudeTools[i].rule}
		}
		return call, o.Rules.For(claudeTools[i].rule)
	}
	mcp, rule, found := mcpTool(o.MCP, u.tool, claudeMCPName)
	if !found {
		return call, o.Rules.Default
	}
	if u.listed != "" {
		server := o.MCP[slices.IndexFunc(o.MCP, func(s MCPServer) bool { return s.Name == mcp.Server })]
		mcp.Name, rule = u.listed, strictest(rule, server.Rules.For(u.listed))
	}
	call.Server, call.Name = mcp.Server, mcp.Name
	return call, rule
}

// claudeInput renames what the API has too. The rest stays, for whoever is asked to allow the call.
func claudeInput(tool string, input json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	var lines struct{ Offset, Limit int }
	if json.Unmarshal(input, &fields) != nil {
		return input
	}
	switch {
	case tool == "Bash":
		return withKeys(input, "timeout", "timeout_ms")
	case tool == "Read" && json.Unmarshal(input, &lines) == nil && (lines.Offset > 0 || lines.Limit > 0):
		first, last := max(lines.Offset, 1), 0
		if lines.Limit > 0 {
			last = first + lines.Limit - 1
		}
		fields["view_range"] = encode([]int{first, last})
		delete(fields, "offset")
		delete(fields, "limit")
	default:
		return input
	}
	return encode(fields)
}
