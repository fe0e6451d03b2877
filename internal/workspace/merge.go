package workspace

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/paddock/paddock/internal/workspace/gitbox"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// maxMerge is the size of the largest file that is merged line by line.
const maxMerge = 64 << 20

// merger works out what to write to the checkout, which the user may have changed too.
type merger struct {
	o    *operation
	git  store
	tree *livetree.Tree
	// theirs is the clone's snapshot.
	theirs    string
	conflicts map[string]error
}

func (m merger) merge(changes []change) ([]change, error) {
	defer m.o.progress("comparing with your checkout")()
	ours := map[string]entry{}
	for _, c := range changes {
		e, err := m.tree.Read(c.Path, io.Discard)
		if err != nil {
			m.conflicts[c.Path] = err
		}
		// What is in a directory is judged later, as an obstacle.
		if e.Mode != livetree.Directory {
			ours[c.Path] = e
		}
	}
	results := map[string]entry{}
	var edited []change
	for _, c := range changes {
		switch now := ours[c.Path]; {
		case m.conflicts[c.Path] != nil:
		case now == c.Old, now == c.New:
			results[c.Path] = c.New
		case c.Old.Mode == livetree.Absent:
			m.conflicts[c.Path] = errors.New("the sandbox added it, and you have a different one")
		case now.Mode == livetree.Absent:
			m.conflicts[c.Path] = errors.New("the sandbox changed it, and you do not have it")
		case c.New.Mode == livetree.Absent:
			m.conflicts[c.Path] = errors.New("the sandbox deleted it, and you changed it")
			edited = append(edited, c)
		default:
			merged, ok, err := m.mergeFile(c.Path, c.Old, now, c.New)
			if err != nil {
				return nil, err
			}
			if results[c.Path] = merged; !ok {
				m.conflicts[c.Path] = errors.New("you and the sandbox both changed it")
			}
		}
	}
	if err := m.followRenames(edited, ours, results); err != nil {
		return nil, err
	}
	var writes []change
	for _, c := range changes {
		if result := results[c.Path]; result != ours[c.Path] && m.conflicts[c.Path] == nil {
			writes = append(writes, change{Path: c.Path, Old: ours[c.Path], New: result})
		}
	}
	return writes, nil
}

// followRenames carries the user's edits over to where the sandbox moved a file.
func (m merger) followRenames(edited []change, ours, results map[string]entry) error {
	if len(edited) == 0 {
		return nil
	}
	renames, err := m.git.renames(m.o.Base, m.theirs)
	if err != nil {
		return err
	}
	for _, c := range edited {
		to := renames[c.Path]
		theirs, chosen := results[to]
		if !chosen || ours[to].Mode != livetree.Absent {
			continue
		}
		merged, ok, err := m.mergeFile(c.Path, c.Old, ours[c.Path], theirs)
		if err != nil {
			return err
		}
		if ok {
			results[to], results[c.Path] = merged, entry{}
			delete(m.conflicts, c.Path)
		}
	}
	return nil
}

// mergeFile merges three versions of a file, ours being the one in the checkout
// at name, and stores the result.
func (m merger) mergeFile(name string, base, ours, theirs entry) (merged entry, ok bool, err error) {
	if slices.ContainsFunc([]entry{base, ours, theirs}, func(e entry) bool { return !e.Regular() }) {
		return entry{}, false, nil
	}
	if merged = theirs; theirs.Mode == base.Mode {
		merged.Mode = ours.Mode
	}
	if ours.ID == base.ID || ours.ID == theirs.ID {
		return merged, true, nil
	}
	var content bytes.Buffer
	if now, err := m.tree.Read(name, gitbox.Limit(&content, maxMerge)); err != nil || now != ours {
		return entry{}, false, nil
	}
	if theirs.ID != base.ID {
		if err := cmp.Or(os.WriteFile(m.o.scratch+"/ours", content.Bytes(), 0o600), m.extract("/base", base), m.extract("/theirs", theirs)); err != nil {
			return entry{}, false, err
		}
		content.Reset()
		err := m.git.Stream(&content, "merge-file", "-q", "--stdout", scratchInside+"/ours", scratchInside+"/base", scratchInside+"/theirs")
		if gitbox.Status(err) > 0 { // overlapping edits, or a binary file
			return entry{}, false, nil
		} else if err != nil {
			return entry{}, false, err
		}
	}
	merged.ID, err = objectID(m.git.From(&content), "-c", "core.fsync=loose-object", "hash-object", "-w", "--no-filters", "--stdin")
	return merged, true, err
}

func (m merger) extract(name string, e entry) error {
	file, err := os.Create(m.o.scratch + name)
	if err != nil {
		return err
	}
	return cmp.Or(m.git.Stream(file, "cat-file", "blob", e.ID), file.Close())
}

// recheck notes the paths that no longer hold what writes would replace.
func (m merger) recheck(writes []change) {
	for _, c := range writes {
		if now, err := m.tree.Read(c.Path, io.Discard); err != nil || now != c.Old && now.Mode != livetree.Directory {
			m.conflicts[c.Path] = livetree.ErrChanged
		}
	}
}
