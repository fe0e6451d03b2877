package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/paddock/paddock/internal/tools/spec"
)

// claudeLine has the fields of every line that is read.
type claudeLine struct {
	Type, Subtype string
	Thread        string `json:"parent_tool_use_id"`

	Message struct{ Content claudeBlocks }
	Event   struct{ Delta struct{ Type, Text string } }
	// APIError marks a message that Claude Code has written itself, to show a failure.
	APIError json.RawMessage `json:"error"`
	Uses     []struct {
		ID     string
		Listed string `json:"tool_name"`
	} `json:"tool_use_meta"`
	Results []struct {
		ID         string
		Invalid    bool                      `json:"input_invalid"`
		Permission struct{ Decision string } `json:"permission_decision"`
	} `json:"tool_result_meta"`

	RequestID string `json:"request_id"`
	Request   struct {
		Subtype string
		claudeAsk
		Input json.RawMessage
	}
	Response struct {
		Subtype, Error string
		RequestID      string `json:"request_id"`
	}

	Queued string `json:"command_uuid"`
	State  string

	// These tell of a subagent.
	Agent                   string `json:"task_id"`
	AgentType               string `json:"subagent_type"`
	CallID                  string `json:"tool_use_id"`
	Prompt, Status, Summary string

	IsError bool `json:"is_error"`
	Result  string
	Errors  []string
}

// claudeAsk is in a permission request, and in the input of a hook.
type claudeAsk struct {
	Tool      string          `json:"tool_name"`
	CallID    string          `json:"tool_use_id"`
	Agent     string          `json:"agent_id"`
	ToolInput json.RawMessage `json:"tool_input"`
}

type claudeBlock struct {
	Type, Text, Thinking, ID, Name string
	Input, Content                 json.RawMessage
	CallID                         string `json:"tool_use_id"`
	IsError                        bool   `json:"is_error"`
	Source                         struct {
		MediaType string `json:"media_type"`
		Data      []byte
	}
}

// claudeBlocks is a list, or a string for one text.
type claudeBlocks []claudeBlock

func (b *claudeBlocks) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*b = claudeBlocks{{Type: "text", Text: text}}
	} else {
		_ = json.Unmarshal(data, (*[]claudeBlock)(b))
	}
	return nil
}

