package view

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/guard"
	"github.com/paddock/paddock/internal/homecopy"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/settings"
	"github.com/paddock/paddock/internal/text"
)

// copyHomeFiles carries out [[home.copy]].
func (b *builder) copyHomeFiles() error {
	var shown []string
	var lends []func() error
	for _, setting := range b.Policy.Home.Copy {
		home, err := b.paths.Resolve(b.Home)
		if err != nil {
			return stateError(err)
		}
		if _, mount, _ := b.mounts.Nearest(home.Path + setting.Value.Path[1:]); !mount.Private {
			shown = append(shown, text.Escape(setting.Value.Path))
			continue
		}
		lend, err := b.prepareCopy(setting)
		if err != nil {
			return err
		}
		lends = append(lends, lend)
	}
	if len(shown) > 0 {
		b.Notify("the sandbox sees your own " + strings.Join(shown, ", ") + ", with any key in them and without the profile's settings\n" +
			"to give it copies instead, leave their directory out of the workspace, --read and --write")
	}
	// Only now is every key known, so that one file's is masked in the others.
	return inOrder(lends...)
}

// prepareCopy serves a file's keys, and returns the step that makes its copy.
func (b *builder) prepareCopy(setting policy.Setting[policy.HomeCopy]) (lend func() error, err error) {
	spec := setting.Value
	r := rule{"home.copy", policy.Setting[string]{Value: spec.Path, Origin: setting.Origin}}
	config := homecopy.Config{
		Home: b.stateDir + "/home", Name: spec.Path[2:], StateDir: b.stateDir + "/copies",
		Tokens: b.patterns(spec.Tokens), Details: b.patterns(spec.Details), Carry: b.patterns(spec.Carry), Notify: b.Notify,
	}
	shared, err := b.paths.Resolve(b.dirs.State + "/v1/logins")
	if err != nil {
		return nil, stateError(err)
	}
	config.SharedDir = shared.Path
	if config.Source, err = b.copySource(r); err != nil {
		return nil, err
	}
	if config.Filter, err = b.copyFilter(r, spec, config.Source); err != nil {
		return nil, err
	}
	diverted := b.workspace + "/" + spec.Divert
	if spec.Divert == "" || !b.isDivertible(diverted) {
		return func() error { return b.lend(r, config, "") }, nil
	}
	config.Diverted, _ = hostpath.ReadFile(diverted, maxFileSize) // without a stand-in it stays read-only
	placeholders, err := b.serveKeys(rule{r.key, policy.Setting[string]{Value: spec.Divert, Origin: r.Origin}}, spec, config.Diverted)
	for value, placeholder := range placeholders {
		config.Diverted = bytes.ReplaceAll(config.Diverted, []byte(value), []byte(placeholder))
	}
	return func() error { return b.lend(r, config, diverted) }, err
}

// lend makes a copy. Unless diverted is "", saves to that file go to the copy.
func (b *builder) lend(r rule, config homecopy.Config, diverted string) error {
	vault := b.vault()
	mask := func(data []byte) []byte { return []byte(vault.Redact(string(data))) }
	if config.Diverted != nil {
		config.Diverted = mask(config.Diverted)
	}
	lent, err := homecopy.Open(config)
	if errors.Is(err, homecopy.ErrOtherSource) {
		return r.refuse(cause(err), "end that run, start this one with the same account and hide rules, or use another worktree")
	} else if err != nil {
		return r.refuse(cause(err), "fix that, or leave the profile out")
	}
	b.closers = append(b.closers, lent.Close)
	if config.Diverted != nil {
		b.mounts[diverted] = plan.Mount{Kind: plan.Bind, Path: diverted, Source: lent.StandIn(), Writable: true, Private: true}
		b.inputs.standIns = append(b.inputs.standIns, diverted)
	}
	if diverted != "" {
		adopt := func(data []byte) bool { return lent.Adopt(mask(data)) } // the host may have saved it
		b.divert(guard.Diversion{Path: diverted, Mounted: config.Diverted != nil, Adopt: adopt})
	}
	return nil
}

func (b *builder) patterns(dotted []string) []settings.Pattern {
	return settings.Patterns(b.workspace, dotted...)
}

// copySource returns the user's file, which may be missing, or "" to do without it.
func (b *builder) copySource(r rule) (string, error) {
	if b.hostHome == "" {
		return "", nil
	}
	found, err := b.homeSource(r)
	if err != nil || found.Path == "" || b.hiddenByRule.Holds(found.Path) {
		return "", err
	}
	if found.Exists && b.fromHost(found.Path) && !b.isSystem(found.Path) {
		b.Notify(fmt.Sprintf("the sandbox sees the original of %s, with any key in it\nhide it, and do without its copy, with files.hide = [%q]",
			text.Escape(r.Value), found.Path))
	}
	return found.Path, nil
}

