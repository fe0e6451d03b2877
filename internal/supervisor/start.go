package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/backend"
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
	s.notices.name, s.notices.show = claim.Name, host.Notify
	defer s.notices.flush() // those of the start come before its error, or a command's output
	s.host.Notify = func(message string) {
		if !s.detached.Load() && host.Notify != nil {
			s.notices.add(message)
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
