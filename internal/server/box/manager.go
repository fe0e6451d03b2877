// Package box gives each session a sandbox, with its tools, its resources and its outputs.
package box

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/container"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/activity"
	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/errand"
	"github.com/paddock/paddock/internal/server/saves"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/state"
)

// Config is what the server gives a Manager.
type Config struct {
	// Dir is the data directory.
	Dir string
	// Guest is the paddock binary. If it is empty, it is looked for.
	Guest string
	// Backend is native, container, vm or kubernetes. Image is for the ceilings that name none.
	Backend, Image string
	// InPod makes the kubernetes back end, if that is the one.
	InPod func(backend.Config) backend.Backend
	// Ceilings maps a workspace to its policy file, or to "" for none. The entry "" is for every other workspace.
	Ceilings map[string]string
	// Worker says that this is a worker, whose sessions are Visitors.
	Worker bool
	// Amend, if set, changes each ceiling once it has been read.
	Amend func(*policy.Policy) error
	// Private are the server's own files outside Dir, such as its config and keys.
	Private []string
	// Port is the one that the server listens on.
	Port    uint16
	Environ []string
	DB      *store.DB
	Blobs   *blob.Store
	Secrets Secrets
	Log     *slog.Logger
	// Recorder and Desk are both set, or else nothing is recorded and nobody is asked.
	Recorder *activity.Recorder
	Desk     *activity.Desk
	// Replica and Errands are nil for a server that is alone.
	Replica *cluster.Replica
	Errands *errand.Board
	// Saves is set for a replica, and has the sessions' directories.
	Saves *saves.Keeper
	// Local, if set, is the sandbox of the one session that there will be.
	Local *Local
}

// Secrets is what is needed of the vaults.
type Secrets interface {
	// Variables returns the environment_variable credentials of a session's vaults, as they are now.
	Variables(tx *store.Tx, vaultIDs []string) ([]Variable, error)
	// Seal encrypts a value so that it opens only for the same workspace and ID.
	Seal(workspace, id string, value []byte) ([]byte, error)
	Unseal(workspace, id string, sealed []byte) ([]byte, error)
}

// Spec describes a session's sandbox. Its resources and skills are read from the store.
type Spec struct {
	Workspace, Session string
	Network            Network
	// AskUnlisted puts what Network leaves out to a person.
	AskUnlisted bool
	// MCPURLs are those of the agent's MCP servers.
	MCPURLs  []string
	VaultIDs []string
	// SelfHosted says that a worker runs its tools, so that it never gets a sandbox here.
	SelfHosted bool
}

// Manager starts the sandboxes. Its methods may be called concurrently.
type Manager struct {
	config   Config
	dirs     state.Dirs
	ceilings map[string]*ceiling

	mu sync.Mutex
	// open is nil after Close.
	open map[store.Ref]*Box
}

