// Package bridge drives an outside harness, such as Claude Code, by its own protocol, and tells what it does in
// events that are the same for all. It knows nothing of the store. Whatever a harness prints is untrusted.
package bridge

import (
	"context"
	"errors"
	"io"
)

// Host is the sandbox that a harness runs in.
type Host interface {
	// Start starts a command, which is killed with all that it has started when ctx ends. wait returns once it has
	// ended and its output has been written, whether or not Stdin has ended. A missing program is exec.ErrNotFound.
	Start(ctx context.Context, command Command) (wait func() error, err error)
	// WriteFile replaces or creates a file, and the directories above it.
	WriteFile(ctx context.Context, path string, data []byte) error
}

// Command is a program to run on a Host.
type Command struct {
	Args []string
	// Env is added to the sandbox's environment, as NAME=VALUE.
	Env            []string
	Dir            string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// API is the protocol that a model is served in.
type API string

// The APIs.
const (
	Messages  API = "messages"  // Anthropic's
	Responses API = "responses" // OpenAI's
	Chat      API = "chat"      // OpenAI's Chat Completions
)

// Options say how a harness is started. Paths are the sandbox's.
type Options struct {
	// Command is the program and its first arguments. If it is empty, Features.Program is looked up.
	Command []string
	// Model is the provider's own name for it. Context and MaxOutput are its limits in tokens, or 0.
	Model              string
	Context, MaxOutput int64
	// Effort is the API's word for how hard the model thinks, or empty.
	Effort string
	API    API
	// BaseURL has no "/v1" and no final slash: requests go to BaseURL + "/v1/messages", "/v1/responses" and so on.
	BaseURL string
	// Key is a placeholder.
	Key string
	// System is added to the harness's own system prompt.
	System string
	// Dir is where the harness works. State is a directory for its settings and conversations, which is made if need
	// be, and which must last for Resume to work.
	Dir, State string
	Rules      Rules
	MCP        []MCPServer
	// ProjectSettings lets the harness load the settings, hooks, MCP servers and instructions that are in Dir.
	ProjectSettings bool
	// Resume is an earlier Conn's ID. If that conversation is gone, Open fails with ErrCannotResume.
	Resume string
}

// Rule says what happens when the model wants a tool. The zero value is Allow.
type Rule string

// The rules.
const (
	Allow Rule = ""
	Ask   Rule = "ask" // each call waits for the answer to a Permission
	Off   Rule = "off"
)

// Rules has a rule for each of a set of tools.
type Rules struct {
	// Named goes by the API's names (bash, read, write, edit, glob, grep, web_fetch), or by an MCP server's.
	Named map[string]Rule
	// Default is for the rest, which includes tools that only the harness has.
	Default Rule
}

// For returns a tool's rule.
func (r Rules) For(tool string) Rule {
	if rule, named := r.Named[tool]; named {
		return rule
	}
	return r.Default
}

// following returns the rule for a Call's Follows.
func (r Rules) following(tools []string) (rule Rule) {
	if len(tools) == 0 {
		return r.Default
	}
	for _, tool := range tools {
		rule = strictest(rule, r.For(tool))
	}
	return rule
}

// MCPServer is one that the harness connects to itself. It has a URL or a Command.
type MCPServer struct {
	Name    string
	URL     string
	Headers map[string]string
	Command []string
	Env     map[string]string
	Rules   Rules
}

// Input is a user's message.
type Input struct {
	Text   string
	Images []Image
}

// Image is a picture.
type Image struct {
	MediaType string
	Data      []byte
}

// Decision answers a Permission, for that one call.
type Decision struct {
	Allow bool
	// Message tells the model why not, where Features.DenyMessage.
	Message string
}

// Conn is a running harness with one conversation. Its methods may be called concurrently, also by the reader of
// Events. None of them waits for that reader.
type Conn interface {
	// ID is for Options.Resume. It is good once a turn has begun.
	ID() string
	// Events is closed when the harness has ended. Unless Close has ended it, the last event is Failed.
	Events() <-chan Event
	// Prompt begins a turn, which ends with one TurnEnd, or with Failed. Call it only between turns.
	Prompt(ctx context.Context, input Input) error
	// Steer adds a message to the turn, where Features.Steer. With ErrNoTurn it has come too late, and needs a Prompt.
	Steer(ctx context.Context, input Input) error
	// Answer settles the Permission for a call. One that is no longer open is no error.
	Answer(ctx context.Context, callID string, decision Decision) error
	// Interrupt asks for the turn to end, which also settles its open Permissions. Between turns it does nothing.
	// A harness may ignore it: the caller waits for TurnEnd for a while, and then calls Close.
	Interrupt(ctx context.Context) error
	// Close ends the harness and all that it has started, and returns when it has ended.
	Close()
}

// The errors that a caller acts on.
var (
	ErrCannotResume = errors.New("the harness no longer has that conversation")
	ErrNoTurn       = errors.New("no turn is running")
	ErrUnsupported  = errors.New("the runtime cannot do that")
)
