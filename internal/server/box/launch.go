package box

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/choose"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/output"
	"github.com/paddock/paddock/internal/view"
)

// Where a session finds its things.
const (
	uploadsPath = "/mnt/session/uploads"
	outputsPath = "/mnt/session/outputs"
	skillsPath  = view.TenantWorkspace + "/skills"
)

// What a session's directory holds. Only the first three, and each repository, are written by its sandbox.
const (
	workspaceDir = "workspace"
	homeDir      = "home"
	outputsDir   = "outputs"
	uploadsDir   = "uploads"
	skillsDir    = "skills"
	reposDir     = "repositories"
	cloningDir   = "cloning"
	recordsDir   = "records"
)

// launch describes one start.
type launch struct {
	name, dir string
	ceiling   *ceiling
	tenant    *policy.Tenant
	// mounts come on top of those that every sandbox has.
	mounts    []plan.Mount
	variables []Variable
	// later says that variables may be added while it runs, which needs a CA from the start.
	later bool
	log   *slog.Logger
	// witness may be nil.
	witness *witness
}

// running is a sandbox with its tools.
type running struct {
	launch
	sandbox *sandbox.Sandbox
	tools   *tools.Set
	network policy.Network
	secrets secrets
	shell   shell

	threadShells threadShells
	ahead        ahead
	// borrowed is set if the sandbox is a Local.
	borrowed bool
	// unwatch is set if it ends with a lease, and undoes that.
	unwatch func() bool
}

func writable(source, at string) plan.Mount {
	return plan.Mount{Kind: plan.Bind, Path: at, Source: source, Writable: true, Private: true}
}

// plan makes the sandbox's directories, and returns all its mounts.
func (l launch) plan() ([]plan.Mount, error) {
	for _, dir := range []string{workspaceDir, homeDir, outputsDir, uploadsDir, output.Dir(recordsDir)} {
		if err := os.MkdirAll(filepath.Join(l.dir, dir), 0o700); err != nil {
			return nil, err
		}
	}
	// A full /tmp that is as large as the memory would leave the kernel nothing to kill but the guest.
	scratch := uint64(defaultMemory / 4)
	if memory := l.ceiling.policy.Limits.Memory.Value; memory > 0 {
		scratch = uint64(memory / 4)
	}
	mounts := slices.Concat([]plan.Mount{
		{Kind: plan.Tmpfs, Path: "/tmp", Size: scratch}, {Kind: plan.Tmpfs, Path: "/var/tmp", Size: scratch}, {Kind: plan.Tmpfs, Path: "/dev/shm", Size: scratch},
		writable(filepath.Join(l.dir, workspaceDir), view.TenantWorkspace),
		writable(filepath.Join(l.dir, homeDir), view.TenantHome),
		writable(filepath.Join(l.dir, outputsDir), outputsPath),
		{Kind: plan.Bind, Path: uploadsPath, Source: filepath.Join(l.dir, uploadsDir), NoExec: true},
	}, l.mounts)
	for _, mount := range mounts {
		// One chmod inside would otherwise lock the session out for good. It cannot put a link here.
		if mount.Writable {
			if err := os.Chmod(mount.Source, 0o755); err != nil {
				return nil, err
			}
		}
	}
	return mounts, nil
}

func (m *Manager) isolate(config backend.Config) (backend.Backend, error) {
	if m.config.InPod != nil {
		return m.config.InPod(config), nil
	}
	return choose.Backend(config, nil)
}

// start's error is for the operator.
func (m *Manager) start(ctx context.Context, l launch) (*running, error) {
	if m.config.Local != nil {
		return m.config.Local.lend(l)
	}
	mounts, err := l.plan()
	if err != nil {
		return nil, err
	}
	r, p, records := &running{launch: l}, policy.Merge(l.ceiling.policy), filepath.Join(l.dir, recordsDir)
	if r.network, err = networkFor(p.Network, l.tenant, m.config.Port); err != nil {
		return nil, err
	}
	var values []string
	p.Network = r.network
	p.Secrets, values, _ = r.secrets.revise(l.variables, l.log)
	notify := func(message string) { l.log.Info("a sandbox has a notice", "notice", message) }
	isolation, err := m.isolate(backend.Config{
		Guest: m.config.Guest, Policy: p, Name: l.name, Dir: records, Dirs: m.dirs, Workspace: filepath.Join(l.dir, workspaceDir),
		Environ: m.config.Environ, Notify: notify, Progress: notify, Starting: ctx,
	})
	if err != nil {
		return nil, err
	}
	config := sandbox.Config{
		Config: view.Config{
			Tenant: &view.Tenant{Mounts: mounts, Private: m.config.Private, State: records, Cache: m.dirs.State},
			Policy: p, Workspace: view.TenantWorkspace, Name: l.name, Lasting: l.later, Notify: notify,
			Environ: slices.Concat(values, m.config.Environ),
		},
		Dirs: m.dirs, Dir: records,
		Own: []plan.Mount{{Kind: plan.Bind, Path: output.Inside, Source: output.Dir(records), NoExec: true}},
	}
	if l.witness != nil {
		config.Witness = l.witness
	}
	if r.sandbox, err = sandbox.Start(isolation, config); err != nil {
		return nil, err
	}
	if r.sandbox.Mirror() != nil {
		r.ahead.mark = filepath.Join(records, unfetchedFile)
	}
	if r.tools, err = tools.Open(r.sandbox, records, r.ahead.busy); err != nil {
		r.sandbox.Close()
		return nil, err
	}
	r.shell.exported = r.placeholders()
	return r, nil
}

func (r *running) hasEnded() bool {
	select {
	case <-r.sandbox.Link().Done():
		return true
	default:
		return r.sandbox.Err() != nil
	}
}

// end leaves no process. It needs no lock, and stop must still follow.
func (r *running) end() {
	r.tools.Ending()
	r.sandbox.Close()
}

func (r *running) stop() {
	if r.unwatch != nil {
		r.unwatch()
	}
	if !r.borrowed {
		r.end()
		r.ahead.stopped(r.lost() == nil)
		r.tools.Close()
	}
	r.threadShells.close("")
}
