package view

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
)

// gitSettings leaves out the repository's own config. A sandbox may have written
// it, and could name any file of the host's as the list of ignores.
func (b *builder) gitSettings() *gitrepo.Config {
	if b.userGit == nil {
		var err error
		b.userGit, err = gitrepo.Loader{Home: b.hostHome, Repo: b.repo}.Load(gitrepo.UserFiles(b.hostHome, b.getenv)...)
		if err != nil {
			b.Notify(fmt.Sprintf("git may not know your name inside: %s\ncheck your settings with git config --list", cause(err)))
		}
	}
	return b.userGit
}

// addGitConfig gives git the few of the user's settings that a commit needs.
func (b *builder) addGitConfig() error {
	user := b.gitSettings()
	local := new(gitrepo.Config)
	if b.repo != nil {
		// If these are broken, git says so itself.
		local, _ = gitrepo.Loader{Home: b.hostHome, Repo: b.repo}.Load(b.repo.CommonDir+"/config", b.repo.GitDir+"/config.worktree")
	}

	var config strings.Builder
	set := func(key, value string) {
		section, subsection, name := gitrepo.Entry{Key: key}.Split()
		if subsection != "" {
			section += " " + quoteGitValue(subsection)
		}
		if value != "" {
			fmt.Fprintf(&config, "[%s]\n\t%s = %s\n", section, name, quoteGitValue(value))
		}
	}
	// Git stops at an include that it may not read.
	if system, err := b.paths.Resolve("/etc/gitconfig"); b.inImage("/etc/gitconfig") || err == nil && b.shows(system) && system.Mode&0o004 != 0 {
		set("include.path", "/etc/gitconfig")
	}
	if b.Policy.Isolation.AsRoot() {
		set("safe.directory", "*") // the workspace is still the caller's
	}
	for _, key := range []string{"user.name", "user.email", "init.defaultBranch"} {
		set(key, user.Get(key))
	}
	b.signCommits(user, local, set)
	set("push.default", "current")
	// The user's other worktrees are not shown, so they look deleted.
	set("gc.worktreePruneExpire", "never")
	set("core.excludesFile", b.addFile("gitignore", b.gitIgnores()))
	b.provided["GIT_CONFIG_SYSTEM"] = b.addFile("gitconfig", []byte(config.String()))

	if b.repo != nil && b.Private.Source == "" {
		b.noteAlternates()
		b.noteSharing(local.Get("core.sharedRepository"))
	}
	return nil
}

// gitIgnoreFile returns the path of the user's global ignores.
func (b *builder) gitIgnoreFile() string {
	if file := b.gitSettings().Get("core.excludesFile"); file != "" {
		return gitrepo.ExpandHome(file, b.hostHome)
	}
	dir := b.getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		dir = b.hostHome + "/.config"
	}
	return dir + "/git/ignore"
}

// gitIgnores returns the user's global ignores and the hidden paths, so that
// "git add -A" neither fails on a hidden file nor commits its mask.
func (b *builder) gitIgnores() []byte {
	ignores := append(b.readOptional(b.gitIgnoreFile()), '\n')

	top := b.workspace // where "git init" would put one
	if b.Private.Source != "" {
		top = b.Private.Path
	} else if b.repo != nil {
		top = b.repo.Top
	}
	add := func(path string) {
		if hostpath.Within(hostpath.Parent(path), top) {
			ignores = append(ignores, quoteGitPattern(path[len(top):])+"\n"...)
		}
	}
	for _, path := range b.hidden {
		add(path)
	}
	for _, dir := range b.own {
		add(dir.Path)
	}
	return ignores
}

func quoteGitValue(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
}

// quoteGitPattern returns a pattern for one path. A line break cannot be
// written in one, so a wildcard stands in for it.
func quoteGitPattern(path string) string {
	return strings.NewReplacer(" ", `\ `, "\n", "?", "\r", "?").Replace(hostpath.QuoteGlob(path))
}
