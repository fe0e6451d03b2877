package view

import (
	"fmt"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// Child makes a view that of another sandbox's child. What the parent has read from the
// host's files is taken from the parent, since the files may have changed.
type Child struct {
	Parent *View
	// Secrets are the parent's.
	Secrets Loans
	// Dir lies in Paddock's state, and holds the child's private home.
	Dir string
	// Model is the one endpoint that the child has beyond the policy. It may be nil.
	Model       *policy.Endpoint
	Credentials []Credential
	// Read and Programs are absolute paths that are shown beyond the policy. No sandbox
	// of the family may be able to change Programs.
	Read, Programs []string
}

// inputs is what a view has read from the host's files, for its children.
type inputs struct {
	dotenv    map[string]string
	toolFiles map[string][]byte
	extras    []extra
	userFiles []string
	// standIns are the files in the workspace in whose place a masked copy is shown.
	standIns []string
}

func childOrigin() policy.Origin { return policy.Origin{Layer: "child", Source: "the child's start"} }

// inherit turns the parent's policy into the child's.
func (b *builder) inherit() error {
	c := b.Child
	if c == nil {
		return nil
	}
	b.Policy.Network.Model = c.Model
	// A child has its model's placeholder, and is lent no login. Nor does it see the
	// files that the parent has such copies of, and their originals stay guarded.
	b.Policy.Home.Copy, b.userFiles = nil, slices.Clone(c.Parent.inputs.userFiles)
	for _, path := range c.Parent.inputs.standIns {
		b.Policy.Files.Hide = append(b.Policy.Files.Hide, policy.Setting[string]{Value: path, Origin: childOrigin()})
	}
	for _, path := range slices.Concat(c.Read, c.Programs) {
		found, err := b.paths.Resolve(path)
		switch {
		case err != nil || !found.Exists:
			return fmt.Errorf("cannot show %s to a child: it does not exist\nleave it out", text.Escape(path))
		case c.Parent.shows(found) || b.Private.Source != "" && b.Private.holds(found.Path):
		case hostpath.Within(c.Parent.Plan.Workspace, found.Path) || b.tooBroad(found.Path) != "" && found.Mode.IsDir() && !systemTree(found.Path):
			return fmt.Errorf("cannot show %s to a child: it holds the workspace, your home or the system\nname only what the child needs", text.Escape(path))
		default:
			b.Policy.Files.Read = append(b.Policy.Files.Read, policy.Setting[string]{Value: path, Origin: childOrigin()})
			b.beyondParent = append(b.beyondParent, found.Path)
		}
	}
	return b.Policy.Network.CheckModel()
}

// keepWithinParent takes away what the same rules show now and did not at the parent's
// start: a new match of a glob, say, or a repository that has appeared.
func (b *builder) keepWithinParent() error {
	if b.Child == nil {
		return nil
	}
	parent := b.Child.Parent
	for path, mount := range b.mounts {
		_, theirs, _ := parent.mounts.Nearest(path)
		switch {
		case !isHostBind(mount):
		case parent.fromHost(path) && !parent.masked.Holds(path):
			mount.Writable = mount.Writable && theirs.Writable
			b.mounts[path] = mount
		case slices.Contains(b.beyondParent, path):
			mount.Writable = false
			b.mounts[path] = mount
		default:
			delete(b.mounts, path)
		}
	}
	for i, e := range b.extras {
		if e.from.Path != parent.inputs.extras[i].from.Path {
			return e.rule().refuse("its source is no longer what the parent sandbox has", "restart the parent")
		}
	}
	for _, socket := range b.Sockets {
		if !slices.ContainsFunc(parent.Sockets, func(theirs Socket) bool { return theirs.Host == socket.Host }) {
			return fmt.Errorf("network.sockets now names %s, which the parent sandbox does not have\nrestart the parent", text.Escape(socket.Host))
		}
	}
	return nil
}

// checkPrograms keeps one sandbox's commands from choosing what another runs beside its model's credential.
func (b *builder) checkPrograms() error {
	if b.Child == nil {
		return nil
	}
	for _, path := range b.Child.Programs {
		found, err := b.paths.Resolve(path)
		switch shown := text.Escape(path); {
		case err != nil:
			return fmt.Errorf("cannot show %s to a child: %s\n%s", shown, cause(err), checkPath)
		case b.Private.Source != "" && b.Private.holds(found.Path):
			return fmt.Errorf("a child would run %s, which lies in the checkout that its private workspace replaces\ninstall it outside the checkout", shown)
		case b.mayAlter(found) || b.Child.Parent.mayAlter(found):
			return fmt.Errorf("a child would run %s, which commands in the sandbox can change\ninstall it elsewhere, or start the parent with --readonly %s", shown, text.Shell(path))
		case !b.shows(found):
			return fmt.Errorf("a child needs %s, which the policy hides\nremove that files.hide rule, or install it elsewhere", shown)
		}
	}
	return nil
}

// mayAlter reports whether a command can change a path, what it holds, or a link on the way.
func (v *View) mayAlter(found hostpath.Resolved) bool {
	writable := func(path string) bool {
		_, mount, _ := v.mounts.Nearest(path)
		covered := slices.ContainsFunc(v.Plan.Covers, func(c plan.Cover) bool { return c.Kind != plan.Pin && hostpath.Within(path, c.Path) })
		return isHostBind(mount) && mount.Writable && !covered || v.movedWritable.Holds(path)
	}
	areas := slices.AppendSeq(slices.Collect(maps.Keys(v.writable)), maps.Keys(v.movedWritable))
	return writable(found.Path) || slices.ContainsFunc(found.Links, func(link hostpath.Link) bool { return writable(link.Path) }) ||
		slices.ContainsFunc(areas, func(area string) bool { return hostpath.Within(area, found.Path) && writable(area) })
}

// Unseen lists the host's paths whose content commands do not get.
func (v *View) Unseen() []string {
	v.Guard.Check()
	return append(v.HiddenPaths(), v.inputs.standIns...)
}
