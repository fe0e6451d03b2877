package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/text"
)

const (
	maxIncludeDepth = 10 // git's own limit
	maxIncludes     = 256
	maxEntries      = 1 << 20
)

// Config is the settings of several files, in the order that git reads them.
type Config struct {
	Entries []Entry
	// Files are the files that were named, whether or not they exist.
	Files []string
}

// Get returns the value that wins for a key, or "". It may be called on nil.
func (c *Config) Get(key string) string {
	if c == nil {
		return ""
	}
	first, last := strings.IndexByte(key, '.'), strings.LastIndexByte(key, '.')
	if first >= 0 {
		key = strings.ToLower(key[:first]) + key[first:last] + strings.ToLower(key[last:])
	}
	for _, entry := range slices.Backward(c.Entries) {
		if entry.Key == key {
			return entry.Value
		}
	}
	return ""
}

// IsOn reports whether a boolean key is set, and true.
func (c *Config) IsOn(key string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(c.Get(key)))
}

// Loader reads config files together with the files that they include.
type Loader struct {
	Home string
	// Repo decides includeIf conditions, and may be nil.
	Repo *Repo
	// EveryInclude follows each includeIf, to find all that git could ever read.
	EveryInclude bool
	// Visit, if set, is told of each file first, and says whether to read it.
	Visit func(path string) bool
}

// Load reads files in order, passing over those that are missing or closed to
// the user. On an error it still returns what it could read.
func (l Loader) Load(paths ...string) (*Config, error) {
	config := new(Config)
	var first error
	for _, path := range paths {
		if err := l.load(config, path, 0); err != nil && first == nil {
			first = fmt.Errorf("cannot read git's configuration: %s\nrepair that file, then run again", text.Escape(err.Error()))
		}
	}
	return config, first
}

func (l Loader) load(config *Config, path string, depth int) error {
	if depth > maxIncludeDepth || len(config.Files) >= maxIncludes || len(config.Entries) > maxEntries {
		return fmt.Errorf("%s: too many includes", path)
	}
	config.Files = append(config.Files, path)
	if l.Visit != nil && !l.Visit(path) {
		return nil
	}
	entries, err := ReadConfig(path)
	if hostpath.Missing(err) || errors.Is(err, fs.ErrPermission) || errors.Is(err, ErrNotRegular) {
		return nil
	}
	dir, _ := filepath.Split(path)
	for _, entry := range entries {
		config.Entries = append(config.Entries, entry)
		section, condition, name := entry.Split()
		if name != "path" || entry.Value == "" {
			continue
		}
		if entry.Key == "include.path" || section == "includeif" && (l.EveryInclude || l.holds(condition, path)) {
			if err := l.load(config, Join(dir, ExpandHome(entry.Value, l.Home)), depth+1); err != nil {
				return err
			}
		}
	}
	return err
}

// holds evaluates the condition of an includeIf in the given file.
func (l Loader) holds(condition, file string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	if l.Repo == nil || pattern == "" {
		return false
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**/*"
	}
	// Braces are plain characters to git.
	pattern = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(pattern)
	switch kind {
	case "onbranch":
		head, _ := ReadFile(l.Repo.GitDir+"/HEAD", 8<<10)
		branch, ok := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/")
		return ok && doublestar.MatchUnvalidated(pattern, branch)
	case "gitdir", "gitdir/i":
		switch {
		case strings.HasPrefix(pattern, "~/"):
			pattern = hostpath.QuoteGlob(realPath(l.Home)) + pattern[1:]
		case strings.HasPrefix(pattern, "./"):
			pattern = hostpath.QuoteGlob(filepath.Dir(realPath(file))) + pattern[1:]
		case pattern[0] != '/':
			pattern = "/**/" + pattern
		}
		gitDir := l.Repo.GitDir
		if kind == "gitdir/i" {
			pattern, gitDir = strings.ToLower(pattern), strings.ToLower(gitDir)
		}
		return doublestar.MatchUnvalidated(pattern, gitDir)
	}
	return false
}

// ExpandHome expands the "~" or "~user" that a path in a config file may start with.
func ExpandHome(path, home string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, _, _ := strings.Cut(path[1:], "/")
	if name != "" {
		account, err := user.Lookup(name)
		if err != nil {
			return path
		}
		home = account.HomeDir
	}
	return home + path[1+len(name):]
}

// UserFiles returns the system's and the user's config files, weakest first.
func UserFiles(home string, getenv func(string) string) []string {
	var files []string
	switch strings.ToLower(getenv("GIT_CONFIG_NOSYSTEM")) {
	case "", "0", "false", "no", "off":
		files = append(files, "/etc/gitconfig")
		if system := getenv("GIT_CONFIG_SYSTEM"); system != "" {
			files[0] = system
		}
	}
	if global := getenv("GIT_CONFIG_GLOBAL"); global != "" {
		return append(files, global)
	}
	xdg := getenv("XDG_CONFIG_HOME")
	if xdg == "" {
		xdg = home + "/.config"
	}
	return append(files, xdg+"/git/config", home+"/.gitconfig")
}

// UserConfig returns the settings that git would use in repo, which may be nil.
// On an error it still returns what it could read.
func UserConfig(home string, getenv func(string) string, repo *Repo) (*Config, error) {
	loader, files := Loader{Home: home, Repo: repo}, UserFiles(home, getenv)
	if repo == nil {
		return loader.Load(files...)
	}
	config, err := loader.Load(append(files, repo.CommonDir+"/config")...)
	if err == nil && config.Get("extensions.worktreeConfig") == "true" {
		return loader.Load(append(files, repo.CommonDir+"/config", repo.GitDir+"/config.worktree")...)
	}
	return config, err
}
