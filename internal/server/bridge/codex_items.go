package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
)

// codexParams has the fields of every notification and request that is read.
type codexParams struct {
	ThreadID, ItemID, Delta string
	Item                    codexItem
	Turn                    struct {
		ID, Status string
		Items      []codexItem
		Error      struct{ Message, AdditionalDetails string }
	}
	// These are in requests.
	Command, Cwd, ServerName string
	Meta                     struct {
		Kind      string          `json:"codex_approval_kind"`
		Tool      string          `json:"tool_name"`
		Arguments json.RawMessage `json:"tool_params"`
	} `json:"_meta"`
}

type codexItem struct {
	Type, ID, Status, Text string
	Summary                []string

	Command, Cwd, AggregatedOutput string
	ExitCode                       *int

	Path    string
	Changes json.RawMessage

	Server, Tool string
	Arguments    json.RawMessage
	Error        struct{ Message string }
	Result       struct {
		Content           []struct{ Type, Text, MimeType, Data string }
		StructuredContent json.RawMessage
	}

	// These tell of subagents.
	Prompt, Kind, AgentThreadID, AgentPath string
	ReceiverThreadIDs                      []string
}

// codexAgent is what is known of a subagent.
type codexAgent struct {
	parent, name, task string
	began              bool
}

func (c *codexConn) agent(thread string) *codexAgent {
	if c.agents[thread] == nil {
		if len(c.agents) > 4*mostThreads {
			clear(c.agents) // only names are lost
		}
		c.agents[thread] = &codexAgent{name: "subagent"}
	}
	return c.agents[thread]
}

func (c *codexConn) noted(method string, p *codexParams) error {
	if method == "turn/started" {
		return c.turnBegan(p.ThreadID, p.Turn.ID)
	} else if _, active := c.turn.active[p.ThreadID]; !active {
		return nil
	}
	thread := c.threadOf(p.ThreadID)
	switch method {
	case "turn/completed":
		end := Event{Stop: cmp.Or(map[string]Stop{"completed": StopDone, "interrupted": StopInterrupted}[p.Turn.Status], StopError)}
		for _, item := range p.Turn.Items {
			if item.Type == "agentMessage" {
				end.Text = item.Text
			}
		}
		if end.Stop == StopError {
			end.Text = clip(strings.TrimSpace(cmp.Or(p.Turn.Error.Message, "the turn has failed")+" "+p.Turn.Error.AdditionalDetails), longestReason)
		}
		return c.turnEnded(p.ThreadID, end)
	case "item/agentMessage/delta":
		return c.emit(Event{Kind: TextDelta, Thread: thread, Text: p.Delta})
	case "item/commandExecution/outputDelta":
		if call := c.find(func(call *codexCall) bool { return call.ID == p.ItemID }); call != nil {
			_, _ = call.output.Write([]byte(p.Delta))
		}
	case "item/started":
		return errors.Join(c.spawned(p.ThreadID, &p.Item), c.toolBegan(p.ThreadID, &p.Item))
	case "item/completed":
		switch item := &p.Item; {
		case item.Type == "agentMessage" && item.Text != "":
			return c.emit(Event{Kind: Text, Thread: thread, Text: item.Text})
		case item.Type == "reasoning":
			return c.emit(Event{Kind: Thinking, Thread: thread, Text: strings.Join(item.Summary, "\n\n")})
		case item.Type == "contextCompaction":
			return c.emit(Event{Kind: Compacted, Thread: thread})
		}
		return errors.Join(c.spawned(p.ThreadID, &p.Item), c.toolEnded(&p.Item))
	}
	return nil
}

// spawned takes note of a new subagent, which Codex tells of in one of two ways, depending on the model.
func (c *codexConn) spawned(parent string, item *codexItem) error {
	child := item.AgentThreadID
	if item.Tool == "spawnAgent" && item.Type == "collabAgentToolCall" && len(item.ReceiverThreadIDs) > 0 {
		child = item.ReceiverThreadIDs[0]
	} else if item.Type != "subAgentActivity" || item.Kind != "started" {
		return nil
	}
	if len(child) > longestName || len(c.turn.active) > mostThreads {
		return errors.New("the harness runs too many subagents at once")
	}
	agent := c.agent(child)
	agent.parent, agent.name = parent, clip(cmp.Or(item.AgentPath, agent.name), longestName)
	if _, active := c.turn.active[child]; !active && !agent.began && !c.stopping() {
		agent.task, c.turn.active[child] = clip(item.Prompt, longestText/16), ""
	}
	return nil
}
