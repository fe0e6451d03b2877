package workspace

import (
	"bytes"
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
	// base and theirs are the clone's snapshots, then and now.
	base, theirs string
	conflicts    map[string]error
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
		case c.Old.Mode == livetree.Absent && m.sameText(c.Path, now, c.New):
			results[c.Path] = now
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
		// A file that is removed, or becomes a link, has no lines to merge.
		if m.conflicts[c.Path] != nil && !c.New.Regular() && m.sameText(c.Path, ours[c.Path], c.Old) {
			results[c.Path] = c.New
			delete(m.conflicts, c.Path)
		}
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
	renames, err := m.git.renames(m.base, m.theirs)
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
	content, ok := m.readOurs(name, ours)
	if ok && theirs.ID != base.ID {
		content, ok, err = m.mergeLines(content, base, theirs)
	}
	if !ok || err != nil {
		return entry{}, false, err
	}
	merged.ID, err = objectID(m.git.From(bytes.NewReader(content)), "hash-object", "-w", "--no-filters", "--stdin")
	return merged, true, err
}

func (m merger) mergeLines(ours []byte, base, theirs entry) (merged []byte, ok bool, err error) {
	before, okBefore := m.readStored(base)
	after, okAfter := m.readStored(theirs)
	if !okBefore || !okAfter {
		return nil, false, nil
	}
	across := endings(ours) != endings(before) && bytes.Contains(ours, lf) && bytes.Contains(before, lf)
	for name, data := range map[string][]byte{"/ours": ours, "/base": before, "/theirs": after} {
		if across && !isText(data) {
			return nil, false, nil
		} else if across {
			data = toLF(data)
		}
		if err := os.WriteFile(m.o.scratch+name, data, 0o600); err != nil {
			return nil, false, stateFailure(err)
		}
	}
	var out bytes.Buffer
	err = m.git.Stream(&out, "merge-file", "-q", "--stdout", scratchInside+"/ours", scratchInside+"/base", scratchInside+"/theirs")
	if gitbox.Status(err) > 0 { // overlapping edits, or a binary file
		return nil, false, nil
	}
	if across {
		return withEndingsOf(ours, out.Bytes()), true, err
	}
	return out.Bytes(), true, err
}

// readOurs and readStored fail for a file that is too large, which then conflicts.
func (m merger) readOurs(name string, want entry) ([]byte, bool) {
	var content bytes.Buffer
	now, err := m.tree.Read(name, gitbox.Limit(&content, maxMerge))
	return content.Bytes(), err == nil && now == want
}

func (m merger) readStored(e entry) ([]byte, bool) {
	var content bytes.Buffer
	err := m.git.Stream(gitbox.Limit(&content, maxMerge), "cat-file", "blob", e.ID)
	return content.Bytes(), err == nil
}

// sameText reports whether the checkout's file differs from a stored one only in line endings.
func (m merger) sameText(name string, ours, stored entry) bool {
	if !ours.Regular() || ours.Mode != stored.Mode {
		return false
	}
	a, ok := m.readOurs(name, ours)
	if !ok || !isText(a) {
		return false
	}
	b, ok := m.readStored(stored)
	return ok && bytes.Equal(toLF(a), toLF(b))
}

// recheck notes the paths that no longer hold what writes would replace.
func (m merger) recheck(writes []change) {
	for _, c := range writes {
		if now, err := m.tree.Read(c.Path, io.Discard); err != nil || now != c.Old && now.Mode != livetree.Directory {
			m.conflicts[c.Path] = livetree.ErrChanged
		}
	}
}
