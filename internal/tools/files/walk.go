package files

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/tools/files/ignore"
)

// directory is an open directory, and those of its entries that are shown, by name.
type directory struct {
	fd int
	// path is absolute, and rel starts from the walk's root. Each ends with a slash, if not empty.
	path, rel string
	entries   []fs.DirEntry
	ignored   []fs.DirEntry
}

// walker goes through a tree in a fixed order: a directory, then each one in it.
// It opens each from its parent's descriptor, so no link is followed even in a race.
type walker struct {
	*call
	// visit returns false to end the walk.
	visit func(*directory) bool
	// depth is how many levels to list, or 0 for all.
	depth int

	hiddenSet  map[string]bool
	unreadable int
	stopped    bool
}

func (w *walker) walk(root string) error {
	w.hiddenSet = map[string]bool{}
	for _, path := range w.hidden {
		w.hiddenSet[path] = true
	}
	return w.enter(unix.AT_FDCWD, root, &directory{path: strings.TrimSuffix(root, "/") + "/"}, w.rulesAbove(root))
}

func (w *walker) enter(parent int, name string, d *directory, rules *ignore.Rules) (err error) {
	if d.fd, err = unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err != nil {
		return err
	}
	file := os.NewFile(uintptr(d.fd), d.path)
	defer file.Close()
	if d.entries, err = file.ReadDir(-1); err != nil {
		return err
	}
	slices.SortFunc(d.entries, byName)
	if d.rel != "" && d.has(".git") {
		rules = w.repositoryRules(d.path)
	}
	if d.has(".gitignore") {
		rules = w.withIgnoreFile(rules, d.path)
	}
	d.entries = slices.DeleteFunc(d.entries, func(e fs.DirEntry) bool {
		path := d.path + e.Name()
		if e.Name() == ".git" || w.hiddenSet[path] {
			return true
		}
		ignored := rules.Ignores(path, e.IsDir())
		if ignored {
			d.ignored = append(d.ignored, e)
		}
		return ignored
	})
	if w.stopped = !w.visit(d); strings.Count(d.rel, "/")+1 == w.depth {
		return nil
	}
	for _, e := range d.entries {
		if e.IsDir() && !w.stopped {
			err := w.enter(d.fd, e.Name(), &directory{path: d.path + e.Name() + "/", rel: d.rel + e.Name() + "/"}, rules)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				w.unreadable++
			}
		}
	}
	return nil
}

func byName(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) }

func (d *directory) has(name string) bool {
	_, found := slices.BinarySearchFunc(d.entries, name, func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
	return found
}

func (p *page) noteUnreadable(n int) {
	if n > 0 {
		p.note("%s could not be read", count(n, "path"))
	}
}
