package bridge

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
)

func codexInput(input Input) (parts []object) {
	for _, image := range input.Images {
		parts = append(parts, object{"type": "image", "url": "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)})
	}
	return append(parts, object{"type": "text", "text": input.Text})
}

func (c *codexConn) Prompt(_ context.Context, input Input) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.begin(); err != nil {
		return err
	}
	c.turn = codexTurn{active: map[string]string{c.id: ""}}
	return c.post("turn/start", object{"threadId": c.id, "input": codexInput(input)}, func(_ json.RawMessage, err error) error {
		if err != nil {
			return c.turnEnded(c.id, Event{Stop: StopError, Text: err.Error()})
		}
		return nil
	})
}

func (c *codexConn) Steer(ctx context.Context, input Input) error {
	c.mu.Lock()
	params := object{"threadId": c.id, "expectedTurnId": c.turn.active[c.id], "input": codexInput(input)}
	late := c.turn.active[c.id] == "" || c.turn.interrupted
	c.mu.Unlock()
	if late {
		return ErrNoTurn
	}
	ctx, cancel := context.WithTimeout(ctx, codexPatience)
	defer cancel()
	_, err := c.request(ctx, "turn/steer", params)
	if _, refused := errors.AsType[*codexError](err); refused {
		return ErrNoTurn
	}
	return err
}

func (c *codexConn) Interrupt(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.running() {
		return nil
	}
	c.turn.interrupted = true
	for _, call := range c.turn.calls {
		call.request = nil
	}
	return errors.Join(c.stopAll(), c.endIfIdle())
}

// stopAll interrupts every thread. One that is about to begin is stopped when it does.
func (c *codexConn) stopAll() (err error) {
	for thread, turn := range c.turn.active {
		if turn != "" {
			err = errors.Join(err, c.stopTurn(thread, turn))
		} else if thread != c.id {
			delete(c.turn.active, thread)
		}
	}
	return err
}

func (c *codexConn) stopTurn(thread, turn string) error {
	return c.post("turn/interrupt", object{"threadId": thread, "turnId": turn}, nil)
}

func (c *codexConn) stopping() bool {
	return !c.running() || c.turn.interrupted || c.turn.end.Stop == StopError
}

func (c *codexConn) turnBegan(thread, turn string) error {
	if !c.running() {
		return c.stopTurn(thread, turn)
	}
	if c.turn.active[thread] = turn; thread != c.id {
		agent := c.agent(thread)
		err := c.emit(Event{Kind: ThreadStart, Thread: thread, Parent: c.threadOf(agent.parent), Name: agent.name, Text: agent.task})
		if agent.began, agent.task = true, ""; err != nil {
			return err
		}
	}
	if len(c.turn.active) > mostThreads {
		return errors.New("the harness runs too many subagents at once")
	} else if c.stopping() {
		return c.stopTurn(thread, turn)
	}
	return nil
}

// turnEnded takes an event with the Stop and the Text.
func (c *codexConn) turnEnded(thread string, end Event) error {
	if _, active := c.turn.active[thread]; !active {
		return nil
	}
	delete(c.turn.active, thread)
	err := c.abandon(thread, end.Stop)
	if end.Stop == StopInterrupted { // its commands would run on
		err = errors.Join(err, c.post("thread/backgroundTerminals/clean", object{"threadId": thread}, nil))
	}
	if thread != c.id {
		end.Kind, end.Thread = ThreadEnd, thread
		return errors.Join(err, c.emit(end), c.endIfIdle())
	}
	if c.turn.end = (Event{Kind: TurnEnd, Stop: end.Stop}); end.Stop == StopError {
		c.turn.end.Text = end.Text
		err = errors.Join(err, c.stopAll())
	}
	return errors.Join(err, c.endIfIdle())
}

func (c *codexConn) endIfIdle() error {
	if len(c.turn.active) > 0 {
		return nil
	} else if c.turn.interrupted {
		return c.emit(Event{Kind: TurnEnd, Stop: StopInterrupted})
	}
	return c.emit(c.turn.end)
}

// threadOf gives an Event's Thread.
func (c *codexConn) threadOf(thread string) string {
	if thread == c.id {
		return ""
	}
	return thread
}
