package view

import (
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/guard"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// limit is a resolved path that no mount's source may make writable, by being at,
// above or beneath it.
type limit struct {
	path string
	// why completes "PATH, which ...".
	why string
	// secret keeps it out of read-only sources too.
	secret bool
	// blocksPoint also keeps mount points away from it.
	blocksPoint bool
	byRule      bool
	// passage marks a step on the way to another limit. Only a source above it could change it.
	passage bool
}

// offLimits lists what is hidden or guarded, whether or not the sandbox would see it.
func (b *builder) offLimits() (limits []limit, err error) {
	const guarded = "is guarded, because the host runs or obeys it"
	add := func(name string, l limit) {
		found, failed := b.paths.Resolve(name)
		if failed != nil {
			err = b.extras[0].rule().refuse(cause(failed), "repair that path, which a mount must keep clear of")
		}
		l.path = found.Path
		limits = append(limits, l)
		for _, link := range found.Links {
			limits = append(limits, limit{path: link.Path, why: "leads to a path that " + l.why, passage: true})
		}
	}
	for _, dir := range b.own {
		add(dir.name, limit{why: "holds Paddock's own files", secret: true})
	}
	for _, r := range b.hide {
		add(r.Path, limit{why: "is hidden (" + text.Escape(r.Origin.String()) + ")", secret: true, blocksPoint: true, byRule: true})
	}
	for _, r := range b.readonly {
		add(r.Path, limit{why: "is read-only (" + text.Escape(r.Origin.String()) + ")", blocksPoint: true, byRule: true})
	}
	for _, path := range b.Trusted {
		add(path, limit{why: "the next run relies on"})
	}
	for _, cover := range b.Guard.Covers() {
		l := limit{path: cover.Path, why: guarded, blocksPoint: b.fromHost(cover.Path) || b.Private.holds(cover.Path)}
		switch cover.Kind {
		case plan.Pin:
			l.passage, l.blocksPoint = true, false
		case plan.Hide, plan.Replace:
			l.why, l.secret = "is hidden or replaced inside", true
		case plan.ReadOnly:
		}
		limits = append(limits, l)
	}
	for _, path := range b.Guard.Missing() {
		limits = append(limits, limit{path: path, why: guarded, blocksPoint: b.fromHost(path)})
	}
	if b.repo != nil {
		for _, dir := range []string{b.repo.CommonDir, b.repo.GitDir} {
			add(dir, limit{why: "is the git directory", secret: b.Private.Source != "", blocksPoint: true})
		}
	}
	if b.Private.Source == "" {
		return limits, err
	}
	// The guard does not look at the real checkout.
	top := b.Private.Path
	if b.repo != nil {
		top = b.repo.Top
	}
	add(b.Private.Path, limit{why: "a private workspace keeps from changing"})
	for dir := b.workspace; dir != "/" && hostpath.Within(dir, top); dir = hostpath.Parent(dir) {
		entries, failed := b.paths.List(dir)
		if failed != nil {
			return nil, b.extras[0].rule().refuse(cause(failed), "make that directory readable")
		}
		for _, entry := range entries {
			if name := entry.Name(); guard.IsEnvName(name) && !entry.IsDir() {
				add(dir+"/"+name, limit{why: "may hold secrets", secret: true})
			}
		}
	}
	return limits, err
}

// checkSource refuses a source that would show a path without its cover.
func (b *builder) checkSource(e extra, limits []limit) error {
	r, from := e.rule(), e.from.Path
	// Only now is it known where a sandbox could have left a link.
	if err := b.refusePlanted(r, e.from); err != nil {
		return err
	}
	if hostpath.Within(b.workspace, from) {
		return r.refuse(text.Escape(from)+" holds the workspace, which would be shown without its guards", "mount a directory inside it or beside it")
	}
	for _, l := range limits {
		switch {
		case !hostpath.Overlap(from, l.path), l.passage && hostpath.Within(from, l.path):
		case l.secret:
			return r.refuse("it would uncover "+text.Escape(l.path)+", which "+l.why, "mount something narrower, or show it at its own path with files.read")
		case e.Value.Write:
			return r.refuse("it would let the sandbox change "+text.Escape(l.path)+", which "+l.why, "remove write = true, or mount something narrower")
		}
	}
	return nil
}

// checkRulesInExtras refuses a rule that names a path in a mount by its place
// inside. Rules name the host's paths, so it would not hold.
func (b *builder) checkRulesInExtras() error {
	points, ways := hostpath.Tree[extra]{}, map[string]bool{}
	for _, e := range b.extras {
		points[e.at] = e
		for dir := e.at; dir != "/"; dir = hostpath.Parent(dir) {
			ways[dir] = true
		}
	}
	around, expander := b.inside(), b.expander()
	expander.Resolver = &hostpath.Resolver{Implied: ways, Locate: func(path string) string {
		if at, e, ok := points.Nearest(path); ok && e.from.Exists {
			return e.from.Path + path[len(at):]
		} else if ok {
			return "" // only sandboxes write there
		}
		return around.Locate(path)
	}}
	rules := map[string][]policy.Setting[string]{"files.hide": b.Policy.Files.Hide, "files.readonly": b.Policy.Files.Readonly}
	for _, key := range slices.Sorted(maps.Keys(rules)) {
		for _, setting := range rules[key] {
			r := rule{key, setting}
			expansion, err := expander.Every(setting.Value)
			if err != nil {
				return r.refuse(cause(err), checkPath)
			}
			for _, path := range append(expansion.Paths, expansion.Literal) {
				found, err := expander.Resolve(path)
				if err != nil {
					return r.refuse(cause(err), checkPath)
				}
				for _, e := range b.extras {
					if hostpath.Overlap(found.Path, e.at) && (key == "files.hide" || e.Value.Write) {
						return r.refuse("it would not hold for "+text.Escape(path)+" in "+e.rule().String(), "narrow the rule or the mount, or mount it elsewhere")
					}
				}
			}
		}
	}
	return nil
}
