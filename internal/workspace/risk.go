package workspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// Risk is a path that the host would run or obey.
type Risk struct{ Path, Why string }

// Confirm returns nil if the paths may be written. A nil Confirm refuses.
type Confirm func([]Risk) error

// ListRisks returns one escaped line for each risk, each after a newline.
func ListRisks(risks []Risk) string {
	var out strings.Builder
	// None is left out, or many harmless ones could hide it.
	for _, r := range risks {
		out.WriteString(listPaths([]string{r.Path + ": " + r.Why}))
	}
	return out.String()
}

func (confirm Confirm) ask(risks []Risk) error {
	if len(risks) == 0 {
		return nil
	}
	if confirm == nil {
		return fmt.Errorf("nothing was changed, because your machine may run these:%s\nread them with paddock diff, then add --yes", ListRisks(risks))
	}
	return confirm(risks)
}

const whyGuarded = "your tools run or obey it"

// toolNames are run or obeyed by the user's tools, with all beneath them. They
// cover what is guarded in a live checkout, but count at any depth.
const toolNames = `paddock.toml .envrc .mcp.json opencode.json opencode.jsonc tui.json tui.jsonc
	.vscode .claude .codex .agents .gemini .cursor .pi .opencode .husky`

func isToolPath(name string) bool {
	// HEAD makes git take its directory for a repository, with the config beside it.
	if path.Base(name) == "HEAD" {
		return true
	}
	for part := range strings.SplitSeq(name, "/") {
		for tool := range strings.FieldsSeq(toolNames) {
			if strings.EqualFold(part, tool) {
				return true
			}
		}
	}
	return false
}

// guarded returns a test for the paths that tools obey: by their names, because
// git's configuration names them, or because a link of either kind leads there.
func (o *operation) guarded() (func(name string) bool, error) {
	home := o.getenv("HOME")
	configs := gitrepo.UserFiles(home, o.getenv)
	var paths []string
	if o.repo != nil {
		configs = append(configs, o.repo.CommonDir+"/config", o.repo.GitDir+"/config.worktree")
		paths = append(paths, o.repo.CommonDir+"/hooks", o.repo.CommonDir)
	}
	config, err := gitrepo.Loader{Home: home, EveryInclude: true}.Load(configs...)
	if err != nil {
		return nil, err
	}
	paths = append(paths, config.Files...)
	for _, e := range config.Entries {
		if e.Key == "core.hookspath" && e.Value != "" {
			paths = append(paths, gitrepo.Join(o.top, gitrepo.ExpandHome(e.Value, home)))
		}
	}
	for tool := range strings.FieldsSeq(toolNames) {
		paths = append(paths, o.top+"/"+tool, o.config.Checkout+"/"+tool)
	}
	found := map[string]bool{}
	for _, path := range paths {
		o.follow(filepath.Clean(path), found, 2)
	}
	var names []string
	for path := range found {
		if name, ok := o.relative(path); ok && name != "." {
			names = append(names, name)
		}
	}
	return func(name string) bool {
		// A link in place of a directory above one would redirect it.
		return isToolPath(name) || slices.ContainsFunc(names, func(g string) bool { return within(name, g) || within(g, name) })
	}, nil
}

// follow notes a path, where it leads, and where the links up to depth levels
// beneath it do. It reads only names.
func (o *operation) follow(path string, found map[string]bool, depth int) {
	if found[path] || len(found) > 10_000 {
		return
	}
	found[path] = true
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
		found[path] = true
	}
	if target, err := os.Readlink(path); err == nil {
		o.follow(filepath.Clean(gitrepo.Join(filepath.Dir(path), target)), found, depth)
	} else if info, err := os.Lstat(path); err == nil && info.IsDir() && depth > 0 && (o.repo == nil || path != o.repo.CommonDir) {
		entries, _ := os.ReadDir(path)
		for _, e := range entries {
			if !e.Type().IsRegular() {
				o.follow(path+"/"+e.Name(), found, depth-1)
			}
		}
	}
}

func (o *operation) risks(git store, writes []change) ([]Risk, error) {
	guarded, err := o.guarded()
	if err != nil {
		return nil, err
	}
	content, done, err := git.contents()
	if err != nil {
		return nil, err
	}
	defer done()
	var risks []Risk
	for _, c := range writes {
		switch {
		case guarded(c.Path):
			risks = append(risks, Risk{c.Path, whyGuarded})
		case c.New.Mode == livetree.Executable:
			risks = append(risks, Risk{c.Path, "it is executable"})
		case c.New.Mode == livetree.Symlink:
			source, _, err := content(c.New.ID)
			if err != nil {
				return nil, err
			}
			target, err := io.ReadAll(io.LimitReader(source, 4096))
			if err != nil {
				return nil, errors.Join(errStore, err)
			}
			if o.leadsOut(c.Path, string(target)) {
				risks = append(risks, Risk{c.Path, "it is a link to " + string(target) + ", which may be outside your project's files"})
			}
		}
	}
	return risks, nil
}

// leadsOut reports whether a link may lead out of the checkout or into .git.
func (o *operation) leadsOut(name, target string) bool {
	// After a name, which may itself be a link, ".." can lead anywhere.
	named := false
	for part := range strings.SplitSeq(target, "/") {
		if part == ".." && named {
			return true
		}
		named = named || part != ".." && part != "." && part != ""
	}
	end := path.Join(path.Dir(name), target)
	if path.IsAbs(target) || end != "." && !livetree.Valid(end) {
		return true
	}
	// The user's own links may lead on from there.
	for ; end != "."; end = path.Dir(end) {
		if resolved, err := filepath.EvalSymlinks(o.top + "/" + end); err == nil {
			name, ok := o.relative(resolved)
			return !ok || name != "." && !livetree.Valid(name)
		}
	}
	return false
}
