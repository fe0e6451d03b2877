package sandbox

import (
	"syscall"

	"github.com/paddock/paddock/internal/audit"
	"github.com/paddock/paddock/internal/link"
)

func (s *Sandbox) openLog() (err error) {
	if s.config.Dir == "" {
		return nil
	}
	// What cannot be recorded does not go on.
	if s.log, err = audit.Open(s.config.Dir, s.redact, s.abort); err != nil {
		return err
	}
	s.record(audit.Event{Kind: audit.Start, Target: s.config.Workspace})
	return s.Err()
}

func (s *Sandbox) closeLog() {
	if s.log == nil {
		return
	}
	event := audit.Event{Kind: audit.End}
	if err := s.Err(); err != nil {
		event.Reason = err.Error()
	}
	s.record(event)
	s.log.Close()
}

func (s *Sandbox) record(event audit.Event) {
	if s.log != nil {
		s.log.Write(event)
	}
}

func (s *Sandbox) notify(message string) {
	s.record(audit.Event{Kind: audit.Notice, Reason: message})
	if s.config.Notify != nil {
		s.config.Notify(s.redact(message))
	}
}

// Command is a command whose start and end are recorded.
type Command struct {
	*link.Command
	box     *Sandbox
	program []string
}

// Command prepares a command.
func (s *Sandbox) Command() *Command { return &Command{Command: s.client.Command(), box: s} }

// Start runs the command, with one file for each of its attached streams.
func (c *Command) Start(m *link.Exec, files ...syscall.Conn) error {
	c.program = m.Args[:min(len(m.Args), 1)]
	// First, so that nothing which the command does comes before it in the log.
	c.box.record(audit.Event{Kind: audit.Command, Args: m.Args})
	err := c.box.Err()
	if err == nil {
		err = c.Command.Start(m, files...)
	}
	if err != nil {
		c.box.record(audit.Event{Kind: audit.Exit, Result: audit.Failed, Args: c.program, Reason: err.Error()})
	}
	return err
}

// Wait waits for the command to end.
func (c *Command) Wait() (*link.Exited, error) {
	exited, err := c.Command.Wait()
	event := audit.Event{Kind: audit.Exit, Args: c.program}
	if err != nil {
		event.Reason = err.Error()
	} else {
		event.Status = new(int(exited.Status))
	}
	c.box.record(event)
	return exited, err
}
