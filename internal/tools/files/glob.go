package files

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
)

const (
	globFiles = 200
	// Sorting by time holds every file up to the page's end, so both are bounded.
	mostGlobOffset = 100_000
	mostGlobFiles  = 100_000
)

type datedFile struct {
	path     string
	modified int64
}

// newest keeps the newest files of any number.
type newest struct {
	files []datedFile
	keep  int
}

func (n *newest) add(f datedFile) {
	if n.files = append(n.files, f); len(n.files) >= 2*n.keep {
		n.settle()
	}
}

func (n *newest) settle() {
	slices.SortFunc(n.files, func(a, b datedFile) int {
		return cmp.Or(cmp.Compare(b.modified, a.modified), strings.Compare(a.path, b.path))
	})
	n.files = n.files[:min(len(n.files), n.keep)]
}

func checkGlob(argument, glob string) error {
	if len(glob) > mostPath || !doublestar.ValidatePattern(glob) {
		return rejected("argument %q is not a valid glob\nclose each [ and {, or put a backslash before it", argument)
	}
	return nil
}

// bracketed finds a name in brackets, or an escaped character, which must be passed over.
var bracketed = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\.|\[+[\w.-]+\]+`) })

// orLiteralBrackets lets [id] match itself too, because web frameworks name routes so.
func orLiteralBrackets(glob string) string {
	return bracketed().ReplaceAllStringFunc(glob, func(found string) string {
		if found[0] != '[' {
			return found
		}
		return "{" + found + "," + strings.NewReplacer("[", `\[`, "]", `\]`).Replace(found) + "}"
	})
}

func (c *call) globFiles() (Reply, error) {
	if err := checkGlob("pattern", c.pattern); err != nil {
		return Reply{}, err
	}
	// The walk starts at the directories that the pattern spells out.
	base, pattern := doublestar.SplitPattern(c.pattern)
	if c.path != "" && !strings.HasPrefix(base, "/") && !hostpath.Within(base, "~") {
		base = c.path + "/" + base
	}
	root, err := c.locate(base, false)
	if err != nil {
		return Reply{}, err
	}
	pattern = orLiteralBrackets(pattern)
	var ignored string
	p := c.newPage(globFiles)
	found := newest{keep: c.offset + min(p.left, mostGlobFiles) + 1}
	p.left = min(p.left, mostGlobFiles)
	w := walker{call: c, visit: func(d *directory) bool {
		for _, e := range d.entries {
			var stat unix.Stat_t
			if !e.IsDir() && doublestar.MatchUnvalidated(pattern, d.rel+e.Name()) &&
				unix.Fstatat(d.fd, e.Name(), &stat, unix.AT_SYMLINK_NOFOLLOW) == nil {
				found.add(datedFile{d.path + e.Name(), stat.Mtim.Nano()})
			}
		}
		for _, e := range d.ignored {
			if ignored == "" && !e.IsDir() && doublestar.MatchUnvalidated(pattern, d.rel+e.Name()) {
				ignored = d.path + e.Name()
			}
		}
		return true
	}}
	if !strings.Contains(pattern, "**") {
		w.depth = strings.Count(pattern, "/") + 1
	}
	if err := w.walk(root); err != nil {
		return Reply{}, c.explain(err, root, false)
	}
	found.settle()
	for _, f := range found.files {
		if !p.skips() && !p.add(c.show(f.path), 0) {
			break
		}
	}
	p.noteUnreadable(w.unreadable)
	none := "no files match"
	if ignored != "" {
		none += ", except what git's ignore rules leave out, such as " + c.show(ignored) + "\nread it by name, or list such files with bash"
	} else if w.depth == 1 {
		none += "\nto look in subdirectories too, put **/ before the name"
	}
	return p.reply("files", none), nil
}
