// Package view decides what a command sees. It turns a policy and the state of
// the host into a mount plan and an environment.
package view

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/paddock/paddock/internal/guard"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/sshagent"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/truststore"
)

// Config is what Build works from.
type Config struct {
	// Tenant, if set, replaces Workspace and Private.
	Tenant *Tenant

	Policy *policy.Policy
	// Workspace is as the user has it. Build resolves it.
	Workspace string
	// Private, if its Source is set, is shown in place of the user's files.
	Private Private
	// Child is set for a child sandbox.
	Child *Child
	// Lasting says that secrets or request rules may be added while the sandbox runs.
	Lasting bool
	// Environ is the host's environment.
	Environ []string
	// Name becomes PADDOCK_NAME.
	Name string
	// AllowHome accepts a workspace that holds home, or is a system directory.
	AllowHome bool
	// Trusted are the files that the next run relies on: the policy and the binary.
	Trusted []string
	// FixedMounts is the back end's feature of that name.
	FixedMounts bool
	// Notify, if set, receives notices for the user.
	Notify func(message string)
	// Log, if set, receives notices for the audit log alone.
	Log func(message string)
}

// Socket is a host socket that is relayed into the sandbox.
type Socket struct {
	// Host passes through no symbolic link.
	Host string
	// Inside is where the guest listens.
	Inside string
	// Agent is set for the filtered ssh-agent. Host is then empty, so that nothing
	// can reach the agent itself by mistake.
	Agent *sshagent.Relay
}

// View is everything that one sandbox sees. The caller closes it.
type View struct {
	// Effective is the policy with what Build has added, such as the hosts of
	// the secrets that have a value.
	Effective *policy.Policy
	Plan      plan.Plan
	Env       []string
	Guard     *guard.Guard
	Sockets   []Socket
	// Home is $HOME inside.
	Home string
	// Vault holds the secrets that have a value, and may be nil.
	Vault *secret.Vault
	// Authority is nil unless there is, or may later be, a secret or a request rule.
	Authority *truststore.Authority
	// ExtraRoots holds network.ca_files, in PEM.
	ExtraRoots []byte
	// Credentials are those of a child's model, by name.
	Credentials map[string]*secret.Secret

	inputs inputs
	image  string
	mounts hostpath.Tree[plan.Mount]
	// masked holds the paths whose content a cover takes away.
	masked hostpath.Tree[bool]
	// hidden are the masked paths that are worth telling the user about.
	hidden []string
	// liftable says that a built-in guard hides one of them, and not a rule.
	liftable    bool
	privateHome bool
	writable    hostpath.Tree[bool]
	// readonlyTop is the top of the repository, if only a part of it is writable.
	readonlyTop string
	// moved holds the sources of [[mounts]], and movedWritable those that can be changed.
	moved, movedWritable hostpath.Tree[bool]
	reviser              *reviser
	// closers end what Build has started, once every process inside is dead.
	closers []func()
}

// Close makes the guard's last check, and ends whatever else Build has started.
func (v *View) Close() {
	if v.Guard != nil {
		v.Guard.Close()
	}
	for _, closer := range slices.Backward(v.closers) {
		closer()
	}
}

// Writable reports whether a command can change what an absolute path on the host
// leads to, by writing there or by redirecting a link on the way.
func (v *View) Writable(hostPath string) bool {
	found, err := new(hostpath.Resolver).Resolve(hostPath)
	return err != nil || v.canChange(found)
}

func (v *View) canChange(found hostpath.Resolved) bool {
	holds := func(path string) bool { return v.writable.Holds(path) || v.movedWritable.Holds(path) }
	return holds(found.Path) || slices.ContainsFunc(found.Links, func(link hostpath.Link) bool { return holds(link.Path) })
}

// Shows reports whether an absolute path leads to the host's file inside too.
func (v *View) Shows(hostPath string) bool {
	found, err := new(hostpath.Resolver).Resolve(hostPath)
	return err == nil && v.shows(found)
}

func (v *View) shows(found hostpath.Resolved) bool {
	for _, link := range found.Links {
		if v.masked.Holds(link.Path) || !v.fromHost(link.Path) && v.mounts[link.Path].Kind != plan.Symlink {
			return false
		}
	}
	return found.Exists && v.fromHost(found.Path) && !v.masked.Holds(found.Path)
}

// HiddenPaths lists the paths that are there inside, but with their content taken away.
// It includes what the guard has masked since the start.
func (v *View) HiddenPaths() []string {
	paths := append(v.keepFromHost(v.Guard.Hidden()), v.hidden...)
	for _, cover := range v.Plan.Covers {
		if cover.Kind == plan.Hide && v.fromHost(cover.Path) {
			paths = append(paths, cover.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// GuardedPaths lists the missing paths that would be quarantined if a command made them.
func (v *View) GuardedPaths() []string { return v.keepFromHost(v.Guard.Missing()) }

func (v *View) keepFromHost(paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return !v.fromHost(path) })
}

// cause words an error from the host, without the system call's name.
func cause(err error) string {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return text.Escape(failed.Path + ": " + failed.Err.Error())
	}
	return text.Escape(err.Error())
}
