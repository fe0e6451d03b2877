package view

import (
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/volume"
)

// extra is one of [[mounts]].
type extra struct {
	policy.Setting[policy.Mount]
	// from is set for a file or directory of the host's.
	from hostpath.Resolved
	// at is resolved.
	at string
}

func (e extra) rule() rule {
	return rule{"the mount at", policy.Setting[string]{Value: e.Value.At, Origin: e.Origin}}
}

func (e extra) isDir() bool { return !e.from.Exists || e.from.Mode.IsDir() }

// findExtras resolves the sources of [[mounts]], because some are writable areas.
func (b *builder) findExtras() error {
	for _, setting := range b.Policy.Mounts {
		e := extra{Setting: setting}
		if setting.Value.From != "" {
			r := rule{"the mount from", policy.Setting[string]{Value: setting.Value.From, Origin: setting.Origin}}
			all, err := b.existing(r)
			if err != nil {
				return err
			}
			if len(all) > 1 {
				return r.refuse("it matches more than one path", "name one of them")
			}
			e.from = all[0]
			if err := b.checkGrant(r, e.from); err != nil {
				return err
			}
			b.moved[e.from.Path] = true
			if setting.Value.Write {
				b.movedWritable[e.from.Path] = true
			}
		}
		b.extras = append(b.extras, e)
	}
	return nil
}

// addExtras carries out [[mounts]]. It comes after the guard, whose covers lie at
// the host's paths only: a mount that would get round one, or lie over it, is refused.
func (b *builder) addExtras() error {
	if len(b.extras) == 0 {
		return nil
	}
	limits, err := b.offLimits()
	if err != nil {
		return err
	}
	for i := range b.extras {
		e := &b.extras[i]
		if e.from.Exists {
			if err := b.checkSource(*e, limits); err != nil {
				return err
			}
		}
		if e.at, err = b.findPoint(*e); err != nil {
			return err
		}
		if err := b.checkPoint(*e, limits, b.extras[:i]); err != nil {
			return err
		}
	}
	if err := b.checkRulesInExtras(); err != nil {
		return err
	}
	for _, e := range b.extras {
		if err := b.addExtra(e); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) addExtra(e extra) error {
	mount := plan.Mount{Kind: plan.Bind, Path: e.at, Source: e.from.Path, Writable: e.Value.Write, NoExec: e.Value.NoExec}
	if e.Value.Tmpfs {
		mount.Kind, mount.Size = plan.Tmpfs, e.Value.Size
	}
	if b.Private.holds(e.at) && e.isDir() {
		// A clone lacks ignored directories, and git does not see an empty one.
		if err := b.Private.makeDir(e.at); err != nil {
			return e.rule().refuse(cause(err), "mount it elsewhere")
		}
	}
	if e.Value.Volume != "" {
		v, err := volume.Named(b.keptDirs(), e.Value.Volume)
		if err != nil {
			return err
		}
		release, err := v.Use()
		if err != nil {
			return err
		}
		b.closers = append(b.closers, release)
		data, err := new(hostpath.Resolver).Resolve(v.Data())
		if err != nil {
			return stateError(err)
		}
		mount.Source = data.Path
	}
	b.mounts[e.at] = mount
	return nil
}

// findPoint follows the path of a mount point as a command would.
func (b *builder) findPoint(e extra) (string, error) {
	r, expander := e.rule(), b.expander()
	expander.Resolver, expander.Home = b.inside(), b.Home
	expansion, err := expander.First(e.Value.At)
	if err != nil {
		return "", r.refuse(cause(err), checkPath)
	}
	found, err := expander.Resolve(expansion.Literal)
	if err != nil {
		return "", r.refuse(cause(err), checkPath)
	}
	for _, link := range found.Links {
		if b.writableArea(link.Path) != "" {
			return "", r.refuse("it passes through the link "+text.Escape(link.Path)+", which a sandbox could have made",
				"if you mean its target, name that directly: "+text.Shell(found.Path))
		}
	}
	if found.Path == "/" || reserved(found.Path) || hostpath.Within(found.Path, "/dev") {
		return "", r.refuse("the sandbox needs its own /, /proc, /sys, /dev and /run/paddock", "mount it elsewhere")
	}
	at, theirs := text.Escape(found.Path), b.fromHost(found.Path) || b.Private.holds(found.Path)
	switch {
	case !theirs:
	case found.Exists && found.Mode.IsDir() != e.isDir():
		return "", r.refuse("a directory can only go over a directory, and a file over a file, which "+at+" is not", "mount it elsewhere")
	case !found.Exists && !e.isDir():
		return "", r.refuse(at+" does not exist, and Paddock makes no placeholder among your files", "create that file, or mount it elsewhere")
	case !found.Exists && !b.Private.holds(found.Path):
		return "", r.refuse(at+" does not exist, and Paddock makes no placeholder among your files", "create it: mkdir -p "+text.Shell(found.Path))
	}
	return found.Path, nil
}

// checkPoint refuses a mount that would lie over something that the sandbox relies on.
func (b *builder) checkPoint(e extra, limits []limit, earlier []extra) error {
	refuse := func(why string) error { return e.rule().refuse(why, "mount it elsewhere") }
	if hostpath.Within(b.workspace, e.at) {
		return refuse("it would shadow the workspace")
	}
	if b.isOwn(e.at) {
		return refuse("it is among Paddock's own files")
	}
	for _, other := range earlier {
		if hostpath.Overlap(e.at, other.at) {
			return refuse("it overlaps " + other.rule().String())
		}
	}
	for _, path := range slices.Sorted(maps.Keys(b.mounts)) {
		switch kind := b.mounts[path].Kind; {
		case path == e.at && kind == plan.Tmpfs && e.isDir(): // such as /tmp, with a size
		case hostpath.Within(path, e.at), hostpath.Within(e.at, path) && (kind == plan.Symlink || kind == plan.File):
			return refuse("it would shadow " + text.Escape(path) + ", which the sandbox is also given")
		}
	}
	for _, l := range limits {
		// A readonly rule above a read-only mount is kept anyway.
		if l.blocksPoint && hostpath.Overlap(e.at, l.path) && (!l.byRule || l.secret || e.Value.Write || hostpath.Within(l.path, e.at)) {
			return refuse("it would shadow " + text.Escape(l.path) + ", which " + l.why)
		}
	}
	return nil
}

// explainExtras corrects the answers for a path that a mount lies over or shows elsewhere.
func (b *builder) explainExtras(x *Explanation) {
	access := func(e extra, allowed bool, reason string) Access {
		return Access{Allowed: allowed, Reason: reason, Rule: "mounts " + e.Value.String(), Origin: e.Origin}
	}
	for _, e := range b.extras {
		if hostpath.Within(x.Path, e.at) {
			x.Read = access(e, false, "the sandbox has a mount in its place")
			x.Write = x.Read
		}
	}
	for _, e := range b.extras {
		if !hostpath.Within(x.Path, e.from.Path) {
			continue
		}
		reason := "a mount shows it at " + e.at + x.Path[len(e.from.Path):]
		if !x.Read.Allowed {
			x.Read = access(e, true, reason)
			x.Write = access(e, false, reason+", read-only")
		}
		if !x.Write.Allowed && e.Value.Write {
			x.Write = access(e, true, reason)
		}
	}
}

// Shows also counts a file that a mount shows at another path, which is as bad for a secret.
func (b *builder) Shows(hostPath string) bool {
	found, err := new(hostpath.Resolver).Resolve(hostPath)
	return err == nil && (b.shows(found) || b.moved.Holds(found.Path))
}
