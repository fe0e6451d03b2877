// Package backend is the interface between the host side and the ways of
// isolating a guest.
package backend

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
)

// Backend starts a guest somewhere isolated, where the link is its only way out.
type Backend interface {
	Name() string
	// Features declares what the back end can enforce.
	Features() Features
	// Start returns a guest that is ready for link.Setup. The plan is still being
	// made when Start is called: do what needs none before calling awaitPlan.
	Start(awaitPlan func() (plan.Plan, error)) (Instance, error)
}

// Instance is a started guest.
type Instance interface {
	Link() link.Conn
	// Restore applies covers again after the host has replaced their files. If
	// it fails, the sandbox is stopped.
	Restore([]plan.Cover) error
	// Stop ends every process inside, and returns when none is left. It may be
	// called more than once.
	Stop()
	// Explain adds what the back end knows to an error that ended the sandbox.
	Explain(error) error
}

// Imaged is an Instance whose root may be an image.
type Imaged interface {
	// ImageEnv returns the image's own variables, once Start has returned.
	ImageEnv() []string
}

// Features are the parts of a policy that not every back end can enforce. The
// rest are the guest's and the gateway's work, and hold everywhere.
type Features struct {
	// HostPaths is showing the host's files inside.
	HostPaths bool
	// Covers is hiding such files, and keeping some read-only.
	Covers bool
	// FixedMounts says that covers are made only at the start, and never on a symbolic link.
	FixedMounts bool
	// Image says that the root is an image, and not the host's system directories.
	Image bool
	// Root is running commands as the root of a system that is the sandbox's own.
	Root bool
	// Limits are those that it applies.
	Limits Limits
}

// Config is what every back end is made from.
type Config struct {
	// Guest is the real path of the paddock binary.
	Guest string
	// Policy holds the back end's own settings, and the limits.
	Policy *policy.Policy
	// Name is the sandbox's, or "" for a helper's.
	Name string
	// Dir is the sandbox's own directory, or "". Lasting says that it outlives this start.
	Dir     string
	Lasting bool
	Dirs    state.Dirs
	// Workspace is what a relative path in the policy starts from.
	Workspace string
	// Writable are the real paths on the host that the user's sandbox can write, even if
	// this start is a helper's. No program or setting for the host may come from there.
	Writable []string
	// Environ is the host's environment.
	Environ []string
	// Notify takes messages for the user, and Progress news of long work. Neither is nil.
	Notify, Progress func(string)
	// Starting, if set, ends a pull or a boot. It has no hold on a sandbox that has started.
	Starting context.Context
}

// Context is Starting, or one that never ends.
func (c Config) Context() context.Context {
	if c.Starting == nil {
		return context.Background()
	}
	return c.Starting
}

// ErrNotWritten reports a sandbox that has ended because what it wrote could not be kept.
var ErrNotWritten = errors.New("the writable layer could not be saved")

// Check names the first rule that a back end cannot enforce.
func Check(b Backend, p *policy.Policy) error {
	features := b.Features()
	if image := p.Isolation.Image; image.Value != "" && image.Value != policy.HostImage && !features.Image {
		return fmt.Errorf("%s: the %s back end cannot use the image %q\nremove it, or add --backend container or --backend vm", image.Origin, b.Name(), image.Value)
	}
	if image := p.Isolation.Image; strings.HasPrefix(image.Value, policy.ArchivePrefix) && b.Name() != policy.BackendVM {
		return fmt.Errorf("%s: only the vm back end reads an image from a file\nadd --backend vm, or load it into the engine and use its name", image.Origin)
	}
	if p.Isolation.AsRoot() && !features.Root {
		return fmt.Errorf("%s: user = \"root\" needs the vm back end and an image\nremove it, or add --backend vm and --image", p.Isolation.User.Origin)
	}
	var mounts []policy.Setting[string]
	for _, mount := range p.Mounts {
		mounts = append(mounts, policy.Setting[string]{Value: mount.Value.At, Origin: mount.Origin})
	}
	for _, need := range []struct {
		key   string
		rules []policy.Setting[string]
		has   bool
	}{
		{"files.read", p.Files.Read, features.HostPaths},
		{"files.write", p.Files.Write, features.HostPaths},
		{"mounts", mounts, features.HostPaths},
		{"files.readonly", p.Files.Readonly, features.Covers},
		{"files.hide", p.Files.Hide, features.Covers},
	} {
		if len(need.rules) > 0 && !need.has {
			return fmt.Errorf("%s: the %s back end cannot enforce %s %q\nremove the rule, or use another back end",
				need.rules[0].Origin, b.Name(), need.key, need.rules[0].Value)
		}
	}
	return checkLimits(b, p.Limits)
}
