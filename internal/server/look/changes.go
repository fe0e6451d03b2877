package look

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/tools/files/ignore"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

const (
	added     = "added"
	modified  = "modified"
	removed   = "removed"
	ignored   = "ignored"
	unchanged = "unchanged"

	gitDir = ".git"
	// usuallyIgnored holds where no .gitignore says otherwise.
	usuallyIgnored = "node_modules/\n__pycache__/\n.venv/\n"
)

// The bounds on one comparison.
const (
	mostWalked  = 200_000
	mostChanges = 2000
	mostGaps    = 100
	mostDepth   = 64
	mostName    = 1024
	// mostRules is for the ignore files along one path together, and mostRule for a line of one.
	mostRules, mostRule = 64 << 10, 200
	// After walkTime nothing more is found, and after countTime no more lines are counted.
	walkTime, countTime = 15 * time.Second, 3 * time.Second
)

// tooDeep judges a path from the top of its place.
func tooDeep(rest string) bool { return len(rest) > mostName || strings.Count(rest, "/") >= mostDepth }

// survey compares a whole tree.
type survey struct {
	// mounts are the paths of all places.
	mounts map[string]bool
	// left is how many more entries may be looked at.
	left    int
	changes []change
	gaps    []wire.WorkspaceGap
}

// Changes compares every place with how it first was. What .gitignore leaves out is listed too, but not looked into,
// so that such a file hides nothing without a trace.
func (t Tree) Changes(ctx context.Context) (wire.WorkspaceChanges, error) {
	s := &survey{mounts: map[string]bool{}, left: mostWalked, gaps: []wire.WorkspaceGap{}}
	for _, p := range t {
		s.mounts[p.At] = true
	}
	walking, cancel := context.WithTimeout(ctx, walkTime)
	defer cancel()
	loaded := 0
	// Repositories come last in a tree, and matter most.
	for _, p := range slices.Backward(t) {
		if p.Given || t.holder(p.At) != p {
			continue
		} else if walking.Err() != nil || s.left == 0 || loaded > mostWalked {
			s.gap(p.At, tooLarge)
			continue
		}
		o, err := p.open()
		if err != nil {
			s.gap(p.At, unreadable)
			continue
		}
		defer o.close() // there are few, and their lines are counted below
		base, err := loadBaseline(p.Baseline, "")
		if err != nil {
			s.gap(p.At, noBaseline)
			continue
		}
		defer base.close()
		loaded += len(base.files)
		(&walk{survey: s, opened: o, base: base, blind: map[string]bool{}}).all(walking)
	}
	return s.result(ctx), ctx.Err()
}

func (s *survey) gap(at, reason string) {
	if len(s.gaps) < mostGaps {
		s.gaps = append(s.gaps, wire.WorkspaceGap{Path: Escape(at), Reason: reason})
	}
}

// result keeps what happened to the files that were there, before a flood of new ones.
func (s *survey) result(ctx context.Context) wire.WorkspaceChanges {
	result := wire.WorkspaceChanges{Data: []wire.WorkspaceChange{}, Total: len(s.changes), Gaps: s.gaps}
	rank := map[string]int{modified: 0, removed: 1, added: 2, ignored: 3}
	slices.SortFunc(s.changes, func(a, b change) int {
		return cmp.Or(rank[a.status]-rank[b.status], strings.Count(a.at, "/")-strings.Count(b.at, "/"), strings.Compare(a.at, b.at))
	})
	ctx, cancel := context.WithTimeout(ctx, countTime)
	defer cancel()
	for _, c := range s.changes[:min(len(s.changes), mostChanges)] {
		described := c.brief()
		if c.status != ignored && ctx.Err() == nil {
			described, _ = c.compare()
		}
		result.Data = append(result.Data, described)
	}
	slices.SortFunc(result.Data, func(a, b wire.WorkspaceChange) int { return strings.Compare(a.Path, b.Path) })
	return result
}

// walk compares one place. It takes each file that it meets out of the baseline.
type walk struct {
	*survey
	*opened
	base baseline
	// blind are the paths beneath which a file that was not met may still be.
	blind map[string]bool
}

// folder is a directory that has yet to be read.
type folder struct {
	at    string
	rules *ignore.Rules
	// ruleBytes counts the rules, and ignored is set if they leave it out.
	ruleBytes int
	ignored   bool
}

