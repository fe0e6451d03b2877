package view

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/text"
)

const elsewhere = "run from a project's directory"

// addWorkspace makes the workspace, or the directory that stands in for it, writable.
func (b *builder) addWorkspace() error {
	found, err := b.findWorkspace()
	if err == nil {
		err = b.checkWorkspace(found.Path)
	}
	if err != nil {
		return err
	}
	b.workspace = found.Path
	if b.Private.Source != "" || wantsPrivate(b.Policy) {
		return b.addPrivate(found)
	}
	b.Private = Private{}
	b.bind(found, true)
	return nil
}

func (b *builder) findWorkspace() (found hostpath.Resolved, err error) {
	path, err := filepath.Abs(b.Workspace)
	if err == nil {
		found, err = b.paths.Resolve(path)
	}
	if err == nil && !found.Mode.IsDir() {
		err = errors.New("there is no such directory")
	}
	if err != nil {
		return found, fmt.Errorf("cannot use %s as the workspace: %s\n%s", text.Escape(b.Workspace), cause(err), elsewhere)
	}
	return found, nil
}

// checkWorkspace refuses a directory that would give too much away.
func (b *builder) checkWorkspace(dir string) error {
	shown := text.Escape(dir)
	switch why := b.tooBroad(dir); {
	case reserved(dir):
		return fmt.Errorf("the workspace cannot be %s, because the sandbox needs its own\n%s; --allow-home-workspace does not lift this", shown, elsewhere)
	case b.isOwn(dir):
		return fmt.Errorf("the workspace %s is among Paddock's own files, which no sandbox may see\n%s", shown, elsewhere)
	case why != "" && !b.AllowHome:
		return fmt.Errorf("the workspace %s %s, and all of it would be writable\n%s, or insist with --allow-home-workspace", shown, why, elsewhere)
	}
	return nil
}

// tooBroad says why a directory is not a project's, or returns "".
func (b *builder) tooBroad(dir string) string {
	// $HOME may have been pointed away from the home that the account has.
	accountHome := ""
	if found, err := b.paths.Resolve(b.account.home); err == nil && found.Exists && found.Path != "/" {
		accountHome = found.Path
	}
	switch {
	case dir == b.hostHome || dir == accountHome:
		return "is your home directory"
	case hostpath.Within(b.hostHome, dir) || hostpath.Within(accountHome, dir):
		return "holds your home directory"
	case systemRoot(dir) || systemTree(dir):
		return "is a system directory"
	}
	return ""
}

// addRepository shows the rest of the repository that the workspace is part of.
func (b *builder) addRepository() (err error) {
	if b.repo, err = gitrepo.Discover(b.workspace, b.hostHome); err != nil || b.repo == nil || b.Private.Source != "" {
		return err
	}
	var outside []hostpath.Resolved
	for _, dir := range []string{b.repo.Top, b.repo.CommonDir, b.repo.GitDir} {
		found, err := b.paths.Resolve(dir)
		if err == nil && hostpath.Within(found.Path, b.workspace) {
			continue
		}
		if _, ok := b.follow(dir); !ok || b.tooBroad(found.Path) != "" {
			b.Notify(fmt.Sprintf("the repository at %s is not shown, so git will not work inside\nshow it with --write %s",
				text.Escape(dir), text.Shell(dir)))
			b.repo = nil
			return nil
		}
		outside = append(outside, found)
	}
	for _, found := range outside {
		b.bind(found, found.Path != b.repo.Top)
	}
	return nil
}

// noteAlternates explains why git cannot find the objects that a repository
// borrows. A sandbox can write the list of them, so it is never acted on.
func (b *builder) noteAlternates() {
	objects := b.repo.CommonDir + "/objects"
	for line := range strings.Lines(string(b.readOptional(objects + "/info/alternates"))) {
		dir := strings.TrimSpace(line)
		if dir == "" || dir[0] == '#' {
			continue
		}
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(objects, dir)
		}
		if !b.visible(dir) {
			b.Notify(fmt.Sprintf("this repository borrows objects from %s, which is not shown\nif you set that up, show it with --read %s",
				text.Escape(dir), text.Shell(dir)))
			return
		}
	}
}
