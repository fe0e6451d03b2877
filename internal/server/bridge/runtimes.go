package bridge

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// Abilities say what a runtime can do, so that the rest can be refused before it starts.
type Abilities struct {
	// Program is the usual name of the harness, or empty if Options.Command must be given.
	Program string
	// APIs are those that it can ask a model in, the best first.
	APIs []API
	// These say which Options it honours.
	Effort, Resume, MCPOverHTTP, MCPOverStdio bool
	// ProjectSettings says that it can be kept from loading the project's. If not, the option must be set.
	ProjectSettings bool
	// These say what a Conn can do.
	Images, Steer, DenyMessage, Threads bool
	// CheckRules says why the rules for the harness's own tools cannot be enforced, and CheckMCPRules does the same for
	// an MCP server's. The error is worded for the agent's author. Neither is nil in what Features returns.
	CheckRules, CheckMCPRules func(Rules) error
	// checkTogether, if set, refuses options that it can honour only apart.
	checkTogether func(Options) error
}

// adapter is one runtime. Its open gets options that Check has passed, and that have a Command.
type adapter struct {
	abilities Abilities
	open      func(ctx context.Context, host Host, options Options) (Conn, error)
}

func adapters() map[string]adapter {
	return map[string]adapter{
		"claude-code": claudeAdapter(), "codex": codexAdapter(),
		"acp":      acpAdapter(),
		"opencode": opencodeAdapter(),
		"pi":       piAdapter(),
	}
}

// Runtimes lists the names that Features and Open take.
func Runtimes() []string { return slices.Sorted(maps.Keys(adapters())) }

// Features says what a runtime can do, and whether there is one of that name.
func Features(runtime string) (Abilities, bool) {
	a, known := adapters()[runtime]
	for _, check := range []*func(Rules) error{&a.abilities.CheckRules, &a.abilities.CheckMCPRules} {
		if *check == nil {
			*check = func(Rules) error { return nil }
		}
	}
	return a.abilities, known
}

// Check says what the options ask for that the runtime lacks. An empty API passes.
func (a Abilities) Check(o Options) error {
	switch {
	case o.API != "" && !slices.Contains(a.APIs, o.API):
		return fmt.Errorf("it cannot use a model that is served in the %s API, only in %v", o.API, a.APIs)
	case o.Effort != "" && !a.Effort:
		return fmt.Errorf("it takes no effort: %w", ErrUnsupported)
	case !o.ProjectSettings && !a.ProjectSettings:
		return fmt.Errorf("it cannot be kept from the project's settings, so set project_settings: %w", ErrUnsupported)
	}
	for _, server := range o.MCP {
		if server.URL != "" && !a.MCPOverHTTP || server.URL == "" && !a.MCPOverStdio {
			return fmt.Errorf("it cannot connect to the MCP server %q: %w", server.Name, ErrUnsupported)
		}
		if err := a.CheckMCPRules(server.Rules); err != nil {
			return fmt.Errorf("the MCP server %q: %w", server.Name, err)
		}
	}
	if a.checkTogether != nil {
		if err := a.checkTogether(o); err != nil {
			return err
		}
	}
	return a.CheckRules(o.Rules)
}

// Open starts a harness, and returns when it is ready for a Prompt. ctx bounds only the start.
func Open(ctx context.Context, runtime string, host Host, options Options) (Conn, error) {
	abilities, known := Features(runtime)
	if !known {
		return nil, fmt.Errorf("there is no runtime %q", runtime)
	}
	if err := abilities.Check(options); err != nil {
		return nil, fmt.Errorf("the runtime %s: %w", runtime, err)
	}
	if options.Resume != "" && !abilities.Resume {
		return nil, ErrCannotResume
	}
	if len(options.Command) == 0 {
		if abilities.Program == "" {
			return nil, fmt.Errorf("the runtime %s needs a command", runtime)
		}
		options.Command = []string{abilities.Program}
	}
	return adapters()[runtime].open(ctx, host, options)
}
