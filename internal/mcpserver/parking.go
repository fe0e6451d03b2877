package mcpserver

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	formName = "approval"
	// parkedGrace is how long after its question has expired a call can still be resumed.
	parkedGrace = 10 * time.Minute
)

// parking holds the calls of sessionless clients while their users are asked. Such
// a client gets the form as a result, and repeats its request with the answer. The
// tool keeps running meanwhile, and is never started again.
type parking struct {
	mu    sync.Mutex
	calls map[string]parked
}

type parked struct {
	tool     string
	call     *call
	question question
	expiry   *time.Timer
}

func (p *parking) park(tool string, c *call, q question) *mcp.CallToolResult {
	ticket := rand.Text()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.calls == nil {
		p.calls = map[string]parked{}
	}
	p.calls[ticket] = parked{tool, c, q, time.AfterFunc(time.Until(q.Expires)+parkedGrace, func() {
		if _, ok := p.take(ticket, tool); ok {
			c.cancel()
		}
	})}
	return &mcp.CallToolResult{RequestState: ticket, InputRequests: mcp.InputRequestMap{formName: q.form()}}
}

func (p *parking) take(ticket, tool string) (parked, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, ok := p.calls[ticket]
	if !ok || found.tool != tool {
		return parked{}, false
	}
	delete(p.calls, ticket)
	found.expiry.Stop()
	return found, true
}

// resume passes on the answer that a repeated request brings, and returns its call.
func (p *parking) resume(params *mcp.CallToolParamsRaw) (*call, error) {
	found, ok := p.take(params.RequestState, params.Name)
	if !ok {
		return nil, &jsonrpc.Error{
			Code:    jsonrpc.CodeInvalidParams,
			Message: "no call waits under this requestState\ncheck what the first call did before you call the tool again",
		}
	}
	reply, _ := params.InputResponses[formName].(*mcp.ElicitResult)
	found.question.answer <- answerIn(reply)
	return found.call, nil
}
