package files

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/tools/files/ignore"
)

const (
	// excludesFile holds the user's own ignores inside a sandbox.
	excludesFile = plan.RunDir + "/gitignore"
	mostIgnore   = 1 << 20
)

// rulesAbove returns the rules that reach a directory from those above it: up to the
// top of its repository, or without one, up to the workspace.
func (c *call) rulesAbove(dir string) *ignore.Rules {
	var above []string
	top := dir
	for ; !isTop(top) && top != "/"; above = append(above, top) {
		top = filepath.Dir(top)
	}
	if !isTop(top) {
		above = slices.DeleteFunc(above, func(p string) bool { return !hostpath.Within(p, c.workspace) })
		if top = dir; len(above) > 0 {
			top = c.workspace
		}
	}
	rules := c.repositoryRules(top)
	for _, parent := range slices.Backward(above) {
		rules = c.withIgnoreFile(rules, parent)
	}
	return rules
}

func isTop(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// repositoryRules returns those that hold in a repository before any .gitignore.
func (c *call) repositoryRules(top string) *ignore.Rules {
	gitDir := filepath.Join(top, ".git")
	// A linked worktree or a submodule says where its files are.
	follow := func(from string, to []byte) {
		if path := strings.TrimSpace(strings.TrimPrefix(string(to), "gitdir:")); filepath.IsAbs(path) {
			gitDir = path
		} else if path != "" {
			gitDir = filepath.Join(from, path)
		}
	}
	follow(top, c.smallFile(gitDir))
	follow(gitDir, c.smallFile(gitDir+"/commondir"))
	return (*ignore.Rules)(nil).With(top, c.smallFile(excludesFile)).With(top, c.smallFile(gitDir+"/info/exclude"))
}

func (c *call) withIgnoreFile(rules *ignore.Rules, dir string) *ignore.Rules {
	path := filepath.Join(dir, ".gitignore")
	// Git does not follow one that is a link.
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return rules
	}
	return rules.With(dir, c.smallFile(path))
}

// smallFile returns the start of a file. As for git, one that cannot be read is empty.
func (c *call) smallFile(path string) []byte {
	file, err := c.open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, mostIgnore))
	return data
}