// copyFilter returns the function that makes a copy's content. It is also called
// while the sandbox runs, so it keeps no hold on the builder.
func (b *builder) copyFilter(r rule, spec policy.HomeCopy, source string) (func(settings.Doc) settings.Doc, error) {
	forced, err := settings.Parse(".toml", []byte(spec.Set))
	if err != nil {
		return nil, r.refuse("set: "+cause(err), "correct it")
	}
	var data []byte
	if len(spec.Secrets) > 0 && source != "" {
		data, _ = hostpath.ReadFile(source, homecopy.MaxSize) // if it cannot be read, making the copy says so
	}
	placeholders, err := b.serveKeys(r, spec, data)
	if err != nil {
		return nil, err
	}
	keep, drop, tokens := b.patterns(spec.Keep), b.patterns(spec.Drop), b.patterns(spec.Tokens)
	keys, vault := b.patterns(slices.Collect(maps.Keys(spec.Secrets))), b.vault()
	paths, moved := b.patterns(spec.Paths), b.movedPaths(spec.Path)
	return func(doc settings.Doc) settings.Doc {
		if len(keep) > 0 {
			doc = settings.Only(doc, keep)
		}
		doc = settings.Except(doc, drop)
		settings.MapAt(doc, paths, func(value string) string { return cmp.Or(moved[value], value) })
		for _, key := range settings.Find(doc, keys) {
			// A key that is saved during the run has no placeholder until the next.
			if value, ok := literalKey(doc, key); ok && placeholders[value] == "" {
				settings.Delete(doc, key)
			} else if ok {
				settings.Put(doc, key, placeholders[value])
			}
		}
		// A masked token could travel back, and take the real one's place.
		masked := settings.Over(settings.MapStrings(doc, vault.Redact), settings.Only(doc, tokens))
		return settings.Over(masked, forced)
	}, nil
}

// literalKey tells an API key from a reference to one, such as "!pass show key",
// "$KEY" or "{env:KEY}", and from a word that only stands in for one.
func literalKey(doc settings.Doc, key settings.Key) (string, bool) {
	value, _ := settings.Get(doc, key).(string)
	variable := strings.Contains(value, "_KEY") && value == strings.ToUpper(value)
	return value, len(value) >= 12 && !strings.ContainsAny(value[:1], "!${") && !variable
}

// serveKeys makes secrets of the API keys in a file, and returns their placeholders.
func (b *builder) serveKeys(r rule, spec policy.HomeCopy, data []byte) (map[string]string, error) {
	placeholders := map[string]string{}
	doc, _ := settings.Parse(spec.Path, data)
	for _, pattern := range slices.Sorted(maps.Keys(spec.Secrets)) {
		host := spec.Secrets[pattern]
		for _, key := range settings.Find(doc, b.patterns([]string{pattern})) {
			value, ok := literalKey(doc, key)
			if !ok {
				continue
			}
			s := policy.Secret{
				Env: r.Value + " " + strings.Join(key, "."), Hosts: host.Value,
				From: policy.Source{Kind: policy.FromFile, Ref: r.Value},
			}
			placeholder, err := b.addOwnSecret(policy.Setting[policy.Secret]{Value: s, Origin: host.Origin}, func() (string, error) { return value, nil })
			if err != nil {
				return nil, err
			}
			placeholders[value] = placeholder
		}
	}
	return placeholders, nil
}

// isDivertible reports whether only the built-in guard stands between a command and path.
func (b *builder) isDivertible(path string) bool {
	found, err := b.paths.Resolve(path)
	covers := func(r guard.Rule) bool {
		ruled, err := b.paths.Resolve(r.Path)
		return err != nil || hostpath.Within(path, ruled.Path)
	}
	return err == nil && len(found.Links) == 0 && b.writable.Holds(path) &&
		!slices.ContainsFunc(slices.Concat(b.hide, b.readonly, b.unprotect), covers)
}

func (b *builder) divert(d guard.Diversion) {
	b.diversions = append(b.diversions, d)
	dir := hostpath.Parent(d.Path)
	if found, err := b.paths.Resolve(dir); err == nil && !found.Exists && hostpath.Parent(dir) == b.workspace {
		// A save would leave an empty directory behind. Rmdir removes nothing else.
		b.closers = append(b.closers, func() { _ = syscall.Rmdir(dir) })
	}
}
