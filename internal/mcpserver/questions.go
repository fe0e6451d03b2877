package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/text"
)

// answerSchema has no default, so that a client which accepts every form allows nothing.
const answerSchema = `{
	"type": "object",
	"required": ["answer"],
	"properties": {"answer": {
		"type": "string",
		"title": "Answer",
		"enum": ["once", "sandbox", "always", "deny"],
		"enumNames": ["Allow once", "Allow for this sandbox", "Always allow in this project", "Deny"]
	}}
}`

// question is one try at asking a client.
type question struct {
	approval.Question
	// settled is closed when the question no longer waits.
	settled <-chan struct{}
	// answer takes one value. An empty one passes the question to another call.
	answer chan<- approval.Answer
}

// questions watches the sandbox only while a call runs whose client can be asked.
// At other times there is nobody to ask, so no connection is held in vain.
type questions struct {
	box  *remote.Sandbox
	next chan question

	mu      sync.Mutex
	holders int
	stop    context.CancelFunc
}

func (qs *questions) hold() error {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.holders == 0 {
		ctx, stop := context.WithCancel(context.Background())
		if err := qs.box.Watch(ctx, "the MCP client", qs.offer); err != nil {
			stop()
			return err
		}
		qs.stop = stop
	}
	qs.holders++
	return nil
}

func (qs *questions) release() {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.holders--; qs.holders == 0 {
		qs.stop()
	}
}

// offer gives a question to one call at a time, so that parallel calls ask it once.
func (qs *questions) offer(ctx context.Context, q approval.Question) approval.Answer {
	for {
		answer := make(chan approval.Answer, 1)
		select {
		case qs.next <- question{q, ctx.Done(), answer}:
		case <-ctx.Done():
			return ""
		}
		select {
		case given := <-answer:
			if given != "" {
				return given
			}
		case <-ctx.Done():
			return ""
		}
	}
}

func canAsk(req *mcp.CallToolRequest) bool {
	client := req.ClientCapabilities()
	if client == nil || client.Elicitation == nil {
		return false
	}
	// A client that names no mode has forms.
	return client.Elicitation.Form != nil || client.Elicitation.URL == nil
}

func (q question) form() *mcp.ElicitParams {
	return &mcp.ElicitParams{
		Mode:            "form",
		Message:         fmt.Sprintf("The sandbox in %s wants to connect to %s", text.Escape(q.Workspace), q.Target()),
		RequestedSchema: json.RawMessage(answerSchema),
	}
}

// elicit asks a client that takes requests, and withdraws the form when ctx ends
// or the question is settled elsewhere.
func elicit(ctx context.Context, session *mcp.ServerSession, q question) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-q.settled:
			cancel()
		case <-ctx.Done():
		}
	}()
	reply, err := session.Elicit(ctx, q.form())
	if err != nil && ctx.Err() != nil {
		q.answer <- ""
		return
	}
	q.answer <- answerIn(reply)
}

// answerIn takes anything but an accepted form with a known answer for a denial.
func answerIn(reply *mcp.ElicitResult) approval.Answer {
	if reply == nil || reply.Action != "accept" {
		return approval.Deny
	}
	if given, _ := reply.Content["answer"].(string); approval.Answer(given).Check() == nil {
		return approval.Answer(given)
	}
	return approval.Deny
}
