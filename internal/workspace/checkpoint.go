package workspace

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace/gitbox"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// Checkpoint is the workspace's files at one time.
type Checkpoint struct {
	// ID counts from 1.
	ID    int       `json:"id"`
	Label string    `json:"label"`
	Time  time.Time `json:"time"`
	// Tree is the same for checkpoints of the same files.
	Tree string `json:"tree"`
}

// ErrNoCheckpoint reports that there is nothing to compare with or go back to.
var ErrNoCheckpoint = errors.New("there is no checkpoint yet\ntake one with paddock checkpoint, or start with paddock run --checkpoint")

// Checkpoint stores the workspace's files.
func (w *Workspace) Checkpoint(label string) (taken Checkpoint, err error) {
	err = w.use("take a checkpoint", func(o *operation) error {
		now, err := o.work.snapshot("")
		if err != nil {
			return err
		}
		if o.config.Mode == Direct {
			o.Base = now.tree
		}
		taken, err = o.addCheckpoint(now.tree, label)
		return err
	})
	return taken, err
}

func (o *operation) addCheckpoint(tree, label string) (Checkpoint, error) {
	c := Checkpoint{ID: len(o.History) + 1, Label: label, Time: time.Now().UTC().Truncate(time.Second), Tree: tree}
	o.History = append(o.History, c)
	return c, o.saveRecord()
}

// Checkpoints lists the checkpoints, oldest first.
func (w *Workspace) Checkpoints() ([]Checkpoint, error) {
	r, err := loadRecord(w.path(recordFile))
	return r.History, err
}

// find returns the checkpoint with an ID, the latest with a label, or the latest of all.
func (o *operation) find(name string) (Checkpoint, error) {
	if len(o.History) == 0 {
		return Checkpoint{}, ErrNoCheckpoint
	}
	if id, err := strconv.Atoi(name); err == nil && id >= 1 && id <= len(o.History) {
		return o.History[id-1], nil
	}
	for _, c := range slices.Backward(o.History) {
		if name == "" || c.Label == name {
			return c, nil
		}
	}
	return Checkpoint{}, fmt.Errorf("there is no checkpoint %s\nlist them with paddock checkpoint --list", text.Escape(name))
}

// Undone is the result of an undo.
type Undone struct {
	// Restored is what the files are now, and Saved what they were. Saved is
	// empty if they were the same.
	Restored Checkpoint `json:"restored"`
	Saved    Checkpoint `json:"saved,omitzero"`
	Files    []File     `json:"files"`
}

// Undo puts the files back as they were at a checkpoint, which is named by its ID
// or label, or is the latest. It takes a checkpoint first. In the live checkout,
// confirm is asked about guarded paths.
func (w *Workspace) Undo(name string, confirm Confirm) (undone Undone, err error) {
	err = w.use("undo", func(o *operation) (err error) {
		if undone.Restored, err = o.find(name); err != nil {
			return err
		}
		resume, err := o.pause()
		if err != nil {
			return err
		}
		defer resume()
		target := undone.Restored.Tree
		git, now, changes, err := o.changesSince(target)
		if err != nil {
			return err
		}
		for i, c := range changes {
			changes[i].Old, changes[i].New = c.New, c.Old
		}
		changes = slices.DeleteFunc(changes, func(c change) bool { return c.New.Mode == livetree.Absent && o.wasHidden(c.Path) })
		if changes, err = spareIgnored(git, target, changes); err != nil {
			return err
		}
		if err := o.checkUndo(changes, confirm); err != nil {
			return err
		}
		if undone.Files = files(changes); len(changes) > 0 {
			if undone.Saved, err = o.addCheckpoint(now.tree, fmt.Sprint("before undo to ", undone.Restored.ID)); err != nil {
				return err
			}
		}
		j := journal{Undo: true, Writes: toSaved(changes), Base: o.Base}
		if o.config.Mode == Direct {
			j.Base = target
		}
		return o.commit(j)
	})
	return undone, err
}

func (o *operation) checkUndo(changes []change, confirm Confirm) error {
	tree, err := livetree.Open(o.work.dir)
	if err != nil {
		return err
	}
	defer tree.Close()
	conflicts := map[string]error{}
	if obstacles(tree, changes, conflicts); len(conflicts) > 0 {
		return &ConflictError{conflicts, "move them away or make them writable, then undo again"}
	}
	if o.config.Mode != Direct {
		return nil
	}
	// A checkpoint may have caught such a file in the moment before its quarantine.
	guarded, err := o.guarded()
	if err != nil {
		return err
	}
	var risks []Risk
	for _, c := range changes {
		if c.New.Mode != livetree.Absent && guarded(c.Path) {
			risks = append(risks, Risk{c.Path, whyGuarded})
		}
	}
	return confirm.ask(risks)
}

// spareIgnored drops the removal of files that target's own rules ignore. They
// may have been there all along, and only a changed .gitignore has shown them.
func spareIgnored(git store, target string, changes []change) ([]change, error) {
	isRules := func(name string) bool { return path.Base(name) == ".gitignore" }
	if !slices.ContainsFunc(changes, func(c change) bool { return isRules(c.Path) }) {
		return changes, nil
	}
	names, err := git.List("ls-tree", "-r", "-z", "--name-only", target)
	if err != nil {
		return nil, err
	}
	var removed []string
	for _, c := range changes {
		if c.New.Mode == livetree.Absent {
			removed = append(removed, "./"+c.Path) // so that none reads as a pathspec's magic
		}
	}
	git, _ = git.withIndex()
	old := git.With("GIT_WORK_TREE=" + gitbox.Private + "/tmp")
	if err := old.Run("read-tree", target); err != nil {
		return nil, err
	}
	rules := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isRules(name) })
	if err := old.Given(rules, "\x00").Run("checkout-index", "-z", "--stdin"); err != nil {
		return nil, err
	}
	list, err := old.Given(removed, "\x00").List("check-ignore", "--no-index", "-z", "--stdin")
	if err != nil && gitbox.Status(err) != 1 { // 1 is none
		return nil, err
	}
	ignored := set(list)
	return slices.DeleteFunc(changes, func(c change) bool { return ignored["./"+c.Path] }), nil
}
