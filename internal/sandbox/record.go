package sandbox

import (
	"strings"

	"github.com/paddock/paddock/internal/audit"
	"github.com/paddock/paddock/internal/link"
)

func (s *Sandbox) openLog() (err error) {
	if s.config.Dir == "" {
		return nil
	}
	// What cannot be recorded does not go on.
	if s.log, err = audit.Open(s.config.Dir, s.Redact, s.abort); err != nil {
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

func (s *Sandbox) recordLimit(reached link.Reached) {
	s.record(audit.Event{Kind: audit.Limit, Rule: reached.Key, Reason: strings.Replace(reached.Text, "\n", "; ", 1)})
}

func (s *Sandbox) note(message string) { s.record(audit.Event{Kind: audit.Notice, Reason: message}) }

func (s *Sandbox) notify(message string) {
	s.note(message)
	if s.config.Notify != nil {
		s.config.Notify(s.Redact(message))
	}
}
