package workspace

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// journal is an apply or undo that has been decided on. It is saved before the
// first write, and can be carried out any number of times.
type journal struct {
	Version int
	// Undo says that the workspace is written, and not the checkout.
	Undo bool
	// To is written in place of the checkout, unless it is "".
	To exact
	// Temp is the name of each file while it is being written.
	Temp   string
	Writes []savedChange
	// Base is what record.Base becomes, once Taken is applied to it.
	Base  string
	Taken []savedChange
	// Applied is added to the record's if every write succeeds.
	Applied []string
}

type savedChange struct {
	Path     exact
	Old, New entry
}

func toSaved(changes []change) (saved []savedChange) {
	for _, c := range changes {
		saved = append(saved, savedChange{Path: exact(c.Path), Old: c.Old, New: c.New})
	}
	return saved
}

func fromSaved(saved []savedChange) (changes []change) {
	for _, c := range saved {
		changes = append(changes, change{Path: string(c.Path), Old: c.Old, New: c.New})
	}
	return changes
}

// commit saves a journal and carries it out.
func (o *operation) commit(j journal) error {
	j.Version, j.Temp = version, ".paddock-"+rand.Text()
	if err := o.saveJournal(j); err != nil {
		return err
	}
	failed, err := o.carryOut(j)
	if len(failed) > 0 {
		return fmt.Errorf("these paths were left as they are, and the rest were written:%s\nlook at them, then run the command again", listPaths(describe(failed)))
	}
	return err
}

// saveJournal puts the store on disk first, since it is about to hold the only
// copy of what an undo replaces. Syncing here spares every checkpoint the cost.
func (o *operation) saveJournal(j journal) error {
	if len(j.Writes) == 0 {
		return o.save(journalFile, j)
	}
	defer o.progress("waiting for the disk")()
	if err := hostfile.SyncAll(o.config.Dir); err != nil {
		return stateFailure(err)
	}
	if err := o.save(journalFile, j); err != nil {
		return err
	}
	if err := hostfile.SyncDir(o.config.Dir); err != nil {
		return stateFailure(err)
	}
	return nil
}

// resume carries out the journal of an operation that was killed.
func (o *operation) resume() error {
	var j journal
	if err := load(o.path(journalFile), &j, &j.Version); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// Nothing counts as applied yet, so it can be done again elsewhere.
	if dir := cmp.Or(string(j.To), o.top); !j.Undo && !exists(dir) {
		o.notify("an apply to %s was interrupted, and that has gone\napply again with --to, and delete any file called %s there", text.Escape(dir), j.Temp)
		return os.Remove(o.path(journalFile))
	}
	what := "apply"
	if j.Undo {
		what = "undo"
		resume, err := o.pause()
		if err != nil {
			return err
		}
		defer resume()
	}
	failed, err := o.carryOut(j)
	if len(failed) > 0 {
		o.notify("finished an %s that was interrupted, except for:%s\nlook at them, then run it again if you need to", what, listPaths(describe(failed)))
	} else if err == nil {
		o.notify("finished an %s that was interrupted", what)
	}
	return err
}

func (o *operation) carryOut(j journal) (failed map[string]error, err error) {
	git, err := o.work.store()
	if err != nil {
		return nil, err
	}
	dir := cmp.Or(string(j.To), o.top)
	if j.Undo {
		dir = o.work.dir
	}
	if failed, err = o.write(git, dir, j.Temp, fromSaved(j.Writes)); err != nil {
		return nil, err
	}
	// What was not written stays unapplied.
	taken := slices.DeleteFunc(fromSaved(j.Taken), func(c change) bool { return failed[c.Path] != nil })
	if o.Base, err = git.edit(j.Base, taken); err != nil {
		return nil, err
	}
	if len(failed) == 0 {
		o.Applied = union(o.Applied, j.Applied...)
	}
	if err := o.saveRecord(); err != nil {
		return nil, err
	}
	return failed, os.Remove(o.path(journalFile))
}

func (o *operation) know(commits ...string) { o.Known = union(o.Known, commits...) }

func union(list []string, more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(list, more))))
}

// write makes changes in dir, and returns why some could not be made.
func (o *operation) write(git store, dir, temp string, changes []change) (map[string]error, error) {
	defer o.progress(fmt.Sprintf("writing %d files", len(changes)))()
	tree, err := livetree.Open(dir)
	if err != nil {
		return nil, errors.New(text.Escape(err.Error()))
	}
	defer tree.Close()
	content, done, err := git.contents()
	if err != nil {
		return nil, err
	}
	defer done()
	start, _ := o.relative(o.config.Checkout)
	return writeAll(tree, temp, start, changes, content), nil
}

// writeAll removes the directories that it has emptied, short of the one that commands start in.
func writeAll(tree *livetree.Tree, temp, start string, changes []change, content livetree.Content) map[string]error {
	failed := map[string]error{}
	first, last := inOrder(changes)
	added := true
	for _, c := range first {
		if err := tree.Make(c, temp, content); err != nil {
			failed[c.Path], added = err, added && c.Old.Mode != livetree.Absent
		}
	}
	for _, c := range last {
		if mode, _ := tree.Kind(c.Path); !added && mode != livetree.Absent {
			failed[c.Path] = errors.New("it may have been renamed to a path that could not be written")
		} else if err := tree.Make(c, temp, content); err != nil {
			failed[c.Path] = err
		}
	}
	for _, c := range changes {
		if c.New.Mode == livetree.Absent {
			tree.Prune(c.Path, func(dir string) bool { return within(start, dir) })
		}
	}
	return failed
}

// inOrder returns the removals that make room followed by the writes, and then
// the other removals, so that a renamed file is never in neither place.
func inOrder(changes []change) (first, last []change) {
	var writes []change
	written, parents := map[string]bool{}, map[string]bool{}
	for _, c := range changes {
		if c.New.Mode != livetree.Absent {
			writes, written[c.Path] = append(writes, c), true
			for dir := path.Dir(c.Path); dir != "."; dir = path.Dir(dir) {
				parents[dir] = true
			}
		}
	}
	for _, c := range changes {
		if c.New.Mode != livetree.Absent {
			continue
		}
		inTheWay := parents[c.Path]
		for dir := path.Dir(c.Path); dir != "."; dir = path.Dir(dir) {
			inTheWay = inTheWay || written[dir]
		}
		if inTheWay {
			first = append(first, c)
		} else {
			last = append(last, c)
		}
	}
	return append(first, writes...), last
}

func describe(failed map[string]error) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(failed)) {
		lines = append(lines, name+": "+failed[name].Error())
	}
	return lines
}

// obstacles adds to conflicts whatever stands in the way of changes.
func obstacles(tree *livetree.Tree, changes []change, conflicts map[string]error) {
	removed := map[string]bool{}
	for _, c := range changes {
		removed[c.Path] = c.New.Mode == livetree.Absent
	}
	for _, c := range changes {
		if name, why := tree.Obstacle(c, removed); name != "" && conflicts[name] == nil {
			conflicts[name] = errors.New(why)
		}
	}
}
