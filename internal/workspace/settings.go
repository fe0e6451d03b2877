package workspace

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/workspace/gitbox"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// configure gives a clone the user's remotes, tracking, identity and line
// endings, and the repository's own list of ignored files.
func (c cloner) configure(dir string, from, to gitbox.Git) error {
	records, err := from.List("config", "--local", "--includes", "--list", "-z")
	if err != nil {
		return err
	}
	var settings []gitrepo.Entry
	user, _ := gitrepo.UserConfig(c.getenv("HOME"), c.getenv, nil) // what could be read will do
	for _, key := range []string{"core.autocrlf", "core.eol"} {
		if value := user.Get(key); value != "" {
			settings = append(settings, gitrepo.Entry{Key: key, Value: value})
		}
	}
	for _, record := range records {
		key, value, _ := strings.Cut(record, "\n")
		if !strings.Contains(key, ".") {
			continue
		}
		section, subsection, name := gitrepo.Entry{Key: key}.Split()
		switch {
		case strings.Contains(subsection, "://"): // a remote that is named by a URL, which may hold anything
			continue
		case section == "remote" && (name == "url" || name == "pushurl"), section == "branch" && name == "remote":
			value = withoutCredentials(value)
			if section == "remote" && !slices.Contains(c.Remotes, subsection) {
				c.Remotes = append(c.Remotes, subsection)
			}
		case section == "remote" && name == "fetch", section == "branch" && name == "merge":
		case !slices.Contains([]string{"user.name", "user.email", "core.autocrlf", "core.eol"}, key):
			continue
		}
		settings = append(settings, gitrepo.Entry{Key: key, Value: value})
	}
	for _, s := range settings {
		if err := to.Run("config", "--add", "--", s.Key, s.Value); err != nil {
			return err
		}
	}
	return c.copyExclude(dir)
}

// withoutCredentials drops a URL's password and query, and its user unless that is ssh's.
func withoutCredentials(url string) string {
	scheme, rest, ok := strings.Cut(url, "://")
	if !ok {
		return url
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && !strings.Contains(strings.SplitN(rest[:at], ":", 2)[0], "/") {
		user, _, _ := strings.Cut(rest[:at], ":")
		if rest = rest[at+1:]; strings.Contains(scheme, "ssh") {
			rest = user + "@" + rest
		}
	}
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest
}

func (c cloner) copyExclude(dir string) error {
	root, err := os.OpenRoot(c.scratch + "/" + cloneDir)
	if err != nil {
		return err
	}
	defer root.Close()
	gitDir := path.Join(dir, ".git")
	for _, name := range []string{"/info", "/hooks"} {
		if err := root.Mkdir(gitDir+name, 0o755); err != nil {
			return err
		}
	}
	if dir != "." {
		return nil
	}
	var rules strings.Builder
	from, name := c.repo.CommonDir, "info/exclude"
	if c.theirs() != c.top {
		from, name = c.theirs(), ".git/"+name
	}
	if e, err := readFile(from, name, gitbox.Limit(&rules, 1<<20)); err != nil || !e.Regular() {
		rules.Reset()
	}
	return root.WriteFile(gitDir+"/info/exclude", []byte(rules.String()), 0o644)
}

func readFile(dir, name string, out io.Writer) (entry, error) {
	tree, err := livetree.Open(dir)
	if err != nil {
		return entry{}, err
	}
	defer tree.Close()
	return tree.Read(name, out)
}
