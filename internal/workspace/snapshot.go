package workspace

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace/gitbox"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// snapshot is the files of a source at one time. Those of submodules and other
// nested repositories are in it like any other, so that git never has a reason
// to run in one.
type snapshot struct {
	tree string
	// gap is git's warning of something that it could not read, or "".
	gap string
}

// snapshot stores the files that are tracked, not ignored, or in the snapshot also.
func (s *source) snapshot(also string) (taken snapshot, err error) {
	defer s.o.progress("reading the files in " + text.Escape(s.o.top))()
	// A file that changes while it is read makes git give up.
	for range 3 {
		if taken, err = s.scan(also); gitbox.Status(err) <= 0 {
			break
		}
	}
	if taken.gap != "" {
		line, _, _ := strings.Cut(taken.gap, "\n")
		s.o.notify("some files are left out: %s\nmake them readable, rename them, or have git ignore them", text.Escape(line))
	}
	return taken, err
}

// scan brings a copy of the private index up to date.
type scan struct {
	*source
	git store
	mu  sync.Mutex
	gap string
}

func (s *source) scan(also string) (snapshot, error) {
	git, err := s.store()
	if err != nil {
		return snapshot{}, err
	}
	git, index := git.withIndex()
	index = s.o.scratch + index
	// Git replaces an index and never writes to it, so a link is a copy. Without
	// one, every file is read again.
	_ = os.Link(s.index, index)
	c := &scan{source: s, git: git}
	if err := c.refresh(); err != nil {
		return snapshot{}, err
	}
	tree, err := c.writeTree()
	if err == nil && also != "" {
		tree, err = c.include(tree, also)
	}
	if err == nil && s.index != "" {
		_ = os.Rename(index, s.index)
	}
	return snapshot{tree, c.gap}, err
}

func (c *scan) writeTree() (string, error) { return objectID(c.git.Git, "write-tree", "--missing-ok") }

// watched is a git whose warnings mark the snapshot as incomplete.
func (c *scan) watched() gitbox.Git {
	return c.git.OnWarning(func(warning string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.gap = warning
	})
}

