package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"
)

// claudePatience is how many seconds the hook may wait for a person: 23 days, near the most that a JavaScript timer takes.
const claudePatience = 2_000_000

// claudeConn speaks stream-json, with the control messages of Claude Code's SDK.
//
// The rules are applied in a hook that comes before every tool. Claude Code's own permission requests would not do:
// it makes none for what it holds to be harmless, or for what the project's settings allow.
type claudeConn struct {
	*stream
	process *process
	options Options
	id      string
	ready   chan error

	mu sync.Mutex
	// tellsQueue is set once it has shown that it reports on queued messages. Without that, a turn's end is not known after Steer.
	tellsQueue bool
	// unread are messages that an interrupt has taken from its queue. They go with the next prompt.
	unread []object
	turn   claudeTurn
}

// claudeTurn is one of our turns, which is several of Claude Code's if a message comes after its last request.
type claudeTurn struct {
	queued               []claudeQueued
	working, interrupted bool
	end                  Event
	// told has the calls that the model has made, and verdicts those that have been decided, until their results.
	told     map[string]claudeUse
	verdicts map[string]bool
	asking   map[string]claudeRequest
	// agents gives a subagent's thread, which is the ID of the call that has started it.
	agents map[string]string
}

type claudeQueued struct {
	id      string
	content []object
}

// claudeRequest waits for a verdict.
type claudeRequest struct {
	id   string
	hook bool
}

func startClaude(ctx context.Context, host Host, command Command, o Options, id string) (Conn, error) {
	p, err := startProcess(ctx, host, command)
	if err != nil {
		return nil, err
	}
	c := &claudeConn{stream: newStream(), process: p, options: o, id: id, ready: make(chan error, 1)}
	go func() {
		err := p.read(c.handle)
		c.fail(err)
		c.started(err)
	}()
	hooks := object{"PreToolUse": []object{{"hookCallbackIds": []string{"rules"}, "timeout": claudePatience}}}
	_ = c.control("initialize", object{"hooks": hooks}) // if it has ended, the reader says why
	select {
	case err = <-c.ready:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		return c, nil
	}
	c.close()
	p.stop()
	if o.Resume != "" && strings.Contains(err.Error(), "No conversation found") {
		return nil, ErrCannotResume
	}
	return nil, err
}

func (c *claudeConn) started(err error) {
	select {
	case c.ready <- err:
	default:
	}
}

func (c *claudeConn) control(subtype string, request object) error {
	request["subtype"] = subtype
	return c.process.send(object{"type": "control_request", "request_id": subtype + ":" + uuid.NewString(), "request": request})
}

func (c *claudeConn) ID() string { return c.id }

func (c *claudeConn) Prompt(_ context.Context, input Input) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.begin(); err != nil {
		return err
	}
	c.turn = claudeTurn{told: map[string]claudeUse{}, verdicts: map[string]bool{}, asking: map[string]claudeRequest{}, agents: map[string]string{}}
	return c.say(input)
}

func (c *claudeConn) Steer(_ context.Context, input Input) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.running() || c.turn.interrupted || !c.tellsQueue {
		return ErrNoTurn
	}
	return c.say(input)
}

func (c *claudeConn) say(input Input) error {
	message := claudeQueued{uuid.NewString(), c.unread}
	for _, image := range input.Images {
		message.content = append(message.content, object{"type": "image", "source": object{"type": "base64", "media_type": image.MediaType, "data": image.Data}})
	}
	if input.Text != "" {
		message.content = append(message.content, object{"type": "text", "text": input.Text})
	}
	c.unread, c.turn.queued = nil, append(c.turn.queued, message)
	// With client_composed, "/clear" is no command, and "@file" reads no file.
	return c.process.send(object{
		"type": "user", "uuid": message.id, "client_composed": true, "message": object{"role": "user", "content": message.content},
	})
}

func (c *claudeConn) Answer(_ context.Context, callID string, decision Decision) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	request, open := c.turn.asking[callID]
	if !open {
		return nil
	}
	delete(c.turn.asking, callID)
	c.turn.verdicts[callID] = decision.Allow
	return c.reply(request, decision)
}

func (c *claudeConn) reply(to claudeRequest, d Decision) error {
	verdict, why := "allow", ""
	if !d.Allow {
		verdict, why = "deny", cmp.Or(d.Message, userDenied)
	}
	response := object{"behavior": verdict, "message": why}
	if to.hook {
		response = object{"hookSpecificOutput": object{"hookEventName": "PreToolUse", "permissionDecision": verdict, "permissionDecisionReason": why}}
	}
	return c.process.send(object{"type": "control_response", "response": object{"subtype": "success", "request_id": to.id, "response": response}})
}

// decide answers a request for a call, or puts it to the caller.
func (c *claudeConn) decide(request claudeRequest, use claudeUse) error {
	if !c.running() || c.turn.interrupted {
		return c.reply(request, Decision{Message: "The turn has ended."})
	}
	// Claude Code may ask of its own accord after the hook has allowed a call.
	if allowed, decided := c.turn.verdicts[use.id]; decided && !request.hook {
		return c.reply(request, Decision{Allow: allowed})
	}
	if len(c.turn.verdicts)+len(c.turn.asking) >= mostCalls {
		return errors.New("the harness has too many calls open at once")
	}
	call, rule := use.call(c.options)
	if rule == Ask {
		c.turn.asking[use.id] = request
		return c.emit(Event{Kind: Permission, Thread: use.thread, Call: call})
	}
	if err := c.emit(Event{Kind: ToolStart, Thread: use.thread, Call: call}); err != nil {
		return err
	}
	c.turn.verdicts[use.id] = rule == Allow
	return c.reply(request, Decision{Allow: rule == Allow, Message: toolIsOff})
}

// withdrawn takes note that a request is no longer open. Unless we have caused that, the call might now run unasked.
func (c *claudeConn) withdrawn(requestID string) error {
	for callID, request := range c.turn.asking {
		if request.id == requestID {
			return fmt.Errorf("the harness has stopped waiting for the confirmation of %.100q", callID)
		}
	}
	return nil
}

func (c *claudeConn) Interrupt(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.running() {
		return nil
	}
	c.turn.interrupted = true
	clear(c.turn.asking)
	return c.control("interrupt", object{"cancel_queued": true})
}

// dequeued follows a message of ours through its queue.
func (c *claudeConn) dequeued(id, state string) error {
	c.tellsQueue = true
	i := slices.IndexFunc(c.turn.queued, func(m claudeQueued) bool { return m.id == id })
	if i < 0 || state == "queued" {
		return nil
	}
	content := c.turn.queued[i].content
	c.turn.queued = slices.Delete(c.turn.queued, i, i+1)
	if state != "started" {
		c.unread = append(c.unread, content...)
		if c.turn.end.Kind == "" {
			c.turn.end = Event{Kind: TurnEnd, Stop: StopError, Text: "Claude Code has dropped the message"}
		}
		return c.endIfIdle()
	}
	if c.turn.working = true; c.turn.interrupted {
		return c.control("interrupt", object{"cancel_queued": true})
	}
	return nil
}

func (c *claudeConn) endIfIdle() error {
	if c.turn.working || c.tellsQueue && len(c.turn.queued) > 0 {
		return nil
	}
	if c.turn.interrupted {
		c.turn.end = Event{Kind: TurnEnd, Stop: StopInterrupted}
	}
	clear(c.turn.asking)
	return c.emit(c.turn.end)
}

func (c *claudeConn) Close() {
	idle := !c.running()
	c.close()
	if idle {
		c.process.finish()
	}
	c.process.stop()
}
