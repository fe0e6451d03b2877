package view

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// Access says whether a command can do something to a file of the host's, and
// why. Its text is not escaped.
type Access struct {
	Allowed bool
	Reason  string
	// Rule and Origin are set when a rule of the policy decides.
	Rule   string
	Origin policy.Origin
	// Guarded is the path that a built-in guard is on, when one decides.
	Guarded string
	// Replaced is set where the sandbox has a directory of its own, and Incidental
	// where no policy could make a difference.
	Replaced, Incidental bool
}

// Explanation is what a sandbox could do at one path.
type Explanation struct {
	hostpath.Resolved
	Read, Write Access
}

// Explain works out a view as Build does, and judges an absolute path by it. It
// reads no secret, starts nothing, and keeps its state in a scratch directory.
func Explain(config Config, path string) (Explanation, error) {
	scratch, err := os.MkdirTemp("", "paddock-explain-")
	if err != nil {
		return Explanation{}, stateError(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	b := newBuilder(config)
	missing, err := b.rehearse(scratch)
	if err != nil {
		return Explanation{}, err
	}
	found, err := b.paths.Resolve(path)
	if err != nil {
		return Explanation{}, fmt.Errorf("cannot follow the path: %s\ncheck it with ls -l", cause(err))
	}
	explanation := b.explain(found, missing)
	b.explainExtras(&explanation)
	return explanation, nil
}

func (b *builder) explain(found hostpath.Resolved, missing []string) Explanation {
	if b.Private.holds(found.Path) {
		read, write := b.explainPrivate(found.Path)
		return Explanation{found, read, write}
	}
	read := b.explainRead(found)
	if !read.Allowed {
		return Explanation{found, read, read}
	}
	write := b.explainWrite(found, missing)
	if found.Exists && unix.Access(found.Path, unix.R_OK) != nil {
		read = Access{Reason: "its permissions keep you from reading it, on the host too", Incidental: true}
	}
	return Explanation{found, read, write}
}

// rehearse takes Build's steps, and returns the guarded paths that are missing.
func (b *builder) rehearse(scratch string) (missing []string, err error) {
	defer b.Close()
	b.scratch = scratch
	if wantsPrivate(b.Policy) {
		if b.Private, err = b.standIn(); err != nil {
			return nil, err
		}
	}
	if err := b.takeSteps(); err != nil {
		return nil, err
	}
	return b.Guard.Discard(), nil
}

// standIn returns an empty directory, at the place where a run would show its copy.
func (b *builder) standIn() (Private, error) {
	b.findHome()
	workspace, err := b.findWorkspace()
	if err != nil {
		return Private{}, err
	}
	private := Private{Source: b.scratch + "/tree", Path: workspace.Path}
	if b.Policy.Workspace.Mode.Value == "git" {
		repo, err := gitrepo.Discover(workspace.Path, b.hostHome)
		if err != nil {
			return Private{}, err
		} else if repo == nil {
			return Private{}, fmt.Errorf("workspace.mode is git, but %s is in no repository\nrun git init, or use --workspace direct", text.Escape(workspace.Path))
		}
		private.Path = repo.Top
	}
	if err := os.Mkdir(private.Source, 0o700); err != nil {
		return Private{}, stateError(err)
	}
	return private, nil
}

// explainPrivate judges a path that the private workspace takes the place of.
func (b *builder) explainPrivate(path string) (read, write Access) {
	if b.hiddenByRule.Holds(path) {
		return b.whyUnseen(path), b.whyUnseen(path)
	}
	mode := b.Policy.Workspace.Mode
	read = Access{Reason: "the sandbox has an empty directory in its place, which is thrown away", Rule: "workspace.mode " + mode.Value, Origin: mode.Origin}
	write = read
	if mode.Value == "git" {
		read.Reason = "the sandbox has a private clone in its place, and reads the copy there, if there is one"
		write.Reason = "the sandbox changes its private clone, and only paddock apply changes your file"
	}
	if access, ok := b.whyReadonly(path); ok {
		write = access
	}
	return read, write
}

func (b *builder) explainRead(found hostpath.Resolved) Access {
	if reserved(found.Path) && !b.fromHost(found.Path) {
		return Access{Reason: "the sandbox has its own /proc, /sys, /dev and /run", Incidental: true}
	}
	for _, link := range found.Links {
		if b.masked.Holds(link.Path) || !b.fromHost(link.Path) && b.mounts[link.Path].Kind != plan.Symlink {
			return b.whyUnseen(link.Path)
		}
	}
	if b.masked.Holds(found.Path) || !b.fromHost(found.Path) {
		return b.whyUnseen(found.Path)
	}
	if root, _, ok := b.writable.Nearest(found.Path); ok {
		return b.whyShown(root)
	}
	return b.whyShown(found.Path)
}

func (b *builder) whyUnseen(path string) Access {
	if root, origin, ok := b.hiddenByRule.Nearest(path); ok && !b.isOwn(path) {
		return Access{Reason: "a hide rule covers it", Rule: "files.hide " + root, Origin: origin}
	}
	cover, _, masked := b.masked.Nearest(path)
	_, mount, _ := b.mounts.Nearest(path)
	switch {
	case b.isOwn(path):
		return Access{Reason: "it is among Paddock's own files, which no sandbox may see"}
	case b.Private.holds(path):
		read, _ := b.explainPrivate(path)
		return read
	case masked && b.Private.Source != "" && b.repo != nil && (cover == b.repo.CommonDir || cover == b.repo.GitDir):
		return Access{Reason: "it is in the real git directory, which a private workspace keeps out of reach"}
	case masked && slices.Contains(b.hidden, cover):
		return Access{Reason: "a built-in guard hides .env files that git does not track", Guarded: cover}
	case masked && b.isSystem(cover):
		return Access{Reason: "it is a system file that the sandbox gets its own version of, or that holds credentials"}
	case masked:
		return Access{Reason: "it holds credentials, which are left out of what is shown"}
	case mount.Private:
		return Access{Reason: "the sandbox has a private home in place of yours", Replaced: true}
	case mount.Kind == plan.Tmpfs:
		return Access{Reason: "the sandbox has a private " + mount.Path + " in place of the host's", Replaced: true}
	case b.inImage(path):
		return Access{Reason: "no rule shows it; the sandbox has the files of the image " + b.image}
	}
	return Access{Reason: "no rule shows it"}
}

func (b *builder) whyShown(path string) Access {
	access := Access{Allowed: true}
	root, origin, granted := b.granted.Nearest(path)
	switch repo := b.repo; {
	case hostpath.Within(path, b.workspace):
		access.Reason = "it is in the workspace"
	case granted && b.writable[root]:
		access.Reason, access.Rule, access.Origin = "a rule shows it", "files.write "+root, origin
	case repo != nil && b.Private.Source == "" && (hostpath.Within(path, repo.Top) || hostpath.Within(path, repo.CommonDir) || hostpath.Within(path, repo.GitDir)):
		access.Reason = "it is part of the workspace's repository"
	case granted:
		access.Reason, access.Rule, access.Origin = "a rule shows it", "files.read "+root, origin
	case b.isSystem(path):
		access.Reason = "it is in a system directory"
	default:
		access.Reason = "it belongs to a toolchain on PATH, or home.show names it"
	}
	return access
}

// leadsAbove reports whether name leads to a resolved path, or to a directory above it.
func (b *builder) leadsAbove(name, path string) bool {
	target, err := b.paths.Resolve(name)
	return err == nil && hostpath.Within(path, target.Path)
}

func (b *builder) whyReadonly(path string) (Access, bool) {
	for _, r := range b.readonly {
		if b.leadsAbove(r.Path, path) {
			return Access{Reason: "a readonly rule covers it", Rule: "files.readonly " + r.Path, Origin: r.Origin}, true
		}
	}
	return Access{}, false
}

func (b *builder) explainWrite(found hostpath.Resolved, missing []string) Access {
	path := found.Path
	if access, ok := b.whyReadonly(path); ok {
		return access
	}
	if root, origin, ok := b.hiddenByRule.Nearest(path); ok {
		return Access{Reason: "a hide rule covers it", Rule: "files.hide " + root, Origin: origin}
	}
	root, mount, _ := b.mounts.Nearest(path)
	if !mount.Writable {
		access := b.whyShown(path)
		access.Allowed, access.Reason = false, access.Reason+", read-only"
		return access
	}
	if slices.ContainsFunc(b.Trusted, func(name string) bool { return b.leadsAbove(name, path) }) {
		return Access{Reason: "the next run relies on it, so only the host may change it"}
	}
	for _, cover := range b.Plan.Covers {
		if cover.Kind == plan.ReadOnly && hostpath.Within(path, cover.Path) {
			return Access{Reason: "a built-in guard protects it, because the host runs or obeys it", Guarded: cover.Path}
		}
	}
	for _, trap := range missing {
		if hostpath.Within(path, trap) {
			return Access{Reason: "a built-in guard would move it to quarantine, because the host runs or obeys it", Guarded: trap}
		}
	}
	if found.Exists && unix.Access(path, unix.W_OK) != nil {
		return Access{Reason: "its permissions keep you from writing it, on the host too", Incidental: true}
	}
	if nearest, _, ok := b.writable.Nearest(path); ok {
		root = nearest
	}
	return b.whyShown(root)
}
