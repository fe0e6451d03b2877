package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/view"
	"github.com/paddock/paddock/internal/workspace"
)

// childDir is where a child finds a directory that no other sandbox has, whatever the policy shows.
const childDir = plan.RunDir + "/child"

// lineage is what makes a sandbox a child.
type lineage struct {
	parent *Supervisor
	name   string
	// mode is api.WorkspaceShared or api.WorkspaceGit.
	mode string
	view view.Child

	mu sync.Mutex
	// notes are those of the start. Later ones go to the parent's user.
	notes   []string
	started bool
}

func (l *lineage) notify(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.started {
		l.parent.host.Notify("in the child " + l.name + ": " + message)
	} else {
		l.notes = append(l.notes, message)
	}
}

func (l *lineage) takeNotes() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.started = true
	return append([]string{}, l.notes...)
}

// newLineage checks a request.
func (s *Supervisor) newLineage(p api.ChildParams) (l *lineage, err error) {
	if s.Mirror() != nil {
		return nil, errors.New("a sandbox on the kubernetes back end cannot have children, since Pods share no files\nuse another back end")
	}
	l = &lineage{parent: s, name: p.Name, mode: cmp.Or(p.Workspace, api.WorkspaceShared)}
	l.view = view.Child{Parent: s.View(), Read: p.Read, Programs: p.Programs}
	if l.mode != api.WorkspaceShared && l.mode != api.WorkspaceGit {
		return nil, fmt.Errorf("%q is not a child's workspace\nuse shared or git", p.Workspace)
	}
	for _, path := range slices.Concat(p.Read, p.Programs) {
		if !filepath.IsAbs(path) {
			return nil, fmt.Errorf("%s is not an absolute path\nname it from the root", text.Escape(path))
		}
	}
	if p.URL != "" {
		if l.view.Model, err = policy.ParseEndpoint(p.URL); err != nil {
			return nil, err
		}
	}
	l.view.Credentials, err = parseCredentials(l.view.Model, p.CredentialsParams)
	return l, err
}

func parseCredentials(model *policy.Endpoint, p api.CredentialsParams) (all []view.Credential, err error) {
	for _, name := range slices.Sorted(maps.Keys(p.Credentials)) {
		c := view.Credential{Name: name, Prefix: p.Credentials[name].Prefix}
		if c.Value, err = secret.ParseGiven(p.Credentials[name].Value); err != nil {
			return nil, fmt.Errorf("cannot use the model's credential (%s): %w", text.Escape(name), err)
		}
		if err := view.CheckCredential(model, c); err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

// setCredentials replaces values, all or none. Their placeholders stay.
func (s *Supervisor) setCredentials(p api.CredentialsParams) (nothing, error) {
	for name := range p.Credentials {
		if s.View().Credentials[name] == nil {
			return nothing{}, fmt.Errorf("%s was not started with a credential called %s\nstart a new child", s.claim.Name, text.Escape(name))
		}
	}
	all, err := parseCredentials(s.Policy().Network.Model, p)
	for _, c := range all {
		s.View().Credentials[c.Name].Set(c.Value)
		s.RecordChange("set the model's credential "+c.Name, "holds at once")
	}
	return nothing{}, err
}

// startAsChild is start for a child, which reads no policy file.
func (s *Supervisor) startAsChild(earlier registry.Record) (err error) {
	l, parent := s.lineage, s.lineage.parent
	parent.live.changing.Lock()
	loaded := *parent.loaded
	loaded.Policy, l.view.Secrets = policy.Merge(parent.Policy()), parent.View().Loans()
	parent.live.changing.Unlock()
	s.loaded = &loaded
	loaded.Policy.Network.Publish = nil
	if l.mode == api.WorkspaceGit {
		loaded.Policy.Workspace.Mode = policy.Setting[string]{Value: l.mode, Origin: policy.Origin{Layer: "child", Source: "the child's start"}}
	}
	if s.record, err = l.record(earlier); err != nil {
		return err
	}
	isolation, err := backendFor(s.host, s.claim.Entry, s.record, s.loaded)
	if err != nil {
		return err
	}
	// Before the workspace is made, so that no crash leaves work without a record.
	if err := s.claim.Save(s.record, l.mode == api.WorkspaceGit); err != nil {
		return err
	}
	if s.layout, err = s.prepareChildWorkspace(); err != nil {
		return err
	}
	config, err := s.childConfig()
	if err != nil {
		return err
	}
	return s.launch(isolation, config, Request{})
}

// record describes a child by its parent's flags. Only diff, apply and rm go by them.
func (l *lineage) record(earlier registry.Record) (registry.Record, error) {
	record, _ := l.parent.liveState()
	record.Parents = append(slices.Clip(record.Parents), l.parent.claim.Name)
	if earlier.Workspace != "" && (!slices.Equal(earlier.Parents, record.Parents) || earlier.Workspace != record.Workspace || earlier.Mode != l.mode) {
		return record, fmt.Errorf("%s is taken, and not by a child of %s with a %s workspace\nchoose another name", l.name, l.parent.claim.Name, l.mode)
	}
	record.Lasting, record.Mode, record.Started = false, l.mode, time.Now().UTC()
	// A variable's value may be one that the user would not want kept in one more place.
	leftOut := func(set registry.Setting) bool { return set.Key == "env.set" || set.Key == "workspace.mode" }
	record.Settings = slices.DeleteFunc(slices.Clone(record.Settings), leftOut)
	record.Live = slices.DeleteFunc(slices.Clone(record.Live), leftOut)
	if l.mode == api.WorkspaceGit {
		record.Settings = append(record.Settings, registry.Setting{Source: "--workspace", Key: "workspace.mode", Value: l.mode})
	}
	return record, nil
}

func (s *Supervisor) childConfig() (sandbox.Config, error) {
	l := s.lineage
	config := s.config(s.layout)
	config.Child, config.Lasting = &l.view, true // its parent may be given a secret later
	config.Save = func(string) error {
		return errors.New("an answer for a child stays with that child\nto allow it for good, add it to your policy")
	}
	dir := filepath.Join(l.parent.childrenDir(), l.name)
	err := os.MkdirAll(dir+"/own", 0o700)
	if err == nil {
		l.view.Dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return config, fmt.Errorf("cannot make the child's home: %w\nmake room there, and try again", err)
	}
	config.Own = []plan.Mount{{Kind: plan.Bind, Path: childDir, Source: l.view.Dir + "/own", Writable: true, Private: true}}
	return config, nil
}

// prepareChildWorkspace returns the parent's layout, or that of a clone of what the parent sees.
func (s *Supervisor) prepareChildWorkspace() (workspace.Layout, error) {
	parent, config := s.lineage.parent, bareWorkspace(s.host, s.claim.Entry, s.record)
	s.workspace = workspace.Open(config)
	if s.lineage.mode == api.WorkspaceShared {
		return parent.layout, nil
	}
	if err := parent.checkClonable(); err != nil {
		return workspace.Layout{}, err
	}
	seed := s.loaded.Policy.Workspace
	config.Depth, config.Uncommitted, config.Parent = seed.Depth.Value, true, parent.asParent()
	for _, path := range seed.Copy {
		config.Copy = append(config.Copy, path.Value)
	}
	hidden, err := view.Hidden(s.loaded.Policy, s.loaded.Workspace, s.host.Environ)
	if err != nil {
		return workspace.Layout{}, err
	}
	config.Hidden = slices.Concat(hidden, config.Parent.Unseen)
	return workspace.Open(config).Prepare()
}
