package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/capped"
	"github.com/paddock/paddock/internal/tools/spec"
)

// codexCall is a call that Codex has begun.
type codexCall struct {
	Call
	thread string
	rule   Rule
	// asked is set once Codex has asked for approval, and request is then its ID until it has the answer.
	asked, allowed, denied bool
	request                json.RawMessage
	output                 capped.Tail
}

func (c *codexConn) find(is func(*codexCall) bool) *codexCall {
	if i := slices.IndexFunc(c.turn.calls, is); i >= 0 {
		return c.turn.calls[i]
	}
	return nil
}

func (c *codexConn) event(kind Kind, call *codexCall) Event {
	return Event{Kind: kind, Thread: c.threadOf(call.thread), Call: call.Call}
}

func (c *codexConn) toolBegan(thread string, item *codexItem) error {
	call, rules := &codexCall{Call: Call{ID: item.ID}, thread: thread, output: capped.Tail{Most: longestReason}}, c.options.Rules
	switch item.Type {
	case "commandExecution":
		input := object{"command": codexScript(item.Command)}
		if item.Cwd != c.options.Dir {
			input["workdir"] = item.Cwd
		}
		call.Name, call.Input, call.rule = "bash", encode(input), rules.For("bash")
	case "fileChange":
		call.Name, call.Input, call.Follows = "apply_patch", encode(object{"changes": item.Changes}), codexPatchTools(item.Changes)
		call.rule = rules.following(call.Follows)
	case "imageView":
		call.Name, call.Input, call.Follows = "view_image", encode(object{"path": item.Path}), []string{"read"}
	case "collabAgentToolCall":
		call.Name, call.Input = item.Tool, encode(object{"prompt": item.Prompt})
	case "mcpToolCall":
		call.Name, call.Input = item.Tool, item.Arguments
		if i := slices.IndexFunc(c.options.MCP, func(s MCPServer) bool { return s.Name == item.Server }); i >= 0 {
			call.Server, call.rule = item.Server, c.options.MCP[i].Rules.For(item.Tool)
		} else {
			call.Name = "mcp__" + item.Server + "__" + item.Tool
		}
	default:
		return nil
	}
	start, held := c.event(ToolStart, call), len(call.Input)
	if err := start.bound(); err != nil {
		return err
	}
	for _, open := range c.turn.calls {
		held += len(open.Input)
	}
	if c.turn.calls = append(c.turn.calls, call); len(c.turn.calls) > mostCalls || held > mostQueued {
		return errors.New("the harness has too many calls open at once")
	} else if call.rule == Ask {
		return nil // its request follows
	}
	return c.emit(start)
}

// codexPatchTools holds a new file to the rule of write, and any other change to that of edit.
func codexPatchTools(data json.RawMessage) (tools []string) {
	var changes []struct {
		Kind struct {
			Type   string
			MoveTo string `json:"move_path"`
		}
	}
	if json.Unmarshal(data, &changes) != nil || len(changes) == 0 {
		return []string{"edit", "write"}
	}
	for _, change := range changes {
		if change.Kind.Type == "add" || change.Kind.MoveTo != "" {
			tools = append(tools, "write")
		}
		if change.Kind.Type != "add" {
			tools = append(tools, "edit")
		}
	}
	slices.Sort(tools)
	return slices.Compact(tools)
}

// codexScript takes the script from a command line such as "/bin/bash -c 'ls -l'". Any other line stays whole.
func codexScript(line string) string {
	shell := regexp.MustCompile(`^(?:/usr)?/bin/(?:ba|z)?sh -l?c `).FindString(line)
	if shell == "" {
		return line
	}
	var script strings.Builder
	var quote byte
	for i := len(shell); i < len(line); i++ {
		switch b := line[i]; {
		case b == quote:
			quote = 0
		case quote == 0 && (b == '\'' || b == '"'):
			quote = b
		case quote == 0 && b == ' ':
			return line
		case b == '\\' && i+1 < len(line) && (quote == 0 || quote == '"' && strings.IndexByte("\"\\$`", line[i+1]) >= 0):
			i++
			script.WriteByte(line[i])
		default:
			script.WriteByte(b)
		}
	}
	return script.String()
}

