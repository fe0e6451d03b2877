package layers

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// profileID tells a user's profile from the built-in one of the same name.
type profileID struct {
	name    string
	builtin bool
}

// profileSet applies profiles, each once and after those that it extends.
type profileSet struct {
	loader *loader
	layers []*policy.Policy
	names  []policy.Setting[string]
	// modes has every applied profile, with the network mode that it stands for.
	modes map[profileID]policy.Setting[policy.Mode]
}

func (l *loader) newProfileSet() *profileSet {
	return &profileSet{loader: l, modes: map[profileID]policy.Setting[policy.Mode]{}}
}

func (s *profileSet) extend(layer *policy.Policy) error {
	for _, name := range layer.Extends {
		if _, err := s.add(name, nil); err != nil {
			return err
		}
	}
	return nil
}

// add applies a profile, which the profiles in chain have led to.
func (s *profileSet) add(name policy.Setting[string], chain []profileID) (mode policy.Setting[policy.Mode], err error) {
	p, id, err := s.find(name, chain)
	if err != nil {
		return mode, err
	}
	if mode, done := s.modes[id]; done {
		return mode, nil
	}
	if start := slices.Index(chain, id); start >= 0 {
		var circle string
		for _, link := range chain[start:] {
			circle += link.name + " -> "
		}
		return mode, fmt.Errorf("%s: profiles extend each other in a circle: %s\nremove one of them from extends",
			text.Escape(name.Origin.String()), circle+id.name)
	}
	for _, parent := range p.Extends {
		inherited, err := s.add(parent, append(chain, id))
		if err != nil {
			return mode, err
		}
		mode = cmp.Or(inherited, mode)
	}
	s.modes[id] = cmp.Or(p.Network.Mode, mode)
	s.layers = append(s.layers, p)
	if !hasProfile(s.names, id.name) {
		s.names = append(s.names, name)
	}
	return s.modes[id], nil
}

func hasProfile(names []policy.Setting[string], name string) bool {
	return slices.ContainsFunc(names, func(s policy.Setting[string]) bool { return s.Value == name })
}

func (s *profileSet) find(name policy.Setting[string], chain []profileID) (*policy.Policy, profileID, error) {
	id, where := profileID{name: name.Value}, text.Escape(name.Origin.String())
	if err := policy.CheckProfileName(id.name); err != nil {
		return nil, id, fmt.Errorf("%s: %w", where, err)
	}
	data, isBuiltin := policy.BuiltinProfile(id.name)
	// A user's profile that extends its own name means the built-in one.
	if !isBuiltin || len(chain) == 0 || chain[len(chain)-1] != id {
		if p, err := s.loader.readOwn(profileFile(s.loader.Dirs, id.name), "profile"); p != nil || err != nil {
			return p, id, err
		}
	}
	if !isBuiltin {
		return nil, id, fmt.Errorf("%s: %w", where, noSuchProfile(s.loader.Dirs, id.name))
	}
	id.builtin = true
	p, err := parseBuiltin(id.name, data)
	return p, id, err
}

func parseBuiltin(name string, data []byte) (*policy.Policy, error) {
	return policy.Parse(data, "profile", "profile "+name)
}

func profileFile(dirs state.Dirs, name string) string {
	return dirs.Config + "/profiles/" + name + ".toml"
}

func noSuchProfile(dirs state.Dirs, name string) error {
	profiles, _ := Profiles(dirs) // the built-in ones are always there
	var names []string
	for _, profile := range profiles {
		names = append(names, profile.Name)
	}
	return fmt.Errorf("there is no profile %q\nthe nearest is %s; paddock profiles lists them all", name, policy.Nearest(name, names))
}

// Profile is a profile as it is written.
type Profile struct {
	Name string
	// Description is its first line, if that is a comment.
	Description string
	// File is empty for a built-in profile.
	File string
	TOML string
}

func newProfile(name, file string, data []byte) Profile {
	if normal, err := text.Normalize(data); err == nil {
		data = normal
	}
	profile := Profile{Name: name, File: file, TOML: string(data)}
	if first, _, _ := strings.Cut(strings.TrimSpace(profile.TOML), "\n"); strings.HasPrefix(first, "#") {
		profile.Description = strings.TrimSpace(strings.TrimLeft(first, "#"))
	}
	return profile
}

// Profiles lists the profiles by name. A user's takes the place of a built-in one.
// On an error it still returns those that it could read.
func Profiles(dirs state.Dirs) ([]Profile, error) {
	all := map[string]Profile{}
	for _, name := range policy.BuiltinProfiles() {
		data, _ := policy.BuiltinProfile(name)
		all[name] = newProfile(name, "", data)
	}
	var failed error
	entries, err := os.ReadDir(dirs.Config + "/profiles")
	if err != nil && !hostpath.Missing(err) {
		failed = failure("list", dirs.Config+"/profiles", err, "check its permissions")
	}
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), ".toml")
		if !ok || policy.CheckProfileName(name) != nil {
			continue
		}
		data, err := policy.ReadFile(profileFile(dirs, name))
		failed = errors.Join(failed, err)
		all[name] = newProfile(name, profileFile(dirs, name), data)
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Profile) int { return strings.Compare(a.Name, b.Name) }), failed
}

// FindProfile returns the profile that a name stands for.
func FindProfile(dirs state.Dirs, name string) (Profile, error) {
	profiles, err := Profiles(dirs)
	if i := slices.IndexFunc(profiles, func(p Profile) bool { return p.Name == name }); i >= 0 {
		return profiles[i], err
	}
	return Profile{}, noSuchProfile(dirs, name)
}
