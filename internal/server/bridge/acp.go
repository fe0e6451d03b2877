package bridge

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"
)

// cancelAgain is how often a turn is cancelled: an agent ignores a cancellation that overtakes its prompt.
const cancelAgain = 500 * time.Millisecond

const imagesLeftOut = "[This message had images, which you cannot be shown. Tell the user so.]"

// acpDialect is what ACP leaves to each agent. Its methods are called with the connection's lock held.
type acpDialect interface {
	// describe names a call, and finds its rule.
	describe(call *acpCall) (Call, Rule)
	// asksAlways means that a request with the tool's name precedes every call.
	asksAlways() bool
	// finish may correct a call's ToolEnd.
	finish(c *acpConn, call *acpCall, output json.RawMessage, end *Event) error
	// extend handles a message that is not ACP's, and reports whether it knows it.
	extend(c *acpConn, message acpMessage) (bool, error)
}

// acpConn is a client of the Agent Client Protocol. It uses the SDK's types but not its connection, which cannot make
// an agent wait, and hangs up on one that gets ahead.
type acpConn struct {
	*stream
	process *process
	dialect acpDialect
	// ended is closed when the agent has ended, and cause then says why.
	ended chan struct{}
	cause error

	mu       sync.Mutex
	requests int64
	replies  map[int64]func(acpMessage) error
	session  acp.SessionId
	images   bool
	// preface is a system prompt that waits for the first message.
	preface string
	// turn is nil between turns.
	turn *acpTurn
}

type acpMessage struct {
	ID     json.RawMessage   `json:"id"`
	Method string            `json:"method"`
	Params json.RawMessage   `json:"params"`
	Result json.RawMessage   `json:"result"`
	Error  *acp.RequestError `json:"error"`
}

func (m acpMessage) failure() error {
	if m.Error == nil {
		return nil
	}
	return errors.New(clip(strings.TrimSpace(m.Error.Message+" "+string(m.Error.Data)), longestReason))
}

func startACP(ctx context.Context, host Host, command Command, options Options, dialect acpDialect) (*acpConn, error) {
	process, err := startProcess(ctx, host, command)
	if err != nil {
		return nil, err
	}
	c := &acpConn{stream: newStream(), process: process, dialect: dialect, ended: make(chan struct{}), replies: map[int64]func(acpMessage) error{}}
	go func() {
		c.cause = process.read(c.handle)
		c.fail(c.cause)
		close(c.ended)
	}()
	if err := c.greet(ctx, options); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// greet offers no capabilities: the agent has the sandbox's files and processes, and must not get the server's.
func (c *acpConn) greet(ctx context.Context, o Options) error {
	var agent acp.InitializeResponse
	if err := c.await(ctx, acp.AgentMethodInitialize, acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber}, &agent); err != nil {
		return err
	}
	if agent.ProtocolVersion != acp.ProtocolVersionNumber {
		return fmt.Errorf("the agent speaks version %d of ACP, and the server version %d", agent.ProtocolVersion, acp.ProtocolVersionNumber)
	}
	can := agent.AgentCapabilities
	servers, err := acpServers(o.MCP, can.McpCapabilities)
	if err != nil {
		return err
	}
	preface, params := o.System, object{"cwd": o.Dir, "mcpServers": servers}
	if o.System != "" && can.SessionCapabilities.SystemPrompt != nil {
		preface, params["systemPrompt"] = "", acp.SystemPrompt{Mode: acp.SystemPromptModeAppend, Content: []acp.ContentBlock{acp.TextBlock(o.System)}}
	}
	session := acp.NewSessionResponse{SessionId: acp.SessionId(o.Resume)}
	if o.Resume == "" {
		err = c.await(ctx, acp.AgentMethodSessionNew, params, &session)
	} else {
		params["sessionId"] = o.Resume
		err = c.resume(ctx, can, params)
	}
	if err != nil {
		return err
	}
	if session.SessionId == "" || len(session.SessionId) > longestName {
		return errors.New("the agent has given its session no usable ID")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session, c.images, c.preface = session.SessionId, can.PromptCapabilities.Image, preface
	return nil
}

func (c *acpConn) resume(ctx context.Context, can acp.AgentCapabilities, params object) error {
	method := acp.AgentMethodSessionResume
	if can.SessionCapabilities.Resume == nil {
		if method = acp.AgentMethodSessionLoad; !can.LoadSession {
			return ErrCannotResume
		}
	}
	// What a load replays belongs to no turn, and is dropped.
	err := c.await(ctx, method, params, nil)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", ErrCannotResume, err)
	}
	return err
}

func acpServers(servers []MCPServer, can acp.McpCapabilities) ([]acp.McpServer, error) {
	list := []acp.McpServer{}
	for _, server := range servers {
		if server.URL == "" {
			stdio := acp.McpServerStdio{Name: server.Name, Command: server.Command[0], Args: server.Command[1:], Env: []acp.EnvVariable{}}
			for name, value := range server.Env {
				stdio.Env = append(stdio.Env, acp.EnvVariable{Name: name, Value: value})
			}
			list = append(list, acp.McpServer{Stdio: &stdio})
			continue
		}
		if !can.Http {
			return nil, fmt.Errorf("the agent cannot connect to the MCP server %q over HTTP: %w", server.Name, ErrUnsupported)
		}
		remote := acp.McpServerHttpInline{Type: "http", Name: server.Name, Url: server.URL, Headers: []acp.HttpHeader{}}
		for name, value := range server.Headers {
			remote.Headers = append(remote.Headers, acp.HttpHeader{Name: name, Value: value})
		}
		list = append(list, acp.McpServer{Http: &remote})
	}
	return list, nil
}

