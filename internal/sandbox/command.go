package sandbox

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/audit"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

const statusNotFound = 127

// command is a command whose start and end are recorded.
type command struct {
	*link.Command
	box     *Sandbox
	program []string
	reached func() []link.Reached
}

// Command prepares a command. Its environment comes on top of the sandbox's, and
// its directory is relative to the workspace.
func (s *Sandbox) Command() link.Runner { return &command{Command: s.client.Command(), box: s} }

// Start runs the command, with one file for each of its attached streams.
func (c *command) Start(m *link.Exec, files ...syscall.Conn) error {
	c.program = m.Args[:min(len(m.Args), 1)]
	// First, so that nothing which the command does comes before it in the log.
	c.box.record(audit.Event{Kind: audit.Command, Args: m.Args})
	now, err := c.box.current.Load(), c.box.Err()
	if err == nil {
		if err = c.box.checkEnv(now, m.Env); err != nil {
			_ = c.Command.Start(&link.Exec{}) // it fails, and so frees a terminal
		}
	}
	if err == nil {
		full := *m
		full.Env = overlay(now.env, m.Env)
		if !path.IsAbs(m.Dir) {
			full.Dir = strings.TrimSuffix(c.box.Dir()+"/"+m.Dir, "/")
		}
		c.reached = c.box.Meter()
		err = c.Command.Start(&full, files...)
		c.noteEnd(err)
		if failed, ok := errors.AsType[*link.Failed](err); ok && failed.Status != statusNotFound {
			for _, reached := range c.reached() {
				// The fault is the sandbox's, and not the command's.
				err = &link.Failed{Reason: text.Escape(failed.Reason) + ": " + reached.Text, Status: StatusRefused}
			}
		}
	}
	if err != nil {
		c.box.record(audit.Event{Kind: audit.Exit, Result: audit.Failed, Args: c.program, Reason: err.Error()})
	}
	return err
}

// checkEnv keeps a command's own variables from undoing a secret.
func (s *Sandbox) checkEnv(now *inForce, added []string) error {
	for _, variable := range added {
		name, _, _ := strings.Cut(variable, "=")
		isSecret := func(set policy.Setting[policy.Secret]) bool { return set.Value.Env == name }
		switch {
		case slices.Contains(now.env, variable):
		case slices.ContainsFunc(now.policy.Secrets, isSecret):
			return fmt.Errorf("the variable %s is a secret, and holds its placeholder inside\n"+
				"leave it out; paddock set gives the secret another value", text.Escape(name))
		case s.Redact(variable) != variable:
			return fmt.Errorf("the variable %s holds a secret's real value\nleave it out, and use the secret's own variable", text.Escape(s.Redact(name)))
		}
	}
	return nil
}

// Wait waits for the command to end.
func (c *command) Wait() (*link.Exited, error) {
	exited, err := c.Command.Wait()
	event := audit.Event{Kind: audit.Exit, Args: c.program}
	c.noteEnd(err)
	if err != nil {
		event.Reason = err.Error()
	} else {
		exited.Reached = c.reached()
		event.Status = new(int(exited.Status))
	}
	c.box.record(event)
	return exited, err
}

// noteEnd makes the sandbox's Err tell of a guest that was killed for want of memory,
// or could not save its layer.
func (c *command) noteEnd(err error) {
	if errors.Is(err, link.ErrClosed) && (c.box.meter.on || c.box.config.Lasting) {
		_ = c.box.Explain(err)
	}
}

// overlay returns an environment in which the last value of each variable stands.
func overlay(env, added []string) []string {
	env = slices.Clone(env)
	for _, variable := range added {
		name, _, _ := strings.Cut(variable, "=")
		env = append(slices.DeleteFunc(env, func(earlier string) bool { return strings.HasPrefix(earlier, name+"=") }), variable)
	}
	return env
}
