package files

import (
	"cmp"
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

const (
	modeContent = "content"
	modeFiles   = "files_with_matches"
	modeCount   = "count"

	grepEntries = 200
	mostContext = 100
)

// search is one call of grep.
type search struct {
	*call
	matcher    *matcher
	filter     filter
	page       *page
	lines      *lineReader
	scratch    []byte
	unreadable int
}

func (c *call) grep() (Reply, error) {
	m, err := newMatcher(c.pattern, c.ignoreCase)
	if err := cmp.Or(err, checkGlob("glob", c.glob)); err != nil {
		return Reply{}, err
	}
	root, err := c.locate(cmp.Or(c.path, c.outsideBase()), false)
	if err != nil {
		return Reply{}, err
	}
	c.mode = cmp.Or(c.mode, modeContent)
	g := &search{call: c, matcher: m, filter: c.newFilter(), page: c.newPage(grepEntries), lines: newLineReader()}
	if info, statErr := os.Stat(root); statErr == nil && info.IsDir() {
		err = g.searchTree(root)
	} else {
		err = g.searchFile(root)
	}
	if err != nil {
		return Reply{}, c.explain(err, root, false)
	}
	g.page.noteUnreadable(g.unreadable)
	if c.mode == modeContent {
		return g.page.reply("matches", "no matches"), nil
	}
	return g.page.reply("files", "no matches"), nil
}

// searchFile searches a file that was named, and so says why if it cannot.
func (g *search) searchFile(path string) error {
	file, err := g.open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := g.lines.begin(file)
	if err := cmp.Or(err, g.textual(path, start)); err != nil {
		return err
	}
	s := scanner{matcher: g.matcher, enough: g.enough()}
	found, err := s.scan(unix.AT_FDCWD, path)
	if found == 0 || err != nil {
		return err
	}
	return g.report(unix.AT_FDCWD, path, path, found)
}

// enough is how many of a file's matches need counting.
func (g *search) enough() int {
	if g.mode == modeCount {
		return math.MaxInt
	}
	return 1
}

// chosen names the files of a directory that are to be searched.
func (g *search) chosen(d *directory) []string {
	names := make([]string, 0, len(d.entries))
	for _, e := range d.entries {
		if e.Type().IsRegular() && g.filter.admits(d, e.Name()) {
			names = append(names, e.Name())
		}
	}
	return names
}

// report adds a file that has matches to the page.
func (g *search) report(dir int, name, path string, found int) error {
	switch {
	case g.mode == modeContent:
		file, err := openRaw(dir, name)
		if err != nil {
			return err
		}
		defer closeFD(int(file))
		return g.showMatches(file, g.show(path))
	case g.page.skips():
	case g.mode == modeCount:
		g.page.add(fmt.Sprintf("%s:%d", g.show(path), found), 0)
	default:
		g.page.add(g.show(path), 0)
	}
	return nil
}
