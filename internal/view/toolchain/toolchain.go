// Package toolchain works out which of the host's directories the programs on
// PATH need in order to run, and which files in them may hold credentials.
package toolchain

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
)

// Host is what Find needs to know. Find only proposes paths: whether one is safe
// to show is the caller's decision.
type Host struct {
	*hostpath.Resolver
	// Home is resolved, and empty when there is none.
	Home   string
	Getenv func(string) string
	// Follow resolves a path, and is false if it is missing or not to be shown.
	Follow func(path string) (hostpath.Resolved, bool)
	// System reports whether a resolved path is shown anyway.
	System func(path string) bool
	// WasWorkspace reports whether a sandbox has worked in a directory, where it
	// could have left the marks of an installation.
	WasWorkspace func(dir string) bool
}

// Found is what the programs on PATH need.
type Found struct {
	// Show holds what to show read-only, with the links that lead to it.
	Show []hostpath.Resolved
	// Secrets exist, and are to be covered. Links in them are not resolved.
	Secrets []string
	// Roots holds the managers' directories, which may be shown only in part.
	Roots map[string]bool
}

type finder struct {
	Host
	Found
	managers []manager
	// examined says, of each directory tried, whether it is a manager's.
	examined map[string]bool
	bins     map[string]bool
	err      error
}

// Find examines each absolute entry of PATH.
func Find(host Host) (Found, error) {
	f := finder{Host: host, managers: managers(), examined: map[string]bool{}, bins: map[string]bool{}}
	f.Roots = map[string]bool{}
	for _, entry := range filepath.SplitList(host.Getenv("PATH")) {
		dir, ok := f.follow(entry)
		if !ok || !dir.Mode.IsDir() {
			continue
		}
		managed := f.installation(dir.Path)
		if !managed && filepath.Base(dir.Path) != "bin" && f.project(dir.Path) {
			continue
		}
		f.Show = append(f.Show, dir)
		f.pathEntry(dir.Path, managed)
	}
	return f.Found, f.err
}

// pathEntry adds what the programs in one directory need from elsewhere.
func (f *finder) pathEntry(dir string, managed bool) {
	if f.exists(dir + "/rustup") {
		home := f.Getenv("RUSTUP_HOME")
		if home == "" {
			home = f.Home + "/.rustup"
		}
		if root, ok := f.follow(home); ok && f.examine(root.Path) {
			f.Show = append(f.Show, root)
		}
	}
	if f.exists(dir + "/uv") {
		// A project's virtual environment links to these, and its links are not followed.
		f.show(f.Home + "/.local/share/uv/python")
	}
	if f.System(dir) && dir != "/usr/local/bin" {
		return
	}
	if !managed || filepath.Base(dir) == "shims" && f.exists(hostpath.Parent(dir)+"/installs") {
		f.linkTargets(dir)
	}
	if !managed && !f.System(dir) {
		f.secrets(dir, []string{".env", ".git/config", ".netrc", ".npmrc", "credentials", "pip.conf"})
	}
	if dir == f.Home+"/.local/bin" {
		// The scripts of "pip install --user" import from here.
		for _, lib := range f.glob(f.Home, ".local/lib/python3*") {
			f.show(lib)
		}
	}
}

// linkTargets adds the programs that the links in dir lead to.
func (f *finder) linkTargets(dir string) {
	entries, _ := f.List(dir) // what cannot be listed stays out
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			f.program(dir + "/" + entry.Name())
		}
	}
}

// program adds an executable file, and the installation that it is part of.
func (f *finder) program(path string) {
	file, ok := f.follow(path)
	if !ok || !file.Mode.IsRegular() || file.Mode&0o111 == 0 {
		return
	}
	f.Show = append(f.Show, file)
	if f.System(file.Path) || f.installation(hostpath.Parent(file.Path)) {
		return
	}
	for _, global := range []string{"/lib/node_modules/", "/global/node_modules/"} {
		if before, _, ok := strings.Cut(file.Path, global); ok {
			f.show(before + global)
		}
	}
}

