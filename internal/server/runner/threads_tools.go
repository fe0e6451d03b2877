package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/agents"
	"github.com/paddock/paddock/internal/server/wire"
)

// The tools with which an agent directs its threads. They change only the store, so each takes effect with its result, or not at all.
const (
	startThread  = "start_thread"
	sendToThread = "send_to_thread"
	endThread    = "end_thread"
)

const (
	inThread = "You are a subagent: your tasks come from another agent, and not from the user. Other agents may be at work on the same files. " +
		"Only the last message of your turn is passed back, so make that a full report."
	reportFollows = "Its report will come as a message. Go on with other work, or end your turn to wait for it."
	mostTaskChars = 200_000
)

var allowed = wire.ToolRule{Enabled: true, PermissionPolicy: wire.Tagged{Type: wire.AlwaysAllow}}

func textSchema(about string) object { return object{"type": "string", "description": about} }

// addOwn offers a tool of the server's own, unless a custom one has its name.
func (t *toolbox) addOwn(name, about string, properties object, required ...string) {
	if _, taken := t.byName[name]; !taken {
		schema, _ := json.Marshal(object{"type": "object", "properties": properties, "required": required}) // strings always encode
		t.add(wire.Tool{Name: name, Description: about, Schema: schema}, tool{event: wire.AgentToolUse, name: name, rule: allowed})
	}
}

func directs(agent wire.SessionAgent) bool {
	return agent.Multiagent.AllowsInline() || len(agent.Multiagent.Roster()) > 0
}

func (b *builtin) addThreadTools(t *toolbox) {
	if !directs(b.agent) {
		return
	}
	start := object{"task": textSchema("All that it needs to know, since it sees nothing of this conversation.")}
	if roster := b.agent.Multiagent.Roster(); len(roster) > 0 {
		about := "The name or the ID of one of these:"
		for _, agent := range roster {
			about += fmt.Sprintf("\n- %q (%s): %s", agent.Name, agent.ID, orEmpty(agent.Description))
		}
		start["agent"] = textSchema(about)
	}
	if b.agent.Multiagent.AllowsInline() {
		start["name"] = textSchema("Instead of agent: a name for a new one, which has your model and your tools.")
		start["system"] = textSchema("The new agent's system prompt.")
	}
	id := textSchema("What " + startThread + " has returned.")
	t.addOwn(startThread, "Give a task to a subagent in a new thread. It shares your files, and can do nothing that you cannot. "+
		"Threads work at the same time as you and as each other. "+reportFollows, start, "task")
	t.addOwn(sendToThread, "Send a further message to a thread, which remembers the earlier ones. "+reportFollows,
		object{"thread_id": id, "message": textSchema("What to tell it.")}, "thread_id", "message")
	t.addOwn(endThread, fmt.Sprintf("Stop a thread for good, with no report. You may have %d that are not ended.", mostLiveThreads), object{"thread_id": id}, "thread_id")
}

// runThreadTool answers a call, and reports whether it was for one of these tools.
func (s *session) runThreadTool(c *call, e wire.Event, own wire.SessionAgent) bool {
	if c.Type != wire.AgentToolUse || !slices.Contains([]string{startThread, sendToThread, endThread}, e.Name) || !directs(own) {
		return false
	}
	var text string
	var err error
	switch e.Name {
	case startThread:
		text, err = s.startThread(e.Input)
	case sendToThread:
		text, err = s.sendToThread(e.Input)
	default:
		text, err = s.endThread(e.Input)
	}
	if err != nil {
		s.answer(c, failed(e.Name+": "+strings.Replace(err.Error(), "not supported by this server", "there is no such argument", 1)))
	} else {
		s.answer(c, wire.ToolResult{Content: []wire.Block{wire.Text(text)}})
	}
	return true
}

func (s *session) startThread(input json.RawMessage) (string, error) {
	var in struct {
		Agent  string `json:"agent"`
		Name   string `json:"name"`
		System string `json:"system"`
		Task   string `json:"task"`
	}
	if err := wire.Decode(input, &in, "input"); err != nil {
		return "", err
	} else if err := wire.CheckLength("task", strings.TrimSpace(in.Task), 1, mostTaskChars); err != nil {
		return "", err
	}
	own := s.agent() // and not the fallback that it has come to, since a thread starts at the top of the list
	wanted, err := agents.ForThread(own, in.Agent, in.Name, in.System)
	if err != nil {
		return "", err
	}
	agent := agents.Within(wanted, own)
	// The server's models may have changed since the session was made.
	if err := s.whollyUnfit(agent); err != nil {
		return "", err
	}
	t, err := s.newThread(agent)
	if err != nil {
		return "", err
	}
	s.sendTo(t, in.Task)
	text := "Thread " + t.ID + " has started. "
	if lost := agents.Withheld(wanted, agent); lost != nil {
		text += "A thread has only the tools that you have too, so it runs without: " + strings.Join(lost, ", ") + ". "
	}
	return text + reportFollows, nil
}

type threadInput struct {
	ID string `json:"thread_id"`
}

func (s *session) liveThread(id string) (*session, error) {
	t := s.findThread(id)
	if t == nil {
		return nil, fmt.Errorf("there is no thread %.100q", id)
	} else if t.ArchivedAt != nil || t.Child.Shown || t.Child.Halted == haltedForEnd {
		return nil, errors.New("that thread has been ended")
	}
	return t, nil
}

func (s *session) sendToThread(input json.RawMessage) (string, error) {
	var in struct {
		threadInput
		Message string `json:"message"`
	}
	if err := wire.Decode(input, &in, "input"); err != nil {
		return "", err
	} else if err := wire.CheckLength("message", strings.TrimSpace(in.Message), 1, mostTaskChars); err != nil {
		return "", err
	}
	t, err := s.liveThread(in.ID)
	if err != nil {
		return "", err
	} else if t.Queued >= mostQueued {
		return "", fmt.Errorf("%d messages are waiting for that thread; wait for its report", mostQueued)
	}
	s.sendTo(t, in.Message)
	return "The message has been sent. " + reportFollows, nil
}

func (s *session) endThread(input json.RawMessage) (string, error) {
	var in threadInput
	if err := wire.Decode(input, &in, "input"); err != nil {
		return "", err
	}
	t, err := s.liveThread(in.ID)
	if err != nil {
		return "", err
	}
	if t.halt(haltedForEnd); !t.busy() {
		t.terminate()
	}
	return "The thread has been ended.", nil
}
