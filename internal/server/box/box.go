// Package box gives each session a sandbox, with its tools, its resources and its outputs.
package box

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

var errUnwritten = errors.New("box: not written yet")

// Config is what the server gives a Manager.
type Config struct {
	// Dir is the data directory.
	Dir string
	// Backend is native, container or vm.
	Backend string
	// Ceilings maps a workspace to its policy file. The entry "" is for every other workspace, and may be missing.
	Ceilings map[string]string
	// Private are the server's own files outside Dir, such as its config and keys.
	Private []string
	// Port is the one that the server listens on.
	Port    uint16
	Environ []string
	DB      *store.DB
	Secrets Secrets
	Log     *slog.Logger
}

// Secrets is what is needed of the vaults.
type Secrets interface {
	// Variables returns the environment_variable credentials of a session's vaults, as they are now.
	Variables(tx *store.Tx, vaultIDs []string) ([]Variable, error)
	// Seal encrypts a value so that it opens only for the same workspace and ID.
	Seal(workspace, id string, value []byte) ([]byte, error)
	Unseal(workspace, id string, sealed []byte) ([]byte, error)
}

// Variable is a secret of which the sandbox holds only a placeholder.
type Variable struct {
	Name, Value string
	// Hosts are where the value is put into headers. None means wherever the session may connect.
	Hosts []string
}

// Network is an environment's networking.
type Network struct {
	Unrestricted                          bool
	AllowedHosts                          []string
	AllowPackageManagers, AllowMCPServers bool
}

// Spec describes a session's sandbox. Its resources are read from the store.
type Spec struct {
	Workspace, Session string
	Network            Network
	// Skills come from PinSkills.
	Skills []wire.SkillRef
	// MCPURLs are those of the agent's MCP servers.
	MCPURLs  []string
	VaultIDs []string
}

// Problem is a repository that could not be cloned, for a session.error event. The session goes on without it.
type Problem struct {
	// Type is such as repository_not_found_error.
	Type, Message, RepositoryURL string
}

// Manager starts the sandboxes. Its methods may be called concurrently.
type Manager struct{}

// New loads the ceilings, and checks that a sandbox can start.
func New(ctx context.Context, config Config) (*Manager, error) { return &Manager{}, nil }

// Close ends every sandbox.
func (m *Manager) Close() {}

// CheckNetwork refuses, with a 400, an environment's networking that is malformed or names a
// host of which the ceiling allows nothing. at is its path, such as config.networking.
func (m *Manager) CheckNetwork(workspace string, network Network, at string) error {
	return errUnwritten
}

// Dialer connects for the server on a session's behalf, through the gateway's address guard, to what
// both the ceiling and spec's Network and MCPURLs allow. Network{Unrestricted: true} gives the ceiling alone.
func (m *Manager) Dialer(spec Spec) func(ctx context.Context, network, address string) (net.Conn, error) {
	return nil
}

// CheckSkills checks an agent's skills, and returns them with "latest" for a missing version.
func CheckSkills(tx *store.Tx, skills []wire.SkillRef, at string) ([]wire.SkillRef, error) {
	return nil, errUnwritten
}

// PinSkills is CheckSkills for a new session: "latest" becomes a version's ID.
func PinSkills(tx *store.Tx, skills []wire.SkillRef, at string) ([]wire.SkillRef, error) {
	return nil, errUnwritten
}

// AddResources checks and stores the resources field of a new session.
func (m *Manager) AddResources(tx *store.Tx, session string, params []json.RawMessage) ([]wire.Resource, error) {
	return nil, errUnwritten
}

// Resources lists a session's resources. It is never nil.
func Resources(tx *store.Tx, session string) ([]wire.Resource, error) { return nil, errUnwritten }

// ReadFile returns a file of a workspace, or a 404, or a 400 if it has more than most bytes.
func (m *Manager) ReadFile(ctx context.Context, workspace, id string, most int64) (wire.File, []byte, error) {
	return wire.File{}, nil, errUnwritten
}

// CheckFile returns a file's description, or a 404.
func CheckFile(tx *store.Tx, id string) (wire.File, error) { return wire.File{}, errUnwritten }

// Tools describes the tools of agent_toolset_20260401 that run in the sandbox.
func Tools() []wire.Tool { return nil }

// Instructions is text for the system prompt. It needs no sandbox, and changes only with the resources.
func (m *Manager) Instructions(ctx context.Context, spec Spec) (string, error) {
	return "", errUnwritten
}

// Open starts a session's sandbox, with the files that it had. It runs no more than one at a time for
// a session. The error is safe to show to the tenant. Call Sync before the first tool.
func (m *Manager) Open(ctx context.Context, spec Spec) (*Box, error) { return nil, errUnwritten }

// Refresh brings the credentials of a workspace's running sandboxes up to date, and returns when they
// are. Call it after a change to a vault has been committed, and not from AfterCommit.
func (m *Manager) Refresh(ctx context.Context, workspace string) {}

// Forget deletes a session's resources and outputs in the caller's transaction.
func (m *Manager) Forget(tx *store.Tx, session string) error { return errUnwritten }

// Remove deletes a session's directories, after Forget has been committed. It ends its sandbox, if there is one.
func (m *Manager) Remove(workspace, session string) error { return errUnwritten }

// Box is a session's running sandbox. Its methods may be called concurrently.
type Box struct{}

// Sync brings in the resources and credentials as they are now, and clones the repositories that are missing.
// Call it in each turn before the first tool. It is cheap if nothing has changed. A Problem is returned once for
// each sandbox and token.
func (b *Box) Sync(ctx context.Context) ([]Problem, error) { return nil, errUnwritten }

// Call runs a tool. Whatever goes wrong is in the result. When ctx ends the call is killed, and Call returns.
// A sandbox that has died is started again.
func (b *Box) Call(ctx context.Context, tool string, input json.RawMessage) wire.ToolResult {
	return wire.ToolResult{}
}

// Collect stores what is new or changed in /mnt/session/outputs as files of the session. Call it before a turn's idle event.
func (b *Box) Collect(ctx context.Context) error { return errUnwritten }

// Close ends the sandbox and keeps its files.
func (b *Box) Close() {}
