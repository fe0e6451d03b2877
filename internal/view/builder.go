package view

import (
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/guard"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/sshagent"
	"github.com/paddock/paddock/internal/state"
)

// builder holds one Build's work in progress. Its paths are resolved, except
// where a comment says otherwise.
type builder struct {
	Config
	View
	paths   hostpath.Resolver
	hostEnv map[string]string
	uid     int
	account account

	workspace string
	// hostHome is the user's own home, or "". namedHome is how $HOME spells it.
	hostHome, namedHome string
	repo                *gitrepo.Repo

	// dirs is not resolved. own is the same directories, resolved.
	dirs state.Dirs
	own  []ownDir
	// stateDir is this workspace's, or "" until it is made.
	stateDir string
	// homeDir holds the private home. Only a child's is not stateDir.
	homeDir string
	// beyondParent are the paths that a child is shown and its parent is not.
	beyondParent []string
	// scratch is set in a rehearsal, which keeps its state there.
	scratch string

	system hostpath.Tree[bool]
	// granted holds what read and write rules name.
	granted hostpath.Tree[policy.Origin]
	// worked remembers the answers of wasWorkspace.
	worked map[string]bool
	// toolRoots holds the directories of toolchain managers.
	toolRoots map[string]bool

	readonly, hide, unprotect []guard.Rule
	hiddenByRule              hostpath.Tree[policy.Origin]
	fixed                     []plan.Cover
	diversions                []guard.Diversion
	extras                    []extra
	// userFiles are the user's own settings that a command could reach. They are not resolved.
	userFiles []string
	named     []namedPath
	// userGit is the user's git configuration, once gitSettings has read it.
	userGit *gitrepo.Config
	// provided holds the variables that point at what Paddock has set up.
	provided map[string]string
	// javaOptions is added to JAVA_TOOL_OPTIONS.
	javaOptions string
	// sshKeys are those of ssh-agent's keys that ssh.keys names.
	sshKeys []sshagent.Key
}

// Build resolves a policy against the host. It creates the workspace's private
// home, and changes nothing in the workspace.
func Build(config Config) (*View, error) {
	b := newBuilder(config)
	if err := b.takeSteps(); err != nil {
		b.Close()
		return nil, err
	}
	b.Plan.Workspace, b.inputs.extras, b.inputs.userFiles = b.workspace, b.extras, b.userFiles
	b.Plan.Mounts = b.orderedMounts()
	view := b.View
	return &view, nil
}

func newBuilder(config Config) *builder {
	if config.Notify == nil {
		config.Notify = func(string) {}
	}
	config.Policy = policy.Merge(config.Policy) // a copy, which the steps may add to
	b := &builder{
		Config:       config,
		View:         View{Effective: config.Policy, mounts: hostpath.Tree[plan.Mount]{}, masked: hostpath.Tree[bool]{}, writable: hostpath.Tree[bool]{}},
		hostEnv:      make(map[string]string, len(config.Environ)),
		uid:          os.Getuid(),
		system:       hostpath.Tree[bool]{},
		granted:      hostpath.Tree[policy.Origin]{},
		hiddenByRule: hostpath.Tree[policy.Origin]{},
		worked:       map[string]bool{},
		provided:     map[string]string{},
	}
	b.image = config.Policy.Isolation.RootImage()
	if len(config.Policy.Mounts) > 0 {
		b.moved, b.movedWritable = hostpath.Tree[bool]{}, hostpath.Tree[bool]{}
	}
	for _, entry := range slices.Backward(config.Environ) { // the first one wins, as in getenv
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" {
			b.hostEnv[name] = value
		}
	}
	return b
}

// keptDirs returns the directories that may be written to.
func (b *builder) keptDirs() state.Dirs {
	if b.Tenant != nil {
		return state.Dirs{State: b.Tenant.Cache}
	}
	if b.scratch != "" {
		return state.Dirs{State: b.scratch}
	}
	return b.dirs
}

func (b *builder) getenv(name string) string { return b.hostEnv[name] }
