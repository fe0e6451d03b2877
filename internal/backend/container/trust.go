package container

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// An engine runs on the host, with the user's rights or root's. So neither it nor its
// settings, which name more programs, may come from where a sandbox can write.

// variable is one that chooses an engine or its settings.
type variable struct {
	name string
	// configures is the kind of engine whose settings it is the path of, if it is one.
	configures string
}

func engineVariables() []variable {
	return []variable{
		{"PATH", ""}, {"HOME", ""}, {"XDG_CONFIG_HOME", ""}, {"XDG_DATA_HOME", ""},
		{"DOCKER_HOST", ""}, {"DOCKER_CONTEXT", ""}, {"CONTAINER_HOST", ""}, {"CONTAINER_CONNECTION", ""},
		{"DOCKER_CONFIG", docker}, {"CONTAINERS_CONF", podman}, {"CONTAINERS_CONF_OVERRIDE", podman}, {"CONTAINERS_STORAGE_CONF", podman},
	}
}

// reach is what sandboxes can have changed on the host.
type reach struct {
	getenv func(string) string
	home   string
	// granted are writable by this sandbox's policy. areas are so in fact, but for what is guarded.
	granted, areas, guarded hostpath.Tree[bool]
	// states know the workspaces of earlier sandboxes.
	states []state.Dirs
}

func newReach(dirs state.Dirs, environ, writable []string) reach {
	r := reach{getenv: state.Getenv(environ), areas: hostpath.Tree[bool]{}, guarded: hostpath.Tree[bool]{}, states: []state.Dirs{dirs}}
	r.home, _ = filepath.EvalSymlinks(r.getenv("HOME"))
	if users := state.Locate(r.getenv("HOME"), r.getenv); users != dirs && filepath.IsAbs(users.State) {
		r.states = append(r.states, users) // a trial has a state directory of its own
	}
	for _, dir := range writable {
		r.areas[dir] = true
	}
	r.granted = maps.Clone(r.areas)
	return r
}

func (b Backend) reach(p plan.Plan) reach {
	r := newReach(b.Dirs, b.Environ, b.Writable)
	if b.Config.Name != "" {
		clear(r.areas) // a sandbox's own plan has the last word, which a helper's has not
	}
	for _, m := range p.Mounts {
		if m.Kind == plan.Bind && m.Writable {
			r.areas[m.Source] = true
		}
	}
	// Home is a workspace only if asked for, and is then among the areas already.
	if b.Workspace != "" && !hostpath.Within(r.home, b.Workspace) {
		r.areas[b.Workspace] = true
	}
	for _, c := range p.Covers {
		elsewhere := func(m plan.Mount) bool {
			return m.Kind == plan.Bind && m.Writable && m.Source != m.Path && (hostpath.Within(c.Path, m.Source) || hostpath.Within(m.Source, c.Path))
		}
		if (c.Kind == plan.Hide || c.Kind == plan.ReadOnly) && !slices.ContainsFunc(p.Mounts, elsewhere) {
			r.guarded[c.Path] = true
		}
	}
	return r
}

func (r reach) wasWorkspace(path string) bool {
	// Home is left out, or one run with it as the workspace would count for good.
	for dir := path; dir != "/" && !hostpath.Within(r.home, dir); dir = hostpath.Parent(dir) {
		for _, dirs := range r.states {
			if _, err := os.Lstat(dirs.Workspace(dir)); err == nil {
				return true
			}
		}
	}
	return false
}

// writable reports whether this sandbox, or an earlier one, can have changed what a path leads to.
func (r reach) writable(path string) bool {
	holds := func(path string) bool { return r.granted.Holds(path) || r.areas.Holds(path) || r.wasWorkspace(path) }
	found, err := new(hostpath.Resolver).Resolve(path)
	return err != nil || holds(found.Path) || slices.ContainsFunc(found.Links, func(l hostpath.Link) bool { return holds(l.Path) })
}

// exposed is writable for settings. They may be guarded, or missing, or have a writable part.
func (r reach) exposed(path string) bool {
	open := func(path string) bool { return r.areas.Holds(path) && !r.guarded.Holds(path) }
	found, err := new(hostpath.Resolver).Resolve(path)
	if err != nil {
		return r.areas.Holds(path) || !absent(err)
	}
	for area := range r.areas {
		if hostpath.Within(area, found.Path) && open(area) {
			return true
		}
	}
	return open(found.Path) || found.Exists && r.wasWorkspace(found.Path) ||
		slices.ContainsFunc(found.Links, func(l hostpath.Link) bool { return open(l.Path) || r.wasWorkspace(l.Path) })
}

// checkSettings refuses an engine whose configuration or store a sandbox can change.
func (r reach) checkSettings(kind string) error {
	for _, v := range engineVariables() {
		if path := r.getenv(v.name); v.configures == kind && path != "" {
			// The engine runs in "/".
			if err := r.checkPlace(kind, "$"+v.name, filepath.Join("/", path), 2); err != nil {
				return err
			}
		}
	}
	inHome := func(name string) string { return filepath.Join(r.getenv("HOME"), name) }
	if kind == docker {
		if r.getenv("DOCKER_CONFIG") != "" {
			return nil
		}
		return r.checkPlace(kind, "its configuration", inHome(".docker"), 2)
	}
	// Some of Podman's files are looked for in ~/.config whatever the variable says.
	for _, base := range []string{r.getenv("XDG_CONFIG_HOME"), inHome(".config")} {
		if err := r.checkPlace(kind, "its configuration", filepath.Join(base, "containers"), 2); err != nil {
			return err
		}
	}
	if os.Geteuid() == 0 {
		return nil
	}
	data := r.getenv("XDG_DATA_HOME")
	if data == "" {
		data = inHome(".local/share")
	}
	return r.checkPlace(kind, "its store", filepath.Join(data, "containers"), 0)
}

// checkPlace also follows the links that lie up to depth levels beneath path.
func (r reach) checkPlace(kind, what, path string, depth int) error {
	if !filepath.IsAbs(path) {
		return nil
	}
	if r.exposed(path) {
		return fmt.Errorf("cannot trust %s, since %s is at %s, where a sandbox can write, and it names programs that run on the host\n"+
			"keep it out of workspaces, and grant less; if a rule makes it writable, see that it exists and add --readonly %s",
			kind, what, text.Escape(path), text.Shell(path))
	}
	if depth == 0 {
		return nil
	}
	entries, _ := os.ReadDir(path) // what this cannot list, the engine cannot either
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink || entry.IsDir() {
			if err := r.checkPlace(kind, what, filepath.Join(path, entry.Name()), depth-1); err != nil {
				return err
			}
		}
	}
	return nil
}
