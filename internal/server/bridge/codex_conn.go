package bridge

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

// codexPatience bounds the wait for an answer during a turn, since the caller may be who reads the events.
const codexPatience = time.Minute

// codexConn speaks the JSON-RPC of Codex's app-server.
type codexConn struct {
	*stream
	process *process
	options Options
	// ended is closed when the reader has, and cause then says why.
	ended chan struct{}
	cause error

	mu      sync.Mutex
	id      string
	lastID  int
	waiting map[string]func(result json.RawMessage, err error) error
	agents  map[string]*codexAgent
	turn    codexTurn
}

// codexTurn is one of our turns. It lasts until Codex's subagents have ended theirs too.
type codexTurn struct {
	// active has the turn that each thread is in, or "" if one is about to begin.
	active      map[string]string
	calls       []*codexCall
	interrupted bool
	// end is set when the main thread has ended its turn.
	end Event
}

func startCodex(ctx context.Context, host Host, command Command, o Options, thread object) (Conn, error) {
	p, err := startProcess(ctx, host, command)
	if err != nil {
		return nil, err
	}
	c := &codexConn{
		stream: newStream(), process: p, options: o, ended: make(chan struct{}),
		waiting: map[string]func(json.RawMessage, error) error{}, agents: map[string]*codexAgent{},
	}
	go func() {
		c.cause = p.read(c.handle)
		c.fail(c.cause)
		close(c.ended)
	}()
	if err := c.openThread(ctx, thread); err != nil {
		c.close()
		p.stop()
		return nil, err
	}
	return c, nil
}

func (c *codexConn) openThread(ctx context.Context, thread object) error {
	_, err := c.request(ctx, "initialize", object{
		"clientInfo": object{"name": "paddock", "version": "1"}, "capabilities": object{"experimentalApi": true},
	})
	if err != nil {
		return err
	}
	_ = c.process.send(object{"method": "initialized"})
	if err := c.hideSkills(ctx, thread); err != nil {
		return err
	}
	method := "thread/start"
	earlier, system, _ := strings.Cut(c.options.Resume, " ")
	if earlier != "" {
		method, thread["threadId"], thread["excludeTurns"] = "thread/resume", earlier, true
	}
	result, err := c.request(ctx, method, thread)
	if _, refused := errors.AsType[*codexError](err); refused && earlier != "" && !strings.Contains(err.Error(), "MCP server") {
		return fmt.Errorf("%w: %w", ErrCannotResume, err)
	} else if err != nil {
		return err
	}
	var opened struct{ Thread struct{ ID string } }
	if json.Unmarshal(result, &opened) != nil || opened.Thread.ID == "" || len(opened.Thread.ID) > longestName {
		return errors.New("the harness has given no ID for its conversation")
	}
	c.mu.Lock()
	c.id = opened.Thread.ID
	c.mu.Unlock()
	if earlier != "" && system != c.systemMark() { // a thread keeps the instructions that it began with
		text := object{"type": "input_text", "text": "These instructions replace the developer's earlier ones.\n\n" + c.options.System}
		message := object{"type": "message", "role": "developer", "content": []object{text}}
		_, err = c.request(ctx, "thread/inject_items", object{"threadId": opened.Thread.ID, "items": []object{message}})
	}
	return err
}

// hideSkills disables each skill by its path, unless the project's are wanted. No setting keeps Codex from finding
// them, and a "$name" in a message would load one.
func (c *codexConn) hideSkills(ctx context.Context, thread object) error {
	if c.options.ProjectSettings {
		return nil
	}
	result, err := c.request(ctx, "skills/list", object{"cwds": []string{c.options.Dir}})
	if err != nil {
		return err
	}
	var found struct {
		Data []struct{ Skills []struct{ Path string } }
	}
	if err := json.Unmarshal(result, &found); err != nil {
		return fmt.Errorf("cannot read the harness's list of skills: %w", err)
	}
	hidden := []object{}
	for _, place := range found.Data {
		for _, skill := range place.Skills {
			hidden = append(hidden, object{"path": skill.Path, "enabled": false})
		}
	}
	thread["config"].(object)["skills"].(object)["config"] = hidden
	return nil
}

// systemMark is part of the ID, so that a later start can tell whether the system prompt has changed.
func (c *codexConn) systemMark() string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(c.options.System)))
}

type codexError struct{ Message string }

func (e *codexError) Error() string { return clip(e.Message, longestReason) }

// post sends a request, with mu held. The reader gives the answer to then, if there is one, also with mu held.
func (c *codexConn) post(method string, params object, then func(json.RawMessage, error) error) error {
	c.lastID++
	if then != nil {
		c.waiting[strconv.Itoa(c.lastID)] = then
	}
	return c.process.send(object{"id": c.lastID, "method": method, "params": params})
}

// request waits for the answer.
func (c *codexConn) request(ctx context.Context, method string, params object) (json.RawMessage, error) {
	var result json.RawMessage
	answered := make(chan error, 1)
	c.mu.Lock()
	_ = c.post(method, params, func(data json.RawMessage, err error) error { // if it has ended, the reader says why
		result = data
		answered <- err
		return nil
	})
	c.mu.Unlock()
	select {
	case err := <-answered:
		return result, err
	case <-c.ended:
		return nil, c.cause
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *codexConn) handle(data []byte) error {
	c.pace()
	var message struct {
		ID, Result json.RawMessage
		Method     string
		Params     codexParams
		Error      *codexError
	}
	// A field of another type is left empty: messages that are not read here may use the same names.
	_ = json.Unmarshal(data, &message)
	if len(message.ID) > longestName || len(message.Params.ThreadID) > longestName || len(message.Params.Turn.ID) > longestName {
		return errors.New("the harness has sent too long an ID")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch then := c.waiting[string(message.ID)]; {
	case message.Method != "" && message.ID != nil:
		return c.requested(message.ID, message.Method, &message.Params)
	case message.Method != "":
		return c.noted(message.Method, &message.Params)
	case then != nil:
		delete(c.waiting, string(message.ID))
		if message.Error != nil {
			return then(nil, message.Error)
		}
		return then(message.Result, nil)
	}
	return nil
}

func (c *codexConn) ID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.id + " " + c.systemMark()
}

func (c *codexConn) Close() {
	idle := !c.running()
	c.close()
	if idle {
		c.process.finish()
	}
	c.process.stop()
}
