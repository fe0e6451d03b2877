package tools

import (
	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/tools/journal"
)

// Shell is a further lasting shell, for one of several agents in a sandbox.
type Shell struct{ session *session }

// NewShell returns one that starts with its first command. The caller closes it.
func (s *Set) NewShell() *Shell { return &Shell{newShell(s)} }

// Start is the set's, with this shell in place of the set's own.
func (sh *Shell) Start(request api.ToolCall) *Call {
	return sh.session.set.startIn(sh.session, request)
}

// Close waits for a command that is running, and ends the shell with all that it has started.
func (sh *Shell) Close() { sh.session.close() }

// WatchJob returns a channel that is closed when a job of this start has ended, and a way to see how it stands.
func (s *Set) WatchJob(name string) (done <-chan struct{}, current func() journal.Record, found bool) {
	j := s.jobs.find(name)
	if j == nil {
		return nil, nil, false
	}
	return j.done, j.current, true
}