// request needs the lock, which reply is called with too.
func (c *acpConn) request(method string, params any, reply func(acpMessage) error) error {
	if len(c.replies) > mostThreads {
		return errors.New("the agent leaves too many requests unanswered")
	}
	c.requests++
	c.replies[c.requests] = reply
	return c.process.send(object{"jsonrpc": "2.0", "id": c.requests, "method": method, "params": params})
}

func (c *acpConn) respond(id json.RawMessage, result any) error {
	if refusal, refused := result.(*acp.RequestError); refused {
		return c.process.send(object{"jsonrpc": "2.0", "id": id, "error": refusal})
	}
	return c.process.send(object{"jsonrpc": "2.0", "id": id, "result": result})
}

func (c *acpConn) await(ctx context.Context, method string, params, result any) error {
	replied := make(chan acpMessage, 1)
	c.mu.Lock()
	err := c.request(method, params, func(m acpMessage) error { replied <- m; return nil })
	c.mu.Unlock()
	if err != nil && !errors.Is(err, errEnded) {
		return err
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("the agent has not answered %s: %w", method, context.Cause(ctx))
	case <-c.ended:
		return c.cause
	case m := <-replied:
		if err = m.failure(); err == nil && result != nil {
			err = json.Unmarshal(m.Result, result)
		}
	}
	if err != nil {
		return fmt.Errorf("the agent has failed at %s: %w", method, err)
	}
	return nil
}

func (c *acpConn) handle(line []byte) error {
	c.pace()
	var m acpMessage
	if json.Unmarshal(line, &m) != nil {
		return nil //nolint:nilerr // agents log to stdout too
	}
	if len(m.ID) > longestName {
		return fmt.Errorf("the agent has sent an ID of more than %d bytes", longestName)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch m.Method {
	case "":
		var id int64
		_ = json.Unmarshal(m.ID, &id)
		if reply := c.replies[id]; reply != nil {
			delete(c.replies, id)
			return reply(m)
		}
		return nil
	case acp.ClientMethodSessionUpdate:
		return c.update(m.Params)
	case acp.ClientMethodSessionRequestPermission:
		return c.permission(m)
	}
	if known, err := c.dialect.extend(c, m); known || m.ID == nil {
		return err
	}
	return c.respond(m.ID, acp.NewMethodNotFound(clip(m.Method, longestName)))
}

// ID is Conn's.
func (c *acpConn) ID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.session)
}

// Prompt is Conn's.
func (c *acpConn) Prompt(_ context.Context, input Input) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	// This is known too late for a 400, and to fail would fail every later turn, since the message stays unanswered.
	if len(input.Images) > 0 && !c.images {
		input = Input{Text: input.Text + "\n\n" + imagesLeftOut}
	}
	if err := c.begin(); err != nil {
		return err
	}
	prompt := []acp.ContentBlock{}
	for _, text := range []string{c.preface, input.Text} {
		if text != "" {
			prompt = append(prompt, acp.TextBlock(notACommand(text)))
		}
	}
	for _, image := range input.Images {
		prompt = append(prompt, acp.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType))
	}
	c.preface, c.turn = "", &acpTurn{speech: map[string]*acpSpeech{"": {}}}
	return c.request(acp.AgentMethodSessionPrompt, acp.PromptRequest{SessionId: c.session, Prompt: prompt}, c.endTurn)
}

// Steer is Conn's. ACP has no way to do it.
func (c *acpConn) Steer(context.Context, Input) error { return ErrUnsupported }

// Answer is Conn's.
func (c *acpConn) Answer(_ context.Context, callID string, decision Decision) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.turn.call(callID)
	if call == nil || call.request == nil || !call.shown {
		return nil
	}
	decision.Message = cmp.Or(decision.Message, userDenied)
	return c.decide(call, decision)
}

// Interrupt is Conn's.
func (c *acpConn) Interrupt(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turn == nil || c.turn.interrupted {
		return nil
	}
	c.turn.interrupted = true
	err := c.cancel(c.turn)
	for _, call := range c.turn.calls {
		if call.request != nil {
			err = cmp.Or(err, c.withdraw(call))
		}
	}
	return err
}

func (c *acpConn) cancel(turn *acpTurn) error {
	if c.turn != turn || !c.running() {
		return nil
	}
	time.AfterFunc(cancelAgain, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		_ = c.cancel(turn)
	})
	return c.process.send(object{"jsonrpc": "2.0", "method": acp.AgentMethodSessionCancel, "params": acp.CancelNotification{SessionId: c.session}})
}

// Close is Conn's.
func (c *acpConn) Close() {
	c.close()
	c.process.stop()
}
