// Package ignore reads and matches the patterns of git's ignore files.
package ignore

import (
	"slices"
	"strings"
)

// Rules is a stack of ignore files, which never changes. Nil ignores nothing.
type Rules struct {
	weaker   *Rules
	dir      string
	patterns []pattern
}

type pattern struct {
	// name matches at any depth. Otherwise parts match the path from the file's directory.
	name             string
	parts            []string
	negated, dirOnly bool
}

// With returns the rules with a stronger file on top, whose patterns start from dir.
func (r *Rules) With(dir string, file []byte) *Rules {
	var patterns []pattern
	for line := range strings.SplitSeq(strings.TrimPrefix(string(file), "\xef\xbb\xbf"), "\n") {
		if line = trimSpaces(strings.TrimSuffix(line, "\r")); line == "" || line[0] == '#' {
			continue
		}
		var p pattern
		line, p.negated = strings.CutPrefix(line, "!")
		line, p.dirOnly = strings.CutSuffix(line, "/")
		if strings.Contains(line, "/") {
			p.parts = split(strings.TrimPrefix(line, "/"))
		} else {
			p.name = line
		}
		patterns = append(patterns, p)
	}
	if patterns == nil {
		return r
	}
	return &Rules{r, strings.TrimSuffix(dir, "/") + "/", patterns}
}

// trimSpaces drops the trailing spaces that no backslash keeps.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if slashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); slashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

// split cuts a pattern at the slashes that are outside brackets.
func split(glob string) (parts []string) {
	start := 0
	for i := 0; i < len(glob); i++ {
		switch {
		case glob[i] == '/':
			parts, start = append(parts, glob[start:i]), i+1
		case strings.HasPrefix(glob[i:], `\/`):
			parts, start = append(parts, glob[start:i]), i+2
			i++
		case glob[i] == '\\':
			i++
		case glob[i] == '[':
			size, _ := matchClass(glob[i:], 0)
			i += max(size-1, 0)
		}
	}
	return append(parts, glob[start:])
}

// Ignores judges an absolute path by itself. Leaving out what lies in an ignored
// directory is up to whoever walks the tree.
func (r *Rules) Ignores(path string, isDir bool) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for ; r != nil; r = r.weaker {
		rest, ok := strings.CutPrefix(path, r.dir)
		if !ok {
			continue
		}
		var names []string
		for _, p := range slices.Backward(r.patterns) {
			if p.dirOnly && !isDir {
				continue
			}
			if p.parts != nil && names == nil {
				names = strings.Split(rest, "/")
			}
			if p.parts == nil && matchName(p.name, name) || p.parts != nil && matchPath(p.parts, names) {
				return !p.negated
			}
		}
	}
	return false
}