// installation adds whatever a directory of programs belongs to, and reports
// whether that is a manager's.
func (f *finder) installation(bin string) (managed bool) {
	if known, ok := f.bins[bin]; ok {
		return known
	}
	for dir := bin; !f.shared(dir); dir = hostpath.Parent(dir) {
		managed = f.examine(dir) || managed
	}
	f.bins[bin] = managed
	if name := filepath.Base(bin); !managed && (name == "bin" || name == "sbin") {
		f.prefix(hostpath.Parent(bin))
	}
	return managed
}

// examine adds dir if it is a manager's directory.
func (f *finder) examine(dir string) bool {
	if known, ok := f.examined[dir]; ok {
		return known
	}
	i := slices.IndexFunc(f.managers, func(m manager) bool { return f.matches(m, dir) })
	f.examined[dir] = i >= 0
	if i < 0 {
		return false
	}
	m := f.managers[i]
	f.Roots[dir] = true
	if m.parts == nil {
		f.show(dir)
	}
	for _, part := range m.parts {
		f.show(dir + "/" + part)
	}
	for _, name := range m.homeFiles {
		f.show(f.Home + "/" + name)
	}
	f.secrets(dir, m.secrets)
	if m.marker == "pyvenv.cfg" {
		f.program(dir + "/bin/python")
	}
	return true
}

func (f *finder) matches(m manager, dir string) bool {
	if m.names != nil && !slices.Contains(m.names, filepath.Base(dir)) && !f.names(m.variable, dir) {
		return false
	}
	if !f.exists(dir+"/"+m.marker) || m.names == nil && f.project(dir) {
		return false
	}
	_, ok := f.follow(dir)
	return ok
}

// names reports whether a variable leads to dir.
func (f *finder) names(variable, dir string) bool {
	value := f.Getenv(variable)
	if !filepath.IsAbs(value) {
		return false
	}
	found, err := f.Resolve(value)
	return err == nil && found.Path == dir
}

// prefix adds the rest of what "make install" put beside a bin directory.
func (f *finder) prefix(dir string) {
	if f.shared(dir) || f.System(dir) || f.project(dir) {
		return
	}
	if _, ok := f.follow(dir); !ok || !f.exists(dir+"/lib") && !f.exists(dir+"/libexec") {
		return
	}
	for _, part := range []string{"bin", "include", "lib", "lib64", "libexec", "share"} {
		// A link here could lead anywhere, and is no sign of an installation.
		if found, ok := f.follow(dir + "/" + part); ok && hostpath.Within(found.Path, dir) {
			f.Show = append(f.Show, found)
		}
	}
}

// shared reports whether dir holds much besides one installation.
func (f *finder) shared(dir string) bool {
	switch dir {
	case "/usr", "/usr/bin", "/usr/sbin", "/usr/local", "/usr/local/bin", "/usr/local/sbin",
		f.Home + "/.local", f.Home + "/.local/share", f.Home + "/.config":
		return true
	}
	return hostpath.Parent(dir) == "/" && !f.exists(dir+"/conda-meta") || hostpath.Within(f.Home, dir)
}

func (f *finder) project(dir string) bool {
	marks := []string{".git", ".hg", ".jj", "Cargo.toml", "Gemfile", "go.mod", "package.json", "pyproject.toml"}
	return f.WasWorkspace(dir) || slices.ContainsFunc(marks, func(name string) bool { return f.exists(dir + "/" + name) })
}

func (f *finder) secrets(dir string, patterns []string) {
	for _, pattern := range patterns {
		f.Secrets = append(f.Secrets, f.glob(dir, pattern)...)
	}
}

func (f *finder) glob(dir, pattern string) []string {
	if !strings.Contains(pattern, "*") {
		if path := dir + "/" + pattern; f.exists(path) {
			return []string{path}
		}
		return nil
	}
	matches, err := f.Glob(hostpath.QuoteGlob(dir) + "/" + pattern)
	if err != nil {
		f.err = fmt.Errorf("cannot look for credentials in %s: %w", dir, err)
	}
	return matches
}

func (f *finder) show(path string) {
	if found, ok := f.follow(path); ok {
		f.Show = append(f.Show, found)
	}
}

func (f *finder) follow(path string) (hostpath.Resolved, bool) {
	if !filepath.IsAbs(path) {
		return hostpath.Resolved{}, false
	}
	return f.Follow(path)
}

func (f *finder) exists(path string) bool {
	found, err := f.Resolve(path)
	return err == nil && found.Exists
}
