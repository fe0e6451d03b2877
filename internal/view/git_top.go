package view

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/text"
)

// maxStale bounds the files that one notice names.
const maxStale = 20

// watchTop is for a workspace beneath a read-only top. Git can switch branches
// there without updating the other files, and the next commit would revert them.
func (b *builder) watchTop() error {
	if b.repo == nil || b.Private.Source != "" || b.writable.Holds(b.repo.Top) {
		return nil
	}
	b.readonlyTop = b.repo.Top
	// An index that cannot be opened is of no use to git either.
	if before, err := b.repo.OpenIndex(); err == nil {
		check := topCheck{repo: b.repo, before: before, started: time.Now(), writable: b.writable.Holds}
		b.closers = append(b.closers, func() {
			defer before.Close()
			if outdated, dropped := check.stale(); len(outdated)+len(dropped) > 0 {
				b.Notify(staleNotice(b.repo.Top, outdated, dropped))
			}
		})
	}
	return nil
}

type topCheck struct {
	repo     *gitrepo.Repo
	before   *gitrepo.Index
	started  time.Time
	writable func(path string) bool
}

// stale returns read-only files whose entries the run has changed or removed,
// and that have not followed. It stops just past maxStale.
func (c topCheck) stale() (outdated, dropped []string) {
	if !c.before.Replaced() {
		return nil, nil
	}
	// A conflict has several entries for one name.
	ids, gone := map[[2]string]bool{}, map[string]bool{}
	err := c.before.Scan(func(entry gitrepo.IndexEntry) bool {
		name := string(entry.Name)
		ids[[2]string{name, string(entry.ID)}], gone[name] = true, true
		return true
	})
	if err != nil {
		return nil, nil
	}
	err = c.repo.ScanIndex(func(entry gitrepo.IndexEntry) bool {
		name := string(entry.Name)
		delete(gone, name)
		if !ids[[2]string{name, string(entry.ID)}] && !slices.Contains(outdated, name) && c.lags(name, &entry) {
			outdated = append(outdated, name)
		}
		return len(outdated) <= maxStale
	})
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		if err == nil && len(outdated)+len(dropped) <= maxStale && c.lags(name, nil) {
			dropped = append(dropped, name)
		}
	}
	return outdated, dropped
}

// lags reports whether a file differs from its new entry, which is nil if it has
// none. One that the host has written since the start is the user's own work.
func (c topCheck) lags(name string, entry *gitrepo.IndexEntry) bool {
	path := filepath.Join(c.repo.Top, name)
	if !filepath.IsLocal(name) || c.writable(path) {
		return false
	}
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return entry != nil && !entry.Gitlink()
	case info.IsDir() || info.ModTime().After(c.started):
		return false
	case entry == nil:
		return true
	case info.Mode().Type() == fs.ModeSymlink:
		target, _ := os.Readlink(path)
		return !entry.Holds([]byte(target))
	}
	data, err := gitrepo.ReadFile(path, 16*maxFileSize)
	return err != nil || !entry.Holds(data)
}

func staleNotice(top string, outdated, dropped []string) string {
	lines := []string{
		"git's index changed for files outside the workspace, but they are read-only and stayed as they were",
		"the next git add -A would undo that change; check git status, then bring them in line on the host:",
	}
	add := func(verb string, names []string) {
		if len(names) == 0 {
			return
		}
		command := fmt.Sprintf("  git --literal-pathspecs -C %s %s --", text.Shell(top), verb)
		for _, name := range names {
			command += " " + text.Shell(name)
		}
		lines = append(lines, command)
	}
	add("clean -f", dropped)
	add("restore", outdated)
	if len(outdated)+len(dropped) > maxStale {
		lines = append(lines, "git status may list more")
	}
	return strings.Join(append(lines, "to let git switch branches inside, run with --write "+text.Shell(top)), "\n")
}