// New loads the ceilings, clears up after a crash, and checks that a sandbox can start.
func New(ctx context.Context, config Config) (m *Manager, err error) {
	if config.Local != nil {
		return newLocal(config)
	}
	if config.Guest, err = backend.FindGuest(config.Guest); err != nil {
		return nil, err
	}
	// A mount's source passes through no link.
	if config.Dir, err = filepath.EvalSymlinks(config.Dir); err != nil {
		return nil, err
	}
	config.Private = append(slices.Clone(config.Private), config.Dir)
	runtime := filepath.Join(config.Dir, datadir.Runtime)
	m = &Manager{
		config: config, ceilings: map[string]*ceiling{}, open: map[store.Ref]*Box{},
		dirs: state.Dirs{Config: runtime + "/config", State: runtime + "/state", Cache: runtime + "/cache"},
	}
	for _, dir := range []string{m.dirs.State + "/v1", m.dirs.Cache, m.leavingDir(), m.sessionsDir()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	if config.Backend == policy.BackendContainer {
		container.Prune(m.dirs, config.Environ)
	}
	byFile := map[string]*ceiling{}
	for _, workspace := range append(slices.Sorted(maps.Keys(config.Ceilings)), "") {
		file := config.Ceilings[workspace]
		if byFile[file] == nil {
			if byFile[file], err = m.loadCeiling(ctx, file); err != nil {
				return nil, err
			}
		}
		m.ceilings[workspace] = byFile[file]
	}
	if config.Saves != nil {
		return m, nil
	}
	return m, m.finishRemovals(ctx)
}

func (m *Manager) ceiling(workspace string) *ceiling {
	if own := m.ceilings[workspace]; own != nil {
		return own
	}
	return m.ceilings[""]
}

func (m *Manager) sessionDir(workspace, session string) (string, error) {
	if store.CheckWorkspace(workspace) != nil || session == "" || strings.ContainsAny(session, "/.") {
		return "", wire.NotFound("session", session)
	}
	return filepath.Join(m.sessionsDir(), workspace, session), nil
}

// Open starts a session's sandbox, with the files that it had, and ends any earlier one of that session's.
// The error is safe to show to the tenant. Call Sync before the first tool.
func (m *Manager) Open(ctx context.Context, spec Spec) (*Box, error) {
	if spec.SelfHosted {
		return nil, errSelfHosted
	}
	dir, err := m.sessionDir(spec.Workspace, spec.Session)
	if err != nil {
		return nil, err
	}
	b := &Box{m: m, spec: spec, dir: dir, log: m.config.Log.With("workspace", spec.Workspace, "session", spec.Session), failed: map[string]string{}}
	b.fence = m.config.Replica.Fence(b.ref())
	b.ctx, b.end = context.WithCancel(context.Background())
	b.stale.Store(true)
	// It is listed before it reads anything, so that it misses no change.
	for earlier := m.list(b); earlier != nil; earlier = m.list(b) {
		earlier.Close()
		if earlier == b {
			return nil, errClosed
		}
	}
	if err = b.checkOut(ctx); err == nil {
		_, err = b.ready(ctx, false)
	}
	if err != nil {
		b.Close()
		return nil, b.worded(err)
	}
	return b, nil
}

// list returns what is in a box's way: another of the same session's, or itself once the manager has closed.
func (m *Manager) list(b *Box) *Box {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open == nil {
		return b
	}
	earlier := m.open[b.ref()]
	if earlier == nil {
		m.open[b.ref()] = b
	}
	return earlier
}

func (m *Manager) unlist(b *Box) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open[b.ref()] == b {
		delete(m.open, b.ref())
	}
}

func (m *Manager) find(workspace, session string) *Box {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open[store.Ref{Workspace: workspace, ID: session}]
}

// Refresh brings the credentials of a workspace's running sandboxes up to date, and returns when they
// are. Call it after a change to a vault has been committed, and not from AfterCommit.
func (m *Manager) Refresh(ctx context.Context, workspace string) {
	m.mu.Lock()
	boxes := slices.Collect(maps.Values(m.open))
	m.mu.Unlock()
	var all sync.WaitGroup
	for _, b := range boxes {
		if b.spec.Workspace == workspace && len(b.spec.VaultIDs) > 0 {
			all.Go(func() { b.refresh(context.WithoutCancel(ctx)) })
		}
	}
	all.Wait()
}

// Close ends every sandbox.
func (m *Manager) Close() {
	m.mu.Lock()
	boxes := m.open
	m.open = nil
	m.mu.Unlock()
	var all sync.WaitGroup
	for _, b := range boxes {
		all.Go(b.Close)
	}
	all.Wait()
}

// ReadFile returns a file of a workspace, or a 404, or a 400 if it has more than most bytes.
func (m *Manager) ReadFile(ctx context.Context, workspace, id string, most int64) (wire.File, []byte, error) {
	file, content, err := m.config.Blobs.OpenFile(ctx, workspace, id)
	if err != nil {
		return file, nil, err
	}
	defer content.Close()
	if file.SizeBytes > most {
		return file, nil, wire.Invalid("file_id: %s has %d bytes, and at most %d fit here", id, file.SizeBytes, most)
	}
	data := make([]byte, file.SizeBytes)
	_, err = content.ReadAt(data, 0)
	return file, data, err
}
