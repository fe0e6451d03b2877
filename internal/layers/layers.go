// Package layers finds a workspace's policy files and profiles, and combines
// them into the policy that a sandbox gets.
package layers

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/view"
)

// Request says what to load.
type Request struct {
	Workspace string
	// Environ is the host's environment.
	Environ []string
	// Profiles and Files are what -p and --policy name.
	Profiles, Files []string
	// Flags is the strongest layer, and may be nil.
	Flags *policy.Policy
	// Notify, if set, receives warnings for the user.
	Notify func(string)
}

// Result is a loaded policy.
type Result struct {
	Policy *policy.Policy
	// Sources are the policy files that were read, or would be if they existed.
	// A sandbox must not change them.
	Sources []string
	Dirs    state.Dirs
	// Workspace and Home are resolved. Home is empty if there is none.
	Workspace, Home string
	// Projects are the project's files, from the top of the repository down.
	Projects []Project
	// Ignored has what untrusted project files ask for in vain.
	Ignored []policy.Entry

	read ingredients
}

// loader holds one Load's work in progress.
type loader struct {
	Result
	request Request
	repo    *gitrepo.Repo
}

// layer is one file, or the flags.
type layer struct {
	*policy.Policy
	untrusted bool
}

// Load combines every layer. Any file that is there and cannot be used is an error.
func Load(request Request) (*Result, error) {
	l, err := newLoader(request)
	if err != nil {
		return nil, err
	}
	all, err := l.readFiles()
	if err != nil {
		return nil, err
	}
	profiles := l.newProfileSet()
	asked, err := l.addAskedProfiles(profiles)
	if err != nil {
		return nil, err
	}
	all = append(all, layer{Policy: cmp.Or(l.request.Flags, new(policy.Policy))})
	for _, layer := range all {
		if !layer.untrusted {
			if err := profiles.extend(layer.Policy); err != nil {
				return nil, err
			}
		}
	}
	l.Policy = policy.Merge(slices.Concat([]*policy.Policy{policy.Default()}, profiles.layers, trusted(all))...)
	l.Policy.Extends = profiles.names
	l.holdMode(asked)
	l.read = ingredients{profiles.layers, slices.Clone(all[:len(all)-1]), asked}

	// These come last, or what they keep of an open network would outlive a
	// stronger layer that closes it.
	for i, layer := range all {
		if layer.untrusted {
			if l.read.files[i].Policy, err = l.narrow(layer.Policy, policy.Merge(trusted(all[i:])...)); err != nil {
				return nil, err
			}
		}
	}
	l.warnOfIgnored()
	l.lockRepository()
	l.releaseProjectFile()
	return &l.Result, nil
}

func newLoader(request Request) (*loader, error) {
	if request.Notify == nil {
		request.Notify = func(string) {}
	}
	l := &loader{request: request}
	var err error
	if l.Home, l.Dirs, err = view.Locate(l.request.Environ); err != nil {
		return nil, err
	}
	if l.Workspace, err = resolve(request.Workspace); err != nil {
		return nil, err
	}
	l.repo, err = gitrepo.Discover(l.Workspace, l.Home)
	return l, err
}

func resolve(workspace string) (string, error) {
	path, err := filepath.Abs(workspace)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", failure("use the workspace", workspace, err, "run from a project's directory")
	}
	return path, nil
}

// readFiles returns the layers between the profiles and the flags, weakest first.
func (l *loader) readFiles() ([]layer, error) {
	var layers []layer
	for _, file := range []struct{ layer, path string }{
		{"config", l.Dirs.Config + "/config.toml"},
		{"personal", PersonalFile(l.Dirs, l.Workspace)},
	} {
		p, err := l.readOwn(file.path, file.layer)
		if err != nil {
			return nil, err
		}
		if p != nil {
			layers = append(layers, layer{Policy: p})
		}
	}
	if err := l.readProjects(); err != nil {
		return nil, err
	}
	for _, project := range l.Projects {
		layers = append(layers, layer{project.Policy, !project.Trusted})
	}
	for _, file := range l.request.Files {
		p, err := policy.Load(file)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer{Policy: p})
		dir, err := resolve(".")
		if err != nil {
			return nil, err
		}
		l.Sources = append(l.Sources, gitrepo.Join(dir, file))
	}
	return layers, nil
}

func trusted(layers []layer) (policies []*policy.Policy) {
	for _, layer := range layers {
		if !layer.untrusted {
			policies = append(policies, layer.Policy)
		}
	}
	return policies
}

// askedMode is the network mode that a -p flag stands for.
type askedMode struct {
	policy.Setting[policy.Mode]
	profile string
}

// addAskedProfiles applies -p, and returns the strictest mode among those profiles.
func (l *loader) addAskedProfiles(profiles *profileSet) (asked askedMode, err error) {
	for _, name := range l.request.Profiles {
		mode, err := profiles.add(policy.Setting[string]{Value: name, Origin: policy.Origin{Layer: "flag", Source: "--profile"}}, nil)
		if err != nil {
			return asked, err
		}
		if mode.Value != "" && (asked.Value == "" || mode.Value.Stricter(asked.Value)) {
			asked = askedMode{mode, name}
		}
	}
	return asked, nil
}

// holdMode keeps a file from loosening what the user typed, although profiles
// are the weaker layer. Only --network does that.
func (l *loader) holdMode(asked askedMode) {
	mode := &l.Policy.Network.Mode
	switch {
	case asked.Value == "" || asked.Value == mode.Value || l.request.Flags != nil && l.request.Flags.Network.Mode.Value != "":
	case asked.Value.Stricter(mode.Value):
		*mode = asked.Setting
	default:
		l.request.Notify(fmt.Sprintf("the network mode is %s (from %s), which is stricter than -p %s\noverride it with --network %s",
			mode.Value, text.Escape(mode.Origin.String()), asked.profile, asked.Value))
	}
}

// lockRepository extends readonly = ["."] to a git directory that lies outside
// the workspace, which would otherwise be writable.
func (l *loader) lockRepository() {
	rules := &l.Policy.Files.Readonly
	i := slices.IndexFunc(*rules, func(rule policy.Setting[string]) bool {
		return hostpath.Within(l.Workspace, filepath.Clean(gitrepo.Join(l.Workspace, rule.Value)))
	})
	if i < 0 || l.repo == nil {
		return
	}
	for _, dir := range slices.Compact([]string{l.repo.CommonDir, l.repo.GitDir}) {
		if !hostpath.Within(dir, l.Workspace) {
			*rules = append(*rules, policy.Setting[string]{Value: dir, Origin: (*rules)[i].Origin})
		}
	}
}

// releaseProjectFile honours --unprotect paddock.toml. A change cannot widen the
// next run beyond the user's own layers, because it ends the trust.
func (l *loader) releaseProjectFile() {
	path := filepath.Join(l.Workspace, ProjectFile)
	names := func(rule policy.Setting[string]) bool {
		return filepath.Clean(gitrepo.Join(l.Workspace, rule.Value)) == path
	}
	// Only the first: a second is there for --policy, which needs no trust.
	if i := slices.Index(l.Sources, path); i >= 0 && slices.ContainsFunc(l.Policy.Files.Unprotect, names) {
		l.Sources = slices.Delete(l.Sources, i, i+1)
	}
}
