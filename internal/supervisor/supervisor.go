// Package supervisor runs one sandbox under its name: it holds the lock, loads the
// policy, prepares the workspace, and serves the control API.
package supervisor

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/backend/native/clone"
	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/workspace"
)

// Host is what a supervisor needs of the machine, and of the user.
type Host struct {
	// Guest is the real path of the paddock binary.
	Guest string
	// Spare is as for native.Backend.
	Spare   <-chan clone.Guest
	Environ []string
	// Notify takes messages for the user, and Progress news of long work. Either may be nil.
	Notify, Progress func(string)

	// starting is set by StartUntil.
	starting context.Context
}

// Supervisor is a running sandbox.
type Supervisor struct {
	*sandbox.Sandbox
	host      Host
	claim     *registry.Claim
	workspace *workspace.Workspace
	control   *control.Server
	tools     *tools.Set // nil in a plain run
	activity  activity
	live      live
	holders   holders
	layout    workspace.Layout
	lineage   *lineage // nil unless it is a child
	children  children
	notices   notices
	// detached sends notices to the sandbox's directory.
	detached atomic.Bool
	ending   atomic.Bool
	// following counts the commands whose clients have not yet been told of their end.
	following atomic.Int32
	closing   sync.Once
	done      chan struct{}

	// mu guards what follows.
	mu          sync.Mutex
	record      registry.Record
	loaded      *layers.Result
	pauses      int
	tallies     map[api.Session]*gateway.Tally
	lastSession api.Session
}

// Entry is the sandbox's place in the registry.
func (s *Supervisor) Entry() registry.Entry { return s.claim.Entry }

// Registry holds the user's other sandboxes.
func (s *Supervisor) Registry() registry.Registry { return registry.Open(s.loaded.Dirs) }

// Kept tells the user what a run has left them, if it has left anything.
func (s *Supervisor) Kept() string { return Kept(s.claim.Entry, s.record.Mode) }

// Kept is the same for a run that another process has supervised.
func Kept(entry registry.Entry, mode string) string {
	switch {
	case !workspace.Kept(entry.WorkDir()):
		return ""
	case mode == string(workspace.Git):
		return fmt.Sprintf("the private workspace is kept as %s\nsee it with paddock diff %[1]s, take it with paddock apply %[1]s, or paddock rm %[1]s", entry.Name)
	}
	return fmt.Sprintf("a checkpoint is kept as %s\nsee what changed with paddock diff %[1]s, go back with paddock undo %[1]s, or paddock rm %[1]s", entry.Name)
}

// Detach keeps later notices for the user's next command.
func (s *Supervisor) Detach() {
	s.detached.Store(true)
	s.notices.flush()
}

// Done is closed once the sandbox has ended and its name is free.
func (s *Supervisor) Done() <-chan struct{} { return s.done }

// Stop lets the processes inside end by themselves, and then closes.
func (s *Supervisor) Stop(why error) { s.finish(func() { s.End(why) }) }

// Close ends the sandbox at once, and gives up its name.
func (s *Supervisor) Close() { s.finish(s.Sandbox.Close) }

func (s *Supervisor) finish(end func()) {
	s.closing.Do(func() {
		s.live.saving.Lock()
		s.ending.Store(true)
		s.live.saving.Unlock()
		if s.tools != nil {
			s.tools.Ending()
		}
		s.children.dismiss()
		end()
		s.awaitChildren()
		s.awaitFollowers()
		if s.tools != nil {
			s.tools.Close()
		}
		if err := s.workspace.Release(); err != nil {
			s.host.Notify(err.Error())
		}
		s.forgetIfBare()
		if s.lineage != nil {
			dropIfApplied(s.host, s.claim.Entry, s.record)
		}
		// Last, because a socket that is left marks a crash.
		s.control.Close()
		s.claim.Release()
		close(s.done)
	})
	s.notices.flush()
}
