package view

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/guard"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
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
	read := b.explainRead(found)
	if !read.Allowed {
		return Explanation{found, read, read}, nil
	}
	write := b.explainWrite(found, missing)
	if found.Exists && unix.Access(found.Path, unix.R_OK) != nil {
		read = Access{Reason: "its permissions keep you from reading it, on the host too"}
	}
	return Explanation{found, read, write}, nil
}

// rehearse takes those of Build's steps that decide which of the host's files are shown.
func (b *builder) rehearse(scratch string) (missing []string, err error) {
	defer b.Close()
	addHome := func() error {
		dirs := b.dirs
		b.dirs.State = scratch
		err := b.addHome()
		if b.dirs = dirs; err != nil {
			return err
		}
		return guard.Rehearse(dirs.Workspace(b.workspace), b.stateDir)
	}
	hideRestricted := func() error {
		if b.uid != 0 {
			return nil
		}
		return b.hideRestricted(notWorldReadable("/etc", scratch+"/etc-listings", time.Now()))
	}
	for _, step := range []func() error{
		b.locateHome, b.addSystem, b.addWorkspace, b.addRepository, b.addGrants, addHome,
		b.addToolchains, b.addHomeFiles, b.hideSecretFiles, b.addRestrictions, b.replaceEtc, b.settleMounts,
		b.maskOuterEnvFiles, b.hideOwnDirs, hideRestricted, b.startGuard,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return b.Guard.Discard(), nil
}

// hideSecretFiles opens the sources of secrets, which hides their files and reads nothing.
func (b *builder) hideSecretFiles() error {
	sources := &secretSources{b: b}
	for _, secret := range b.Policy.Secrets {
		if _, err := sources.open(context.Background(), secret); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) explainRead(found hostpath.Resolved) Access {
	if reserved(found.Path) && !b.fromHost(found.Path) {
		return Access{Reason: "the sandbox has its own /proc, /sys, /dev and /run"}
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
	case masked && slices.Contains(b.hidden, cover):
		return Access{Reason: "a built-in guard hides .env files that git does not track", Guarded: cover}
	case masked && b.isSystem(cover):
		return Access{Reason: "it is a system file that the sandbox gets its own version of, or that holds credentials"}
	case masked:
		return Access{Reason: "it holds credentials, which are left out of what is shown"}
	case mount.Private:
		return Access{Reason: "the sandbox has a private home in place of yours"}
	case mount.Kind == plan.Tmpfs:
		return Access{Reason: "the sandbox has a private " + mount.Path + " in place of the host's"}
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
	case repo != nil && (hostpath.Within(path, repo.Top) || hostpath.Within(path, repo.CommonDir) || hostpath.Within(path, repo.GitDir)):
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

func (b *builder) explainWrite(found hostpath.Resolved, missing []string) Access {
	path := found.Path
	leadsAbove := func(name string) bool {
		target, err := b.paths.Resolve(name)
		return err == nil && hostpath.Within(path, target.Path)
	}
	for _, r := range b.readonly {
		if leadsAbove(r.Path) {
			return Access{Reason: "a readonly rule covers it", Rule: "files.readonly " + r.Path, Origin: r.Origin}
		}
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
	if slices.ContainsFunc(b.Trusted, leadsAbove) {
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
		return Access{Reason: "its permissions keep you from writing it, on the host too"}
	}
	if nearest, _, ok := b.writable.Nearest(path); ok {
		root = nearest
	}
	return b.whyShown(root)
}
