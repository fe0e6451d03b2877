package workspace

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/workspace/livetree"
)

// Kind is a kind of place that can hold work.
type Kind int

// The kinds, and what a Held's Name is for each.
const (
	InFiles      Kind = iota // none
	InUnreadable             // git's warning
	InHidden                 // the path
	InCommits                // a full ref, a stash, HEAD or a commit
	InWorktree               // its path inside
	InIndex                  // the path
)

// Held is work that only the clone has. Its strings come from the sandbox.
type Held struct {
	Kind Kind
	Name string
	// Repository is the path of the nested one that holds it, or "".
	Repository string
}

// Unapplied lists the work that exists nowhere but in the clone. With an error,
// there may be more.
func (w *Workspace) Unapplied() (held []Held, err error) {
	if !exists(w.path(cloneDir)) {
		return nil, nil
	}
	err = w.use("look for unapplied work", func(o *operation) error {
		_, now, changes, err := o.changesSince(o.Base)
		if err != nil {
			return err
		}
		if len(changes) > 0 && now.tree != o.Branched {
			held = append(held, Held{Kind: InFiles})
		}
		// These are in no snapshot, and the clone was given none of them.
		for _, name := range o.hidden {
			if kindOf(o.work.dir, name) != livetree.Absent {
				held = append(held, Held{Kind: InHidden, Name: name})
			}
		}
		if line, _, _ := strings.Cut(now.gap, "\n"); now.gap != "" {
			held = append(held, Held{Kind: InUnreadable, Name: line})
		}
		repositories, err := o.repositories()
		for _, r := range repositories {
			found, err := o.heldIn(r)
			if held = append(held, found...); err != nil {
				return err
			}
		}
		return err
	})
	return held, err
}

// heldIn looks for what no snapshot shows: commits, stashes, other worktrees, and
// content that is only staged.
func (o *operation) heldIn(r repository) (held []Held, err error) {
	note := func(kind Kind, name string) {
		if held = append(held, Held{Kind: kind, Name: name}); r.dir != "." {
			held[len(held)-1].Repository = r.dir
		}
	}
	names, commitsErr := o.ownCommits(r)
	for _, name := range names {
		note(InCommits, name)
	}
	worktrees, worktreesErr := r.Text("worktree", "list", "--porcelain")
	for _, entry := range strings.Split(worktrees, "\nworktree ")[1:] {
		dir, _, _ := strings.Cut(entry, "\n")
		note(InWorktree, dir)
	}
	status, err := r.uncommitted()
	for _, line := range status {
		if len(line) < 3 || line[1] != ' ' && line[0] != ' ' && line[0] != '?' && line[0] != 'D' {
			note(InIndex, line[min(len(line), 3):])
		}
	}
	return held, cmp.Or(commitsErr, worktreesErr, err)
}

// ownCommits names the tips of the commits that only r has.
func (o *operation) ownCommits(r repository) (names []string, err error) {
	refs, err := r.Text("for-each-ref", "--format=%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end) %(refname)")
	if err != nil {
		return nil, err
	}
	// Only the newest stash has a ref.
	stashes, err := r.Text("rev-list", "--walk-reflogs", "--ignore-missing", "--glob=refs/stas[h]")
	if err != nil {
		return nil, err
	}
	var tips []string
	for i, id := range strings.Fields(stashes) {
		tips = append(tips, id+" stash@{"+strconv.Itoa(i)+"}")
	}
	tips = slices.Concat(tips, strings.Split(refs, "\n"), []string{r.head() + " HEAD"})
	list := func(revisions []string, flags ...string) ([]string, error) {
		out, err := r.Given(revisions, "\n").Text(slices.Concat([]string{"rev-list", "--ignore-missing", "--stdin"}, flags, o.notPushed())...)
		return strings.Fields(out), err
	}
	own, err := list(slices.Concat(strings.Fields(stashes), negated(o.Known), negated(o.Applied)), "--all")
	if err == nil && r.dir != "." {
		// Their files are not enough: a branch of the user's names these.
		var linked []string
		linked, err = list(slices.Concat(o.Linked, negated(o.Known)))
		own = append(linked, own...)
	}
	unnamed := set(own)
	for _, tip := range tips {
		if id, name, _ := strings.Cut(tip, " "); unnamed[id] {
			names, unnamed[id] = append(names, name), false
		}
	}
	if len(names) == 0 && len(own) > 0 {
		names = own[:1]
	}
	return names, err
}

// notPushed ends a rev-list's arguments, to leave out what the user's remotes have.
func (o *operation) notPushed() []string {
	args := []string{"--not"}
	for _, remote := range o.Remotes {
		args = append(args, "--remotes="+remote+"/*")
	}
	return args
}

func negated(commits []string) (lines []string) {
	for _, commit := range commits {
		lines = append(lines, "^"+commit)
	}
	return lines
}
