package layers

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// ProjectFile is the name of a project's policy.
const ProjectFile = "paddock.toml"

// Project is one paddock.toml.
type Project struct {
	Path string
	// Hash identifies the text that Policy was parsed from.
	Hash    string
	Trusted bool
	// Policy has its paths relative to the workspace.
	Policy *policy.Policy
}

// top is the highest directory whose paddock.toml counts.
func (l *loader) top() string {
	if l.repo != nil && hostpath.Within(l.Workspace, l.repo.Top) {
		return l.repo.Top
	}
	return l.Workspace
}

// projectDirs lists the directories from the top down to the workspace. Each
// one's file is read, so that a planted one cannot shadow another.
func (l *loader) projectDirs() []string {
	dirs := []string{l.Workspace}
	for dirs[0] != l.top() {
		dirs = slices.Insert(dirs, 0, hostpath.Parent(dirs[0]))
	}
	return dirs
}

func (l *loader) readProjects() error {
	for _, dir := range l.projectDirs() {
		path := filepath.Join(dir, ProjectFile)
		l.Sources = append(l.Sources, path)
		if _, err := os.Lstat(path); hostpath.Missing(err) {
			continue
		}
		data, err := readWithin(path, l.top())
		if err != nil {
			return failure("read the policy", path, err, "make it a readable file in the project, or remove it")
		}
		project, err := ParseProject(path, data)
		if err != nil {
			return err
		}
		if up, _ := filepath.Rel(l.Workspace, dir); up != "." {
			project.Policy.Anchor(up)
		}
		project.Trusted = isTrusted(l.Dirs, project)
		l.Projects = append(l.Projects, project)
	}
	return nil
}

// readWithin follows a link only to a TOML file in the project, because an error
// could quote whatever it leads to.
func readWithin(path, top string) ([]byte, error) {
	found, err := new(hostpath.Resolver).Resolve(path)
	if err != nil {
		return nil, err
	}
	if !hostpath.Within(found.Path, top) || filepath.Ext(found.Path) != ".toml" {
		return nil, errors.New("it is a link to something other than a TOML file in the project")
	}
	return hostpath.ReadFile(found.Path, policy.MaxFileSize)
}

// ParseProject parses and hashes the content of the paddock.toml at a resolved path.
func ParseProject(path string, data []byte) (Project, error) {
	p, err := policy.Parse(data, "project", path)
	if err != nil {
		return Project{}, err
	}
	data, err = text.Normalize(data) // as Parse did
	return Project{Path: path, Hash: hash(data), Policy: p}, err
}

// narrow applies an untrusted file, with its profiles, and returns the two as one.
// later is the stronger layers.
func (l *loader) narrow(file, later *policy.Policy) (*policy.Policy, error) {
	profiles := l.newProfileSet()
	// through maps a profile's source to the entry of extends that brought it in.
	through := map[string]policy.Setting[string]{}
	for _, name := range file.Extends {
		before := len(profiles.layers)
		if _, err := profiles.add(name, nil); err != nil {
			return nil, err
		}
		for _, entry := range policy.Merge(profiles.layers[before:]...).Entries() {
			through[entry.Origin.Source] = name
		}
	}
	whole := policy.Merge(append(profiles.layers, file)...)
	whole.Extends = nil

	var ignored []policy.Entry
	l.Policy, ignored = policy.Narrow(l.Policy, yielding(whole, later))
	partial := false
	for i, entry := range ignored {
		if name, ok := through[entry.Origin.Source]; ok {
			ignored[i], partial = policy.Entry{Key: "extends", Value: name.Value, Origin: name.Origin}, true
		}
	}
	slices.SortStableFunc(ignored, func(a, b policy.Entry) int {
		if a.Origin.Line == b.Origin.Line {
			return strings.Compare(a.String(), b.String())
		}
		return a.Origin.Line - b.Origin.Line
	})
	l.Ignored = append(l.Ignored, slices.Compact(ignored)...)
	for _, name := range profiles.names {
		if !partial && !hasProfile(l.Policy.Extends, name.Value) {
			l.Policy.Extends = append(l.Policy.Extends, name)
		}
	}
	return whole, nil
}

func (l *loader) warnOfIgnored() {
	const most, longest = 20, 200
	if len(l.Ignored) == 0 {
		return
	}
	lines := []string{ProjectFile + " is not trusted, so these rules cannot widen the sandbox:"}
	for _, entry := range l.Ignored[:min(most, len(l.Ignored))] {
		file, _ := filepath.Rel(l.Workspace, entry.Origin.Source)
		rule := entry.String()
		if len(rule) > longest {
			rule = rule[:longest] + "..."
		}
		lines = append(lines, text.Escape(fmt.Sprintf("  %s:%d: %s", file, entry.Origin.Line, rule)))
	}
	if extra := len(l.Ignored) - most; extra > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", extra))
	}
	l.request.Notify(strings.Join(append(lines, "read the file, and accept it with: paddock trust"), "\n"))
}
