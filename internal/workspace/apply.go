package workspace

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// ConflictError reports that nothing was changed, because of some paths.
type ConflictError struct {
	// Paths says what is wrong with each.
	Paths map[string]error
	next  string
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("nothing was changed, because these paths conflict:%s\n%s", listPaths(describe(e.Paths)), e.next)
}

// Applied is the result of an apply.
type Applied struct {
	// Files were written to the checkout, or removed from it.
	Files []File `json:"files"`
	// Remaining counts the changed files that were not chosen.
	Remaining int `json:"remaining"`
	// Submodules are those whose commit has changed, which only a branch can bring.
	Submodules []string `json:"submodules"`
}

var errDirect = errors.New("there is nothing to apply: this sandbox works in your checkout itself\nsee its changes with paddock diff, or start one with --workspace git")

// Apply merges the clone's changes at or beneath paths, or all, into the checkout.
func (w *Workspace) Apply(paths []string, confirm Confirm) (applied Applied, err error) {
	if w.config.Mode == Direct {
		return applied, errDirect
	}
	err = w.use("apply", func(o *operation) error {
		repositories, err := o.repositories()
		if err != nil {
			// The files are all that can still be saved.
			o.notify("cannot read the sandbox's repository: %s\ncheck the files for an unfinished merge yourself", err)
		}
		// Before the snapshot, so that no later commit passes for applied.
		commits, clean := heads(repositories)
		moved := o.movedSubmodules(repositories)
		if err := o.checkMerged(repositories, paths); err != nil {
			return err
		}
		git, now, all, err := o.changesSince(o.Base)
		if err != nil {
			return err
		}
		// Again, because a running sandbox may have begun a merge meanwhile.
		if err := o.checkMerged(repositories, paths); err != nil {
			return err
		}
		chosen, unchanged, err := o.choose(all, paths)
		if err != nil {
			return err
		}
		for _, name := range unchanged {
			in := func(tree string) bool { return git.Run("cat-file", "-t", tree+":"+name) == nil }
			if name != "." && !in(now.tree) && !exists(o.target.top+"/"+name) && !in(cmp.Or(o.Seed, o.Base)) {
				return fmt.Errorf("nothing has changed at %s, and there is no such path\nlist the changes with paddock diff --stat", text.Escape(name))
			}
		}
		lock, err := o.lockCheckout(o.target.top)
		if err != nil {
			return err
		}
		defer lock.Close()
		writes, err := o.planWrites(git, now.tree, chosen, paths, confirm)
		if err != nil {
			return err
		}
		applied = Applied{Files: files(writes), Remaining: len(all) - len(chosen), Submodules: moved}
		j := journal{To: exact(o.config.To), Writes: toSaved(writes), Base: o.Base, Taken: toSaved(chosen)}
		if applied.Remaining == 0 && now.gap == "" && len(moved) == 0 && (clean || len(chosen) > 0) {
			j.Applied = commits
		}
		return o.commit(j)
	})
	return applied, err
}

// planWrites returns what to write to the checkout, once nothing conflicts and the user agrees.
func (o *operation) planWrites(git store, theirs string, chosen []change, paths []string, confirm Confirm) ([]change, error) {
	base, err := o.origin()
	if err != nil {
		return nil, err
	}
	tree, err := livetree.Open(o.target.top)
	if err != nil {
		return nil, errors.New(text.Escape(err.Error()))
	}
	defer tree.Close()
	if base != o.Base {
		sinceSeed, err := o.visibleChanges(git, base, theirs)
		if err == nil {
			sinceSeed, _, err = o.choose(sinceSeed, paths)
		}
		if err != nil {
			return nil, err
		}
		chosen = withApplied(tree, sinceSeed, chosen)
	}
	m := merger{o: o, git: git, tree: tree, base: base, theirs: theirs, conflicts: map[string]error{}}
	writes, err := m.merge(chosen)
	if err != nil {
		return nil, err
	}
	if obstacles(tree, writes, m.conflicts); len(m.conflicts) > 0 {
		next := "undo your own changes to them, apply only other paths, or take the commits with --branch"
		if o.Seed != "" && base != o.Seed {
			next += "; if you have reverted an earlier apply, add --all"
		}
		return nil, &ConflictError{m.conflicts, next}
	}
	risks, err := o.target.risks(git, writes)
	if err != nil || len(risks) == 0 {
		return writes, err
	}
	if err := confirm.ask(risks); err != nil {
		return nil, err
	}
	// The question may have been open for long.
	if m.recheck(writes); len(m.conflicts) > 0 {
		return nil, &ConflictError{m.conflicts, "apply again"}
	}
	return writes, nil
}

// lockCheckout keeps other sandboxes from being applied to dir. The lock is not on
// dir itself, which a sandbox that works there could hold for ever.
func (o *operation) lockCheckout(dir string) (*os.File, error) {
	path, err := makeDir(fmt.Sprintf("%s/%x", cmp.Or(o.config.Locks, o.config.Dir), sha256.Sum256([]byte(dir))))
	if err != nil {
		return nil, err
	}
	return o.lock(path)
}