// all goes level by level, so that one huge directory cannot use up the bounds before its neighbours are seen.
func (w *walk) all(ctx context.Context) {
	queue := []folder{{at: w.At, rules: (*ignore.Rules)(nil).With(w.At, []byte(usuallyIgnored))}}
	for ; len(queue) > 0; queue = queue[1:] {
		if ctx.Err() != nil || w.left == 0 {
			w.skip(w.At, tooLarge)
			break
		}
		queue = append(queue, w.read(ctx, queue[0])...)
	}
	for _, name := range slices.Sorted(maps.Keys(w.base.files)) {
		if at := path.Join(w.At, name); !w.unseen(at) {
			if w.left == 0 {
				w.skip(w.At, tooLarge)
				break
			}
			w.left--
			w.changes = append(w.changes, change{at: at, status: removed, in: w.opened, was: w.base.files[name]})
		}
	}
	clear(w.base.files)
}

func (w *walk) skip(at, reason string) {
	if !w.blind[at] {
		w.blind[at] = true
		w.gap(at, reason)
	}
}

func (w *walk) unseen(at string) bool {
	for ; at != w.At; at = path.Dir(at) {
		if w.blind[at] || w.mounts[at] {
			return true
		}
	}
	return w.blind[at]
}

// read compares a directory's files, and returns its directories.
func (w *walk) read(ctx context.Context, dir folder) (inner []folder) {
	entries, more, err := w.tree.Entries(w.name(dir.at), min(w.left, mostWalked/4))
	if w.left -= len(entries); err != nil {
		w.skip(dir.at, unreadable)
	} else if more {
		w.skip(dir.at, tooLarge)
	}
	w.addRules(&dir, entries)
	for _, info := range entries {
		at := path.Join(dir.at, info.Name)
		rest, isDir := w.rest(at), info.Mode == livetree.Directory
		if ctx.Err() != nil || tooDeep(rest) {
			w.skip(dir.at, tooLarge)
			continue
		} else if w.mounts[at] || rest == gitDir && w.Baseline != "" {
			continue
		}
		c := change{at: at, in: w.opened, now: info, status: added}
		if was := w.base.files[rest]; was != nil && !isDir {
			delete(w.base.files, rest)
			if c.was, c.status = was, modified; w.same(at, was, info) {
				continue
			}
		} else if left := dir.ignored || info.Name == gitDir || dir.rules.Ignores(at, isDir); isDir && (!left || w.base.dirs[rest] || w.leadsToMount(at)) {
			inner = append(inner, folder{at, dir.rules, dir.ruleBytes, left})
			continue
		} else if left {
			c.status = ignored
		}
		w.changes = append(w.changes, c)
	}
	return inner
}

// leadsToMount is true of a directory that may have been made only to hold a mount point.
func (w *walk) leadsToMount(dir string) bool {
	for at := range w.mounts {
		if hostpath.Within(at, dir) {
			return true
		}
	}
	return false
}

// addRules passes over rules that would take long to match. What they would have left out is shown.
func (w *walk) addRules(dir *folder, entries []livetree.Info) {
	i := slices.IndexFunc(entries, func(e livetree.Info) bool { return e.Name == ".gitignore" && isFile(e.Mode) })
	if i < 0 || entries[i].Stat.Size > int64(mostRules-dir.ruleBytes) {
		return
	}
	var file bytes.Buffer
	if w.copy(&file, path.Join(dir.at, entries[i].Name), entries[i], entries[i].Stat.Size) != nil {
		return
	}
	var rules []byte
	for line := range bytes.Lines(file.Bytes()) {
		if len(line) <= mostRule && line[0] != '#' {
			rules = append(rules, line...)
		}
	}
	// Each directory that waits holds its rules, so they count as entries too.
	w.left = max(0, w.left-bytes.Count(rules, []byte("\n")))
	dir.rules, dir.ruleBytes = dir.rules.With(dir.at, rules), dir.ruleBytes+len(rules)
}

// same takes a file that it cannot read for one that has changed.
func (o *opened) same(at string, was *original, now livetree.Info) bool {
	if was.mode != now.Mode || was.size != now.Stat.Size {
		return false
	}
	return was.stamp == stampOf(now) || was.digest != unknown && was.digest == o.digest(at, now)
}
