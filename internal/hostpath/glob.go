package hostpath

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// QuoteGlob returns a pattern that matches only s.
func QuoteGlob(s string) string {
	var out strings.Builder
	for i := range len(s) {
		if strings.IndexByte(globCharacters, s[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(s[i])
	}
	return out.String()
}

// Glob returns what a clean, absolute pattern matches, leaving out whatever lies
// beneath another match. Only "**" walks the tree, and it follows no link. A
// malformed pattern matches nothing.
func (r *Resolver) Glob(pattern string) ([]string, error) {
	if !doublestar.ValidatePattern(pattern) {
		return nil, nil
	}
	base, rest := splitPattern(pattern)
	options := []doublestar.GlobOption{doublestar.WithFailOnIOErrors()}
	if strings.Contains(rest, "**") {
		options = append(options, doublestar.WithNoFollow())
	}
	names, err := doublestar.Glob(globFS{r, base}, rest, options...)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		names[i] = absolute(base, name)
	}
	slices.Sort(names)
	kept := Tree[bool]{}
	return slices.DeleteFunc(names, func(path string) bool {
		if kept.Holds(path) {
			return true
		}
		kept[path] = true
		return false
	}), nil
}

// splitPattern parts the directories before the first wildcard, unquoted, from
// the rest.
func splitPattern(pattern string) (base, rest string) {
	var plain []byte
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '*', '?', '[', '{':
			return base, rest
		case '\\':
			i++
		case '/':
			base, rest = string(plain)+"/", pattern[i+1:]
		}
		plain = append(plain, pattern[i])
	}
	return base, rest
}

// globFS differs from os.DirFS in taking names that are not UTF-8, in listing a
// directory once for all rules, and in which errors mean "nothing there".
type globFS struct {
	resolver *Resolver
	base     string
}

func (g globFS) Open(name string) (fs.File, error) {
	path, err := g.resolver.kept(absolute(g.base, name))
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

func (g globFS) Stat(name string) (fs.FileInfo, error) {
	path, err := g.resolver.kept(absolute(g.base, name))
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil && absent(err, Parent(path)) {
		if g.resolver.Implied[absolute(g.base, name)] {
			return os.Stat("/") // any directory will do
		}
		return nil, fs.ErrNotExist
	}
	return info, err
}

func (g globFS) ReadDir(name string) ([]fs.DirEntry, error) {
	return g.resolver.List(absolute(g.base, name))
}

// List returns a directory's entries by name, and none if it is missing.
func (r *Resolver) List(dir string) ([]fs.DirEntry, error) {
	if known, ok := r.listings[dir]; ok {
		return known, nil
	}
	kept, err := r.kept(dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(kept)
	if err != nil && !absent(err, kept) {
		return nil, err
	}
	for path := range r.Implied {
		name := filepath.Base(path)
		if Parent(path) == dir && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name }) {
			entries = append(entries, impliedDir(name))
		}
	}
	if r.listings == nil {
		r.listings = map[string][]fs.DirEntry{}
	}
	r.listings[dir] = entries
	return entries, nil
}

// impliedDir is the name of a directory that the host lacks.
type impliedDir string

func (d impliedDir) Name() string             { return string(d) }
func (impliedDir) IsDir() bool                { return true }
func (impliedDir) Type() fs.FileMode          { return fs.ModeDir }
func (impliedDir) Info() (fs.FileInfo, error) { return os.Stat("/") }
