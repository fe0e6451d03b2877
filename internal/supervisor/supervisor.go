// Package supervisor runs one sandbox under its name: it holds the lock, loads the
// policy, prepares the workspace, and serves the control API.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/native/clone"
	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/view"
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

// Request says what to start.
type Request struct {
	Name string
	Spec registry.Spec
	// Lasting is set for a sandbox that outlives its commands. With a bare
	// spec it resumes as it was.
	Lasting bool
	// Checkpoint takes one before anything runs.
	Checkpoint bool
	// Program is what a run is about to start, for the hint at its profile.
	Program string
	// NoTools spares a plain run the cost of setting up the agent's tools.
	NoTools bool
	// Held stops a sandbox that no client has come to hold.
	Held bool
	// Tmux is set by InTmux.
	Tmux *TmuxRequest

	lineage *lineage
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

// Start starts a sandbox. The caller closes it. The error is registry.ErrRunning
// if another process has the name.
func Start(host Host, request Request) (*Supervisor, error) {
	_, dirs, err := view.Locate(host.Environ)
	if err != nil {
		return nil, err
	}
	claim, err := registry.Open(dirs).Claim(request.Name)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{host: host, claim: claim, lineage: request.lineage, done: make(chan struct{}), tallies: map[api.Session]*gateway.Tally{}}
	s.host.Notify = func(message string) {
		if !s.detached.Load() && host.Notify != nil {
			host.Notify(message)
		} else if !s.holders.tell(message) {
			claim.AddNotice(message)
		}
	}
	earlier, err := claim.Record()
	fresh := errors.Is(err, fs.ErrNotExist)
	hadRoot := image.IsKept(claim.Dir)
	if err == nil || fresh {
		err = s.start(request, earlier)
	}
	if err != nil {
		err = cmp.Or(host.interruption(), err)
		s.abandon(err, fresh, hadRoot, earlier)
		return nil, err
	}
	return s, nil
}

// abandon leaves a name as a failed start found it.
func (s *Supervisor) abandon(failure error, fresh, hadRoot bool, earlier registry.Record) {
	if s.Sandbox != nil {
		s.Sandbox.Close()
	}
	if s.tools != nil {
		s.tools.Close()
	}
	if !hadRoot {
		// No command has run on it, and it would tie the name to this image and size.
		_ = image.Discard(s.claim.Dir) // there may be none
	}
	switch {
	case fresh && s.workspace != nil && s.workspace.Remove() != nil:
	case fresh && errors.As(failure, new(*backend.Logged)):
		// Only the logs stay, as after a plain run.
		_ = s.claim.Save(registry.Record{Spec: registry.Spec{Workspace: s.record.Workspace}, Mode: string(workspace.Direct), Started: s.record.Started}, false)
	case fresh:
		_ = s.claim.Remove() // prune takes what is left
	case earlier.Workspace != "":
		_ = s.claim.Save(earlier, earlier.Lasting)
	}
	s.claim.Release()
}

func (s *Supervisor) start(request Request, earlier registry.Record) (err error) {
	control.Clear(s.claim.Dir)
	if s.lineage != nil {
		return s.startAsChild(earlier)
	}
	if err := CheckPresent(s.host, s.claim.Entry, earlier); err != nil {
		return err
	}
	if s.record, err = s.recordFor(request, earlier); err != nil {
		return err
	}
	if s.loaded, err = Load(s.host, s.record); err != nil {
		return err
	}
	if hint := layers.Hint(s.loaded.Policy, request.Program); hint != "" {
		s.host.Notify(hint)
	}
	if s.record.Mode, err = modeFor(s.claim.Entry, earlier.Mode, s.loaded); err != nil {
		return err
	}
	isolation, err := backendFor(s.host, s.claim.Entry, s.record, s.loaded)
	if err != nil {
		return err
	}
	s.record.Container = containerOf(s.host, s.loaded)
	s.record.Mirrored = isolation.Name() == policy.BackendKubernetes
	s.live.flags, s.live.inForce = s.record.Settings, s.record.Live
	if err := s.save(request); err != nil {
		return err
	}
	if s.workspace, err = openWorkspace(s.host, s.claim.Entry, s.record, s.loaded); err != nil {
		return err
	}
	s.layout, err = s.workspace.Prepare()
	if err == nil && request.Checkpoint {
		_, err = s.workspace.Checkpoint("at the start")
	}
	if err != nil {
		return err
	}
	return s.launch(isolation, s.config(s.layout), request)
}

// launch starts the sandbox, and serves it.
func (s *Supervisor) launch(isolation backend.Backend, config sandbox.Config, request Request) (err error) {
	if !request.NoTools {
		mounts, err := s.outputMount()
		if err != nil {
			return err
		}
		config.Own = append(config.Own, mounts...)
	}
	if s.Sandbox, err = sandbox.Start(isolation, config); err != nil {
		return err
	}
	if !request.NoTools {
		if s.tools, err = tools.Open(s.Sandbox, s.claim.Dir, s.activity.count); err != nil {
			return err
		}
	}
	if request.Tmux != nil {
		if err := s.startTmux(request.Tmux); err != nil {
			return err
		}
	}
	if s.lineage != nil {
		if err := s.join(); err != nil {
			return err
		}
	}
	if err := s.host.interruption(); err != nil {
		return err
	}
	s.activity.touch()
	s.control, err = control.Serve(s.claim.Dir, s.withMirror(s.withTools(s.methods())))
	return err
}

// save comes before the workspace is made, so that no crash leaves work without a record.
func (s *Supervisor) save(request Request) error {
	kept := s.record.Lasting || s.record.Mode != string(workspace.Direct) || request.Checkpoint
	s.record.PolicyFiles = slices.Clone(s.record.PolicyFiles)
	if err := Anchor(&s.record.Spec); err != nil && kept {
		return err
	}
	if !kept {
		// They may hold a value that the user would not want kept, and a plain
		// run is never started again.
		s.record.Settings = slices.DeleteFunc(slices.Clone(s.record.Settings), func(set registry.Setting) bool { return set.Key == "env.set" })
	}
	return s.claim.Save(s.record, kept)
}

// modeFor keeps a workspace that holds work in the mode that it was made in.
func modeFor(entry registry.Entry, earlier string, loaded *layers.Result) (string, error) {
	asked := loaded.Policy.Workspace.Mode
	mode := cmp.Or(asked.Value, string(workspace.Direct))
	if earlier == "" || earlier == mode || !workspace.Kept(entry.WorkDir()) {
		return mode, nil
	}
	if asked.Value == "" {
		return earlier, nil
	}
	return "", fmt.Errorf("the sandbox %s keeps a workspace in %s mode, but %s asks for %s\nchoose another name, or remove it with paddock rm %[1]s",
		entry.Name, earlier, text.Escape(asked.Origin.String()), asked.Value)
}

func (s *Supervisor) config(layout workspace.Layout) sandbox.Config {
	dirs, dir := s.loaded.Dirs, s.loaded.Workspace
	return sandbox.Config{
		Config: view.Config{
			Policy: s.loaded.Policy, Workspace: dir, Environ: s.host.Environ, Name: s.claim.Name,
			AllowHome: s.record.AllowHome, Trusted: slices.Concat([]string{s.host.Guest}, s.loaded.Sources),
			Notify: s.host.Notify, Lasting: s.record.Lasting, Private: view.Private{Source: layout.Source, Path: layout.Path},
		},
		Dirs: dirs, Dir: s.claim.Dir, Observe: func(gateway.Decision) { s.activity.touch() },
		Save: func(rule string) error {
			_, err := layers.SaveAllow(dirs, dir, rule)
			return err
		},
	}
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
func (s *Supervisor) Detach() { s.detached.Store(true) }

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
}
