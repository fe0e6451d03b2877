package view

import (
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/guard"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// inside returns a resolver that finds what a command would: the copy in place of
// the checkout, and nothing where the host's files are not shown.
func (b *builder) inside() *hostpath.Resolver {
	ways := map[string]bool{"/": true}
	for path := range b.mounts {
		for ; !ways[path]; path = hostpath.Parent(path) {
			ways[path] = true
		}
	}
	return &hostpath.Resolver{Locate: func(path string) string {
		switch {
		case b.Private.holds(path):
			return b.Private.onHost(path)
		case ways[path] || b.fromHost(path):
			return path
		}
		return ""
	}}
}

// restrictPrivate carries out files.hide and files.readonly on the copy. A rule
// covers both what it names there and the copy of what it names on the host.
func (b *builder) restrictPrivate() error {
	expander := b.expander()
	expander.Resolver = b.inside()
	for _, list := range []struct {
		key      string
		kind     plan.CoverKind
		settings []policy.Setting[string]
		onHost   *[]guard.Rule
	}{
		{"files.hide", plan.Hide, b.Policy.Files.Hide, &b.hide},
		{"files.readonly", plan.ReadOnly, b.Policy.Files.Readonly, &b.readonly},
	} {
		var named []guard.Rule
		for _, r := range *list.onHost {
			if found, err := b.paths.Resolve(r.Path); err == nil && (b.Private.holds(found.Path) || hostpath.Within(b.Private.Path, found.Path)) {
				named = append(named, guard.Rule{Path: found.Path, Origin: r.Origin})
			}
		}
		for _, setting := range list.settings {
			expansion, err := expander.Every(setting.Value)
			if err != nil {
				return rule{list.key, setting}.refuse(cause(err), checkPath)
			}
			for _, path := range expansion.Paths {
				named = append(named, guard.Rule{Path: path, Origin: setting.Origin})
			}
		}
		for _, n := range named {
			found, err := expander.Resolve(n.Path)
			if err == nil {
				err = b.coverPrivate(list.kind, found, n.Origin, list.onHost)
			}
			if err != nil {
				return rule{list.key, policy.Setting[string]{Value: n.Path, Origin: n.Origin}}.refuse(cause(err), checkPath)
			}
		}
	}
	slices.Sort(b.hidden)
	b.hidden = slices.Compact(b.hidden)
	return nil
}

// coverPrivate covers what a rule leads to, and holds the way to it in place.
func (b *builder) coverPrivate(kind plan.CoverKind, found hostpath.Resolved, origin policy.Origin, onHost *[]guard.Rule) error {
	pin := func(path string) {
		for ; b.Private.holds(hostpath.Parent(path)); path = hostpath.Parent(path) {
			b.fixed = append(b.fixed, plan.Cover{Kind: plan.Pin, Path: path})
		}
	}
	through := false
	for _, link := range found.Links {
		pin(link.Path)
		through = through || b.Private.holds(link.Path)
	}
	switch above := hostpath.Within(b.workspace, found.Path); {
	case !found.Exists:
		if kind == plan.ReadOnly && b.Private.holds(found.Path) && !b.hiddenByRule.Holds(found.Path) {
			b.Notify(fmt.Sprintf("%s is not in the private workspace, so files.readonly (%s) cannot keep a command from creating it\n"+
				"look for it in paddock diff before you apply", text.Escape(found.Path), text.Escape(origin.String())))
		}
	case above && kind == plan.Hide:
		return fmt.Errorf("in the private workspace it leads to %s, which holds the workspace", text.Escape(found.Path))
	case above:
		// All of it, since the clone's git directory may lie above the workspace.
		mount := b.mounts[b.Private.Path]
		mount.Writable = false
		b.mounts[mount.Path] = mount
	case b.Private.holds(found.Path):
		pin(hostpath.Parent(found.Path))
		b.fixed = append(b.fixed, plan.Cover{Kind: kind, Path: found.Path})
		if kind == plan.Hide {
			b.hidden = append(b.hidden, found.Path)
			b.hiddenByRule[found.Path] = origin
		}
	case through && b.fromHost(found.Path):
		*onHost = append(*onHost, guard.Rule{Path: found.Path, Origin: origin})
	}
	return nil
}