// list runs ls-files with the rules for what to ignore.
func (c *scan) list(git gitbox.Git, flags ...string) ([]string, error) {
	args := append([]string{"-c", "submodule.active=.", "-c", "core.ignoreCase=false", "ls-files", "-z", "--exclude-standard"}, flags...)
	for _, pattern := range c.exclude {
		args = append(args, "--exclude="+pattern)
	}
	for _, name := range c.o.hidden {
		args = append(args, "--exclude=/"+strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `).Replace(name))
	}
	if c.scope != "." {
		args = append(args, "--", ":(literal)"+c.scope)
	}
	return git.List(args...)
}

func (c *scan) refresh() error {
	var changed, fresh, ignored, indexed, tracked []string
	var errs [4]error
	var trackedErr error
	var listing sync.WaitGroup
	listing.Go(func() {
		changed, errs[0] = c.watched().List("diff-files", "-z", "--name-only", "--ignore-submodules=all")
	})
	listing.Go(func() { fresh, errs[1] = c.list(c.watched(), "--others") })
	listing.Go(func() { ignored, errs[2] = c.list(c.git.Git, "--cached", "--ignored") })
	// Git cannot list only the ignored files of submodules, so then all are compared.
	flags, submodules := []string{"--cached", "--ignored"}, exists(c.dir+"/.gitmodules")
	if submodules {
		flags[1] = "--recurse-submodules"
		listing.Go(func() { indexed, errs[3] = c.list(c.git.Git, "--cached") })
	}
	reader, err := c.reader()
	if err == nil {
		tracked, trackedErr = c.list(reader, flags...)
	}
	listing.Wait()
	if err := cmp.Or(err, cmp.Or(errs[:]...)); err != nil {
		return err
	}
	// A repository that has been broken must not stand in the way of an undo.
	if trackedErr != nil && exists(c.dir+"/.git") {
		tracked = ignored
	}
	held, wanted := set(ignored), set(tracked)
	var drop []string
	for _, name := range ignored {
		if !wanted[name] || c.o.isHidden(name) {
			drop = append(drop, indexLine(name, entry{}))
		}
	}
	changed = slices.DeleteFunc(changed, func(name string) bool { return held[name] && !wanted[name] })
	if submodules {
		held = set(indexed)
	}
	forced, err := c.present(slices.DeleteFunc(slices.Clone(tracked), func(name string) bool { return held[name] }))
	if err := cmp.Or(err, c.git.setEntries(drop)); err != nil {
		return err
	}
	return c.add(changed, append(fresh, forced...))
}

func set(names []string) map[string]bool {
	s := make(map[string]bool, len(names))
	for _, name := range names {
		s[name] = true
	}
	return s
}

// present returns those paths that are files or links, and may be stored.
func (c *scan) present(names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	tree, err := livetree.Open(c.dir)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	return slices.DeleteFunc(names, func(name string) bool {
		if !livetree.Valid(name) || !within(name, c.scope) || c.o.isHidden(name) {
			return true
		}
		mode, err := tree.Kind(name)
		return err == nil && (mode == livetree.Absent || mode == livetree.Directory || mode == livetree.Other)
	}), nil
}

// add reads changed and fresh paths into the index. Git lists a nested repository
// as "name/", and looks inside only once the index has something there.
func (c *scan) add(changed, fresh []string) error {
	kept, err := c.present(slices.Clone(changed))
	if err != nil {
		return err
	}
	var lines []string
	directories, isKept := false, set(kept)
	for _, name := range changed {
		if !isKept[name] {
			lines = append(lines, indexLine(name, entry{}))
			// Git does not list a repository that stands where the index has a file.
			directories = directories || kindOf(c.dir, name) == livetree.Directory
		}
	}
	var markers []string
	for entered := map[string]bool{}; ; {
		var files []string
		for _, name := range fresh {
			if !strings.HasSuffix(name, "/") {
				files = append(files, name)
			} else if !entered[name] {
				marker := name + ".paddock-marker"
				entered[name], directories, markers = true, true, append(markers, indexLine(marker, entry{}))
				lines = append(lines, indexLine(marker, entry{Mode: livetree.File, ID: emptyFile}))
			}
		}
		if err := cmp.Or(c.git.setEntries(lines), c.read(append(kept, files...))); err != nil {
			return err
		}
		if !directories {
			return c.git.setEntries(markers)
		}
		if fresh, err = c.list(c.watched(), "--others"); err != nil {
			return err
		}
		lines, kept, directories = nil, nil, false
	}
}

// emptyFile is git's name for no content.
const emptyFile = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"

// kindOf says what is at a path beneath root, which is Other if it cannot be reached.
func kindOf(root, name string) livetree.Mode {
	tree, err := livetree.Open(root)
	if err != nil {
		return livetree.Other
	}
	defer tree.Close()
	mode, err := tree.Kind(name)
	if err != nil {
		return livetree.Other
	}
	return mode
}

func (c *scan) read(names []string) error {
	if len(names) == 0 {
		return nil
	}
	return c.watched().Given(names, "\x00").Run("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
}

// include adds the files that also has, and that have since come to be ignored.
// Otherwise they would pass for deleted.
func (c *scan) include(tree, also string) (string, error) {
	changes, err := c.git.changes(also, tree)
	var lacking []string
	for _, change := range changes {
		if change.New.Mode == livetree.Absent {
			lacking = append(lacking, change.Path)
		}
	}
	if err == nil {
		lacking, err = c.present(lacking)
	}
	if err != nil || len(lacking) == 0 {
		return tree, err
	}
	if err := c.read(lacking); err != nil {
		return "", err
	}
	return c.writeTree()
}

// changesSince takes a snapshot of the workspace, and compares base with it.
func (o *operation) changesSince(base string) (store, snapshot, []change, error) {
	now, err := o.work.snapshot(base)
	if err != nil {
		return store{}, now, nil, err
	}
	git, err := o.work.store()
	if err != nil {
		return git, now, nil, err
	}
	changes, err := o.visibleChanges(git, base, now.tree)
	return git, now, changes, err
}