func (c *claudeConn) handle(data []byte) error {
	c.pace()
	var line claudeLine
	// A field of another type is left empty: lines that are not read here may use the same names.
	_ = json.Unmarshal(data, &line)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch line.Type {
	case "control_response":
		if !strings.HasPrefix(line.Response.RequestID, "initialize:") {
			return nil
		} else if line.Response.Subtype != "success" {
			return errors.New("the harness cannot start: " + line.Response.Error)
		}
		c.started(nil)
	case "control_request":
		return c.requested(&line)
	case "control_cancel_request":
		return c.withdrawn(line.RequestID)
	case "command_lifecycle":
		return c.dequeued(line.Queued, line.State)
	case "result":
		return c.result(&line)
	}
	if !c.running() {
		return nil
	}
	switch line.Type {
	case "stream_event":
		if line.Event.Delta.Type == "text_delta" {
			return c.emit(Event{Kind: TextDelta, Thread: line.Thread, Text: line.Event.Delta.Text})
		}
	case "system":
		return c.noted(&line)
	case "assistant", "user":
		for _, block := range line.Message.Content {
			if err := c.block(&line, block); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *claudeConn) requested(line *claudeLine) error {
	ask, request := line.Request.claudeAsk, claudeRequest{id: line.RequestID}
	switch line.Request.Subtype {
	case "hook_callback":
		request.hook = true
		_ = json.Unmarshal(line.Request.Input, &ask)
	case "can_use_tool":
		ask.ToolInput = line.Request.Input
	default:
		return c.process.send(object{"type": "control_response", "response": object{"subtype": "error", "request_id": request.id, "error": "not supported"}})
	}
	if len(request.id) > longestName {
		return errors.New("the harness has sent a request with too long an ID")
	}
	// A subagent's request can overtake the message that holds its call.
	told := c.turn.told[ask.CallID]
	return c.decide(request, claudeUse{ask.CallID, cmp.Or(c.turn.agents[ask.Agent], told.thread), ask.Tool, ask.ToolInput, told.listed})
}

func (c *claudeConn) result(line *claudeLine) error {
	end := Event{Kind: TurnEnd, Stop: StopDone}
	if line.IsError || line.Subtype != "success" {
		end.Stop, end.Text = StopError, clip(cmp.Or(line.Result, strings.Join(line.Errors, "; "), line.Subtype), longestReason)
	}
	if !c.running() {
		if end.Stop == StopError {
			c.started(errors.New(end.Text))
		}
		return nil
	}
	c.turn.working, c.turn.end = false, end
	return c.endIfIdle()
}

func (c *claudeConn) noted(line *claudeLine) error {
	switch {
	case line.Subtype == "compact_boundary":
		return c.emit(Event{Kind: Compacted, Thread: line.Thread})
	case line.Subtype == "task_started" && line.AgentType != "":
		if len(c.turn.agents) > mostThreads || len(line.Agent) > longestName {
			return errors.New("the harness runs too many subagents at once")
		}
		c.turn.agents[line.Agent] = line.CallID
		cause := c.call(line.CallID)
		return c.emit(Event{Kind: ThreadStart, Thread: line.CallID, Parent: cause.Thread, Name: line.AgentType, Text: line.Prompt})
	case line.Subtype == "task_notification" && c.turn.agents[line.Agent] != "":
		stop := cmp.Or(map[string]Stop{"completed": StopDone, "stopped": StopInterrupted}[line.Status], StopError)
		defer delete(c.turn.agents, line.Agent)
		return c.emit(Event{Kind: ThreadEnd, Thread: c.turn.agents[line.Agent], Stop: stop, Text: line.Summary})
	}
	return nil
}

func (c *claudeConn) block(line *claudeLine, block claudeBlock) error {
	switch {
	case block.Type == "tool_result":
		return c.toolEnded(line, block)
	case line.Type != "assistant", line.APIError != nil && string(line.APIError) != "null":
	case block.Type == "text" && block.Text != "":
		return c.emit(Event{Kind: Text, Thread: line.Thread, Text: block.Text})
	case block.Type == "thinking", block.Type == "redacted_thinking":
		return c.emit(Event{Kind: Thinking, Thread: line.Thread, Text: block.Thinking})
	case block.Type == "tool_use":
		use := claudeUse{id: block.ID, thread: line.Thread, tool: block.Name, input: block.Input}
		for _, meta := range line.Uses {
			if meta.ID == block.ID {
				use.listed = meta.Listed
			}
		}
		c.turn.told[use.id] = use
		held := 0
		for _, u := range c.turn.told {
			held += len(u.id) + len(u.thread) + len(u.tool) + len(u.input) + len(u.listed)
		}
		if len(c.turn.told) > mostCalls || held > mostQueued {
			return errors.New("the harness has too many calls open at once")
		}
	}
	return nil
}

// toolEnded claims no exit status, since Claude Code gives that only in the text.
func (c *claudeConn) toolEnded(line *claudeLine, block claudeBlock) error {
	id := block.CallID
	if use, told := c.turn.told[id]; told { // a call that fails Claude Code's own checks has reached no hook
		call, _ := use.call(c.options)
		if err := c.emit(Event{Kind: ToolStart, Thread: use.thread, Call: call}); err != nil {
			return err
		}
	}
	allowed, decided := c.turn.verdicts[id]
	refused := decided && !allowed
	for _, meta := range line.Results {
		refused = refused || meta.ID == id && (meta.Invalid || meta.Permission.Decision == "reject" && !c.turn.interrupted)
	}
	end := Event{Kind: ToolEnd, Call: Call{ID: id}, State: spec.Error}
	switch {
	case !block.IsError:
		end.State = spec.Success
	case refused:
		end.State = spec.Rejected
	case c.turn.interrupted:
		end.State = spec.Cancelled
	}
	if open := c.call(id); !block.IsError && !allowed && open.Kind != "" {
		if _, rule := c.turn.told[id].call(c.options); rule != Allow {
			return errors.Join(c.emit(end), errUnasked(open.Call))
		}
	}
	var content claudeBlocks
	var texts []string
	_ = json.Unmarshal(block.Content, &content)
	for _, part := range content {
		if part.Type == "image" {
			end.Images = append(end.Images, Image{part.Source.MediaType, part.Source.Data})
		} else if part.Text != "" {
			texts = append(texts, part.Text)
		}
	}
	end.Text = strings.Join(texts, "\n")
	delete(c.turn.told, id)
	delete(c.turn.verdicts, id)
	delete(c.turn.asking, id)
	return c.emit(end)
}
