package view

import (
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/view/toolchain"
)

// addToolchains shows what the programs on PATH need, less its credentials.
func (b *builder) addToolchains() error {
	if b.image != "" {
		return nil
	}
	found, err := toolchain.Find(toolchain.Host{
		Resolver: &b.paths, Home: b.hostHome, Getenv: b.getenv,
		Follow: b.followTool, System: b.isSystem, WasWorkspace: b.wasWorkspace,
	})
	if err != nil {
		return fmt.Errorf("%s\nmake it readable, or take it off PATH", cause(err))
	}
	for _, part := range found.Show {
		if b.isSystem(part.Path) {
			b.addLinks(part.Links)
		} else {
			b.bind(part, false)
		}
	}
	b.toolRoots = found.Roots
	for _, secret := range found.Secrets {
		if file, err := b.paths.Resolve(secret); err == nil && file.Exists && file.Mode.IsRegular() && !b.granted.Holds(file.Path) {
			// Tools take an empty configuration better than an unreadable one.
			b.fixed = append(b.fixed, plan.Cover{Kind: plan.Replace, Path: file.Path})
		}
	}
	return nil
}

// isSystem reports whether a path comes with the system's directories.
func (b *builder) isSystem(path string) bool {
	root, _, ok := b.system.Nearest(path)
	return ok && (!hostpath.Within(path, b.hostHome) || hostpath.Within(root, b.hostHome))
}

// followTool is follow for a path that is shown only because PATH leads to it.
func (b *builder) followTool(path string) (hostpath.Resolved, bool) {
	found, ok := b.follow(path)
	if !ok || b.writable.Holds(found.Path) {
		return found, false
	}
	if b.isSystem(found.Path) {
		return found, true
	}
	broad := []string{b.workspace, b.hostHome + "/.config", b.hostHome + "/.local/share", b.hostHome + "/.cache", b.account.home}
	return found, !systemRoot(found.Path) && !slices.ContainsFunc(broad,
		func(dir string) bool { return hostpath.Within(dir, found.Path) })
}
