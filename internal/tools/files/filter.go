package files

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock/paddock/internal/hostpath"
)

// filter is grep's glob argument, as patterns for whole paths.
type filter struct {
	workspace        string
	include, exclude []string
}

func (c *call) newFilter() filter {
	f := filter{workspace: c.workspace}
	for _, glob := range splitGlobs(c.glob) {
		glob, exclude := strings.CutPrefix(glob, "!")
		glob, onlyDir := strings.CutSuffix(glob, "/")
		if glob == "" {
			continue
		}
		// *.js should not bring in all of a directory called chart.js.
		orDir := onlyDir || exclude || !strings.Contains(glob, "*")
		if !strings.Contains(glob, "/") && glob != "." {
			glob = "**/" + glob
		} else if filepath.IsAbs(glob) {
			// The walk knows paths only without their links.
			base, rest := doublestar.SplitPattern(glob)
			glob = filepath.Join(escapeGlob(followLinks(base)), rest)
		}
		glob = orLiteralBrackets(glob)
		var patterns []string
		if !onlyDir {
			patterns = append(patterns, filepath.Clean(glob))
		}
		if orDir {
			patterns = append(patterns, filepath.Clean(glob+"/**/*"))
		}
		if exclude {
			f.exclude = append(f.exclude, patterns...)
		} else {
			f.include = append(f.include, patterns...)
		}
	}
	return f
}

func escapeGlob(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(path)
}

// splitGlobs splits at the commas that are not escaped, or in braces or brackets.
func splitGlobs(list string) (globs []string) {
	start, braces, class := 0, 0, false
	for i := 0; i < len(list); i++ {
		switch b := list[i]; {
		case b == '\\':
			i++
		case class || b == '[':
			class = b != ']'
		case b == '{':
			braces++
		case b == '}':
			braces--
		case b == ',' && braces == 0:
			globs, start = append(globs, strings.TrimSpace(list[start:i])), i+1
		}
	}
	return append(globs, strings.TrimSpace(list[start:]))
}

// outsideBase returns where to search for a lone absolute glob that points out of the workspace.
func (c *call) outsideBase() string {
	base, _ := doublestar.SplitPattern(c.glob)
	if !filepath.IsAbs(base) || len(splitGlobs(c.glob)) > 1 || hostpath.Within(followLinks(base), c.workspace) || hostpath.Within(c.workspace, followLinks(c.glob)) {
		return ""
	}
	return base
}

func (f filter) admits(d *directory, name string) bool {
	matches := func(pattern string) bool {
		if filepath.IsAbs(pattern) {
			return doublestar.MatchUnvalidated(pattern, d.path+name)
		}
		// Models write a path from where the search starts, or from the workspace.
		dir, inside := strings.CutPrefix(d.path, f.workspace+"/")
		return doublestar.MatchUnvalidated(pattern, d.rel+name) || inside && dir != d.rel && doublestar.MatchUnvalidated(pattern, dir+name)
	}
	return (f.include == nil || slices.ContainsFunc(f.include, matches)) && !slices.ContainsFunc(f.exclude, matches)
}