func (c *codexConn) requested(id json.RawMessage, method string, p *codexParams) error {
	var call *codexCall
	switch method {
	case "item/commandExecution/requestApproval", "item/fileChange/requestApproval":
		call = c.find(func(call *codexCall) bool { return call.ID == p.ItemID && call.thread == p.ThreadID && !call.asked })
	case "mcpServer/elicitation/request":
		// It does not name the call.
		call = c.find(func(call *codexCall) bool {
			return p.Meta.Kind == "mcp_tool_call" && call.thread == p.ThreadID && !call.asked && sameArguments(call.Input, p.Meta.Arguments) &&
				(call.Server == p.ServerName && call.Name == p.Meta.Tool || call.Server == "" && call.Name == "mcp__"+p.ServerName+"__"+p.Meta.Tool)
		})
	default:
		return c.process.send(object{"id": id, "error": object{"code": -32601, "message": "nobody is there to answer"}})
	}
	if call == nil || c.stopping() {
		return c.reply(id, false)
	}
	if call.asked = true; call.rule == Ask {
		call.request = id
		return c.emit(c.event(Permission, call))
	}
	call.allowed, call.denied = call.rule == Allow, call.rule != Allow
	return c.reply(id, call.allowed)
}

func sameArguments(a, b json.RawMessage) bool {
	x, y := object{}, object{}
	_, _ = json.Unmarshal(a, &x), json.Unmarshal(b, &y)
	return len(x)+len(y) == 0 || reflect.DeepEqual(x, y)
}

// reply suits both an approval and an elicitation.
func (c *codexConn) reply(id json.RawMessage, allow bool) error {
	verdict := "decline"
	if allow {
		verdict = "accept"
	}
	return c.process.send(object{"id": id, "result": object{"decision": verdict, "action": verdict, "content": object{}}})
}

func (c *codexConn) Answer(_ context.Context, callID string, decision Decision) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.find(func(call *codexCall) bool { return call.ID == callID && call.request != nil })
	if call == nil {
		return nil
	}
	request := call.request
	call.request, call.allowed, call.denied = nil, decision.Allow, !decision.Allow
	return c.reply(request, decision.Allow)
}

func (c *codexConn) toolEnded(item *codexItem) error {
	call := c.find(func(call *codexCall) bool { return call.ID == item.ID })
	if call == nil {
		return nil
	}
	end := Event{State: spec.Error, Text: item.AggregatedOutput + item.Error.Message}
	switch {
	case item.Status == "completed", item.Type == "imageView":
		end.State = spec.Success
	case c.turn.interrupted && !call.denied:
		end.State = spec.Cancelled
	case item.Status == "declined", call.denied:
		end.State, end.Text = spec.Rejected, userDenied
		if call.rule == Off {
			end.Text = toolIsOff
		}
	case item.ExitCode != nil && *item.ExitCode > 0:
		end.State, end.Text = spec.ExitNonzero, strings.TrimSpace(fmt.Sprintf("%s\n[exit status %d]", strings.TrimSuffix(end.Text, "\n"), *item.ExitCode))
	}
	texts := []string{end.Text}
	for _, part := range item.Result.Content {
		if part.Type == "image" {
			end.Images = appendImage(end.Images, part.MimeType, part.Data)
		}
		texts = append(texts, part.Text)
	}
	end.Text = strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n")
	if structured := string(item.Result.StructuredContent); end.Text == "" && structured != "null" {
		end.Text = structured
	}
	err := c.endCall(call, end)
	// Codex reads a server's resources unasked, and reports that as a call.
	resource := call.Server != "" && slices.Contains([]string{"read_mcp_resource", "list_mcp_resources", "list_mcp_resource_templates"}, call.Name)
	if ran := end.State == spec.Success || end.State == spec.ExitNonzero; ran && call.rule != Allow && !call.allowed && !resource {
		return errUnasked(call.Call)
	}
	return err
}

func (c *codexConn) endCall(call *codexCall, end Event) error {
	c.turn.calls = slices.DeleteFunc(c.turn.calls, func(open *codexCall) bool { return open == call })
	end.Kind, end.Call = ToolEnd, call.Call
	return errors.Join(c.emit(c.event(ToolStart, call)), c.emit(end))
}

// abandon ends the calls that a thread's turn has left open. Codex lets a command run on, and tells only when it exits.
func (c *codexConn) abandon(thread string, stop Stop) (err error) {
	for _, call := range slices.Clone(c.turn.calls) {
		if call.thread != thread {
			continue
		}
		end := Event{State: spec.Error, Text: "[the call had not ended when the turn did]"}
		if stop == StopInterrupted {
			end = Event{State: spec.Cancelled, Text: "[the turn was interrupted before this call had a result]"}
		}
		end.Text = strings.TrimSpace(strings.TrimSpace(call.output.Text()) + "\n" + end.Text)
		err = errors.Join(err, c.endCall(call, end))
	}
	return err
}
