package bridge

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// piConn speaks pi's RPC protocol.
type piConn struct {
	*stream
	process *process
	options Options
	id      string
	// started gets the outcome of the start.
	started chan error

	mu sync.Mutex
	// ready means that the extension has been loaded.
	ready bool
	// unheard are messages that an interrupt has taken out of pi's queue. They go with the next prompt.
	unheard []Input
	turn    piTurn
}

type piTurn struct {
	// unsent are messages that wait for pi to accept the first of them, since it cannot take two at once. steered are those
	// that it has accepted but not yet shown to the model.
	unsent, steered []Input
	// runs counts those that pi has begun and not settled. A message that just misses one begins another.
	runs        int
	interrupted bool
	failure     string
	calls       map[string]*piPending
}

// piRecord is any line that pi prints. Fields whose shape depends on the type are raw.
type piRecord struct {
	Type, ID, Command, Error              string
	Method, Title, Placeholder, StatusKey string
	ToolCallID, ToolName                  string
	Success, IsError                      bool
	Args, Message, Result                 json.RawMessage
	AssistantMessageEvent                 struct{ Type, Delta string }
	Data                                  struct {
		Disposition  string
		MessageCount int
	}
}

type piContent []struct{ Type, Text, Thinking, Data, MimeType string }

func startPi(ctx context.Context, host Host, command Command, options Options, id string) (Conn, error) {
	process, err := startProcess(ctx, host, command)
	if err != nil {
		return nil, err
	}
	c := &piConn{stream: newStream(), process: process, options: options, id: id, started: make(chan error, 1)}
	_ = process.send(object{"type": "get_state"}) // if pi has ended, read says why
	go func() {
		err := process.read(c.handle)
		c.fail(err)
		c.start(err)
	}()
	select {
	case err = <-c.started:
	case <-ctx.Done():
		err = fmt.Errorf("pi has not answered: %w", context.Cause(ctx))
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *piConn) start(outcome error) {
	select {
	case c.started <- outcome:
	default:
	}
}

func (c *piConn) handle(line []byte) error {
	c.pace()
	var r piRecord
	_ = json.Unmarshal(line, &r) // a field of another shape belongs to a record that is not used
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case r.Type == "extension_ui_request":
		return c.dialog(r)
	case r.Type == "response" && r.Command == "get_state":
		if !c.ready {
			return errors.New("pi has not loaded the extension that asks before each call: use a version that is tested")
		} else if c.options.Resume != "" && r.Data.MessageCount == 0 {
			return ErrCannotResume
		}
		c.start(nil)
	case !c.running():
	case r.Type == "response" && r.Command == "prompt":
		return c.accepted(r)
	case r.Type == "message_update" && r.AssistantMessageEvent.Type == "text_delta":
		return c.emit(Event{Kind: TextDelta, Text: r.AssistantMessageEvent.Delta})
	case r.Type == "message_end":
		return c.message(r.Message)
	case r.Type == "tool_execution_start":
		_, err := c.note(r)
		return err
	case r.Type == "tool_execution_end":
		return c.endCall(r)
	case r.Type == "compaction_end" && len(r.Result) > len("null"):
		return c.emit(Event{Kind: Compacted})
	case r.Type == "agent_settled":
		c.turn.runs--
		return c.endIfIdle()
	}
	return nil
}

func (c *piConn) sendNext() error {
	input, images := c.turn.unsent[0], []object{}
	for _, image := range input.Images {
		images = append(images, object{"type": "image", "mimeType": image.MediaType, "data": base64.StdEncoding.EncodeToString(image.Data)})
	}
	return c.process.send(object{"type": "prompt", "message": notACommand(input.Text), "images": images, "streamingBehavior": "steer"})
}

func (c *piConn) accepted(r piRecord) error {
	t := &c.turn
	if len(t.unsent) == 0 {
		return nil
	}
	switch {
	case !r.Success:
		t.failure = cmp.Or(r.Error, "pi has refused the message")
	case r.Data.Disposition == "started":
		t.runs++
	case r.Data.Disposition == "queued":
		t.steered = append(t.steered, t.unsent[0])
	}
	t.unsent = t.unsent[1:]
	if t.interrupted { // the abort may have come before the run
		c.unheard, t.unsent = append(c.unheard, t.unsent...), nil
		return cmp.Or(c.abort(), c.endIfIdle())
	} else if len(t.unsent) > 0 {
		return c.sendNext()
	}
	return c.endIfIdle()
}

func (c *piConn) endIfIdle() error {
	t := c.turn
	if t.runs > 0 || len(t.unsent) > 0 {
		return nil
	}
	end := Event{Kind: TurnEnd, Stop: StopDone}
	if t.interrupted {
		end.Stop, c.unheard = StopInterrupted, slices.Concat(t.steered, c.unheard)
	} else if t.failure != "" {
		end.Stop, end.Text = StopError, t.failure
	}
	c.turn = piTurn{}
	return c.emit(end)
}

func (c *piConn) message(raw json.RawMessage) (err error) {
	var m struct {
		Role, StopReason, ErrorMessage string
		Content                        piContent
	}
	_ = json.Unmarshal(raw, &m)
	if t := &c.turn; m.Role == "user" && len(t.steered) > 0 && len(m.Content) > 0 && m.Content[0].Text == notACommand(t.steered[0].Text) {
		t.steered = t.steered[1:]
	}
	if m.Role != "assistant" {
		return nil
	}
	if c.turn.failure = ""; m.StopReason == "error" {
		c.turn.failure = cmp.Or(m.ErrorMessage, "the model has failed")
		return nil
	}
	for _, block := range m.Content {
		if block.Type == "thinking" {
			err = cmp.Or(err, c.emit(Event{Kind: Thinking, Text: block.Thinking}))
		} else if block.Type == "text" && block.Text != "" {
			err = cmp.Or(err, c.emit(Event{Kind: Text, Text: block.Text}))
		}
	}
	return err
}

// ID is Conn's.
func (c *piConn) ID() string { return c.id }

// Prompt is Conn's.
func (c *piConn) Prompt(_ context.Context, input Input) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.begin(); err != nil {
		return err
	}
	for _, earlier := range slices.Backward(c.unheard) {
		input = Input{Text: earlier.Text + "\n\n" + input.Text, Images: slices.Concat(earlier.Images, input.Images)}
	}
	c.unheard, c.turn = nil, piTurn{unsent: []Input{input}, calls: map[string]*piPending{}}
	return c.sendNext()
}

// Steer is Conn's.
func (c *piConn) Steer(_ context.Context, input Input) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.running() || c.turn.interrupted {
		return ErrNoTurn
	}
	if c.turn.unsent = append(c.turn.unsent, input); len(c.turn.unsent) > 1 {
		return nil
	}
	return c.sendNext()
}

// Answer is Conn's.
func (c *piConn) Answer(_ context.Context, callID string, decision Decision) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call := c.turn.calls[callID]; call != nil && call.request != "" && !c.turn.interrupted {
		return c.decide(call, decision)
	}
	return nil
}

// Interrupt is Conn's.
func (c *piConn) Interrupt(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.running() || c.turn.interrupted {
		return nil
	}
	c.turn.interrupted = true
	return c.abort()
}

// abort also dismisses the extension's dialog. pi would go on with what is in its queue.
func (c *piConn) abort() error {
	return cmp.Or(c.process.send(object{"type": "clear_queue"}), c.process.send(object{"type": "abort"}))
}

// Close is Conn's.
func (c *piConn) Close() {
	c.close()
	c.process.stop()
}
