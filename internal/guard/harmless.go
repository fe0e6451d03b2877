package guard

import (
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
)

// harmless reports whether a setting in the git directory dir is known not to
// make git run a command or write outside the checkout. Git keeps gaining
// settings that do, so the list is of those that do not.
func (p *pass) harmless(entry gitrepo.Entry, dir string) bool {
	section, subsection, name := entry.Split()
	if section == "color" || section == "advice" {
		return true
	}
	key := entry.Key
	if subsection != "" {
		key = section + ".*." + name
	}
	switch key {
	case "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates",
		"core.ignorecase", "core.precomposeunicode", "core.symlinks", "core.autocrlf", "core.eol",
		"core.safecrlf", "core.quotepath", "core.abbrev", "core.sparsecheckout", "core.sparsecheckoutcone",
		"core.untrackedcache", "core.splitindex", "core.compression", "core.whitespace",
		"extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig", "extensions.relativeworktrees",
		"user.name", "user.email", "init.defaultbranch", "index.sparse", "index.version",
		"pull.rebase", "pull.ff", "push.default", "push.autosetupremote", "fetch.prune",
		"merge.ff", "merge.conflictstyle", "rebase.autostash", "rebase.autosquash", "rerere.enabled",
		"gc.auto", "maintenance.auto", "lfs.repositoryformatversion", "lfs.*.access",
		"remote.*.fetch", "remote.*.push", "remote.*.tagopt", "remote.*.prune", "remote.*.mirror",
		"remote.*.promisor", "remote.*.partialclonefilter", "remote.*.gh-resolved",
		"branch.*.merge", "branch.*.rebase", "branch.*.description", "branch.*.vscode-merge-base",
		"submodule.active", "submodule.*.active", "submodule.*.branch":
		return true
	case "commit.gpgsign", "tag.gpgsign", "core.fsmonitor":
		return entry.Value == "false"
	case "submodule.*.update":
		return !strings.HasPrefix(entry.Value, "!")
	case "branch.*.remote", "branch.*.pushremote", "remote.pushdefault", "remote.*.url", "remote.*.pushurl", "submodule.*.url":
		return p.harmlessRemote(entry.Value, dir)
	case "core.worktree":
		path := gitrepo.Join(dir, entry.Value)
		tree := p.end(path).path
		return tree == filepath.Clean(path) && p.writable(tree) && !strings.Contains(tree+"/", "/.git/")
	}
	return false
}

// harmlessRemote accepts git's own transports. Any other names a program.
func (p *pass) harmlessRemote(url, dir string) bool {
	if scheme, rest, ok := strings.Cut(url, "://"); ok {
		switch scheme {
		case "https", "http", "ssh", "git":
			return !strings.HasPrefix(rest, "-")
		case "file":
			return strings.HasPrefix(rest, "/") && !strings.Contains(rest, "%") && p.harmlessPath(rest)
		}
		return false
	}
	if strings.HasPrefix(url, "-") || strings.HasPrefix(url, "~") || strings.Contains(url, "::") {
		return false
	}
	if host, _, ok := strings.Cut(url, ":"); ok && !strings.Contains(host, "/") {
		return true
	}
	base := p.cfg.Workspace
	if filepath.Base(dir) == ".git" {
		base = parent(dir)
	}
	// A bare word is a remote's name, unless a repository answers to it.
	if path := gitrepo.Join(base, url); !strings.Contains(url, "/") && url != ".." {
		return url == "." || !p.end(path+"/HEAD").node.exists() && !p.end(path+"/.git").node.exists() && !p.end(path+".git").node.exists()
	}
	return p.harmlessPath(gitrepo.Join(base, url))
}

// harmlessPath refuses a local remote whose hooks the sandbox could write, since
// a push would run them.
func (p *pass) harmlessPath(path string) bool {
	steps := p.resolve(path)
	for _, s := range steps {
		if s.path == "/proc" || s.node.isLink() && p.movable(s.path) {
			return false
		}
	}
	end := steps[len(steps)-1].path
	return !p.writable(end) || p.gitDirs[end] != nil || p.gitDirs[end+"/.git"] != nil
}
