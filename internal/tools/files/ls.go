package files

import (
	"io/fs"
	"os"
	"slices"
)

const listEntries = 500

func (c *call) ls() (Reply, error) {
	root, err := c.locate(c.path, false)
	if err != nil {
		return Reply{}, err
	}
	p := c.newPage(listEntries)
	w := walker{call: c, depth: 1, visit: func(d *directory) bool {
		if c.all {
			d.entries, d.ignored = append(d.entries, d.ignored...), nil
			slices.SortFunc(d.entries, byName)
		}
		for _, e := range d.entries {
			if !p.skips() && !p.add(describeEntry(d, e), 0) {
				break
			}
		}
		if len(d.ignored) > 0 {
			p.note("%s left out by git's ignore rules", count(len(d.ignored), "name"))
		}
		return true
	}}
	if err := w.walk(root); err != nil {
		return Reply{}, c.explain(err, root, false)
	}
	return p.reply("entries", "nothing to list in "+c.show(root)), nil
}

func describeEntry(d *directory, e fs.DirEntry) string {
	name := quoteOdd(e.Name())
	if e.IsDir() {
		return name + "/"
	}
	if e.Type()&fs.ModeSymlink != 0 {
		if target, err := os.Readlink(d.path + e.Name()); err == nil {
			return name + " -> " + quoteOdd(target)
		}
	}
	return name
}
