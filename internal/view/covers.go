package view

import (
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/guard"
	"github.com/paddock/paddock/internal/plan"
)

// startGuard has the guard work out the covers. A cover on a path that is not
// the host's inside would land on the sandbox's own file, so none is kept.
func (b *builder) startGuard() (err error) {
	writable := slices.DeleteFunc(slices.Sorted(maps.Keys(b.writable)), func(path string) bool {
		_, mount, _ := b.mounts.Nearest(path)
		return !isHostBind(mount) || !mount.Writable || path == b.Private.Source
	})
	// So that the guard finds what it would have to cover in them.
	writable = slices.AppendSeq(writable, maps.Keys(b.movedWritable))
	elsewhere := func(cover plan.Cover) bool { return !b.fromHost(cover.Path) && !b.Private.holds(cover.Path) }
	config := guard.Config{
		Workspace: b.workspace,
		Home:      b.hostHome,
		Getenv:    b.getenv,
		Repo:      b.repo,
		StateDir:  b.stateDir,
		Writable:  writable,
		Readonly:  b.aroundPrivate(b.readonly),
		Hide:      slices.DeleteFunc(b.aroundPrivate(slices.Clone(b.hide)), func(r guard.Rule) bool { return !b.touchesHost(r.Path) }),
		Unprotect: b.unprotect,
		Trusted:   b.Trusted,
		UserFiles: b.userFiles,
		Fixed:     slices.DeleteFunc(b.fixed, elsewhere),
		Notify:    b.Notify,
		Log:       b.Log,

		Diversions:  b.diversions,
		FixedMounts: b.FixedMounts,
	}
	if b.Private.Source != "" {
		if err := b.guardAroundPrivate(&config); err != nil {
			return err
		}
	}
	if b.Guard, err = guard.New(config); err != nil {
		return err
	}
	b.Plan.Covers = slices.DeleteFunc(b.Guard.Covers(), elsewhere)
	for _, cover := range b.Plan.Covers {
		if cover.Kind == plan.Hide || cover.Kind == plan.Replace {
			b.masked[cover.Path] = true
		}
	}
	for _, path := range b.Guard.Hidden() {
		if b.fromHost(path) && !b.isOwn(path) {
			b.hidden = append(b.hidden, path)
		}
	}
	b.liftable = slices.ContainsFunc(b.hidden, func(path string) bool { return !b.hiddenByRule.Holds(path) })
	return nil
}

// touchesHost reports whether a path, or a link on the way, is the host's inside.
func (b *builder) touchesHost(path string) bool {
	found, err := b.paths.Resolve(path)
	for _, link := range found.Links {
		if b.fromHost(link.Path) {
			return true
		}
	}
	return err != nil || b.fromHost(found.Path)
}
