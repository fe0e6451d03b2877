package files

import (
	"fmt"
	"unicode/utf8"
)

const (
	grepLineChars = 500
	// lead is how many bytes of a long line are shown before its match.
	lead = 100
)

// row is a line as grep shows it.
type row struct {
	text string
	cut  int64
}

// excerpt is a match and the lines around it, which stay on one page.
type excerpt struct {
	rows []row
	// match is the index of the matching row, and last the number of the last line.
	match, last int
}

// showMatches adds a file's matching lines to the page.
func (g *search) showMatches(file rawFile, name string) error {
	var before []row
	var open *excerpt
	shownTo := -1
	flush := func() {
		if open != nil {
			g.addExcerpt(open, open.last-len(open.rows) != shownTo)
			open, shownTo = nil, open.last
		}
	}
	defer flush()
	_, err := g.lines.begin(file.whole())
	for number := 1; err == nil && !g.page.more; number++ {
		var l line
		if l, err = g.lines.next(); err != nil {
			break
		}
		at := g.matcher.find(file, l, &g.scratch)
		if at >= 0 && !g.page.skips() {
			flush()
			text, cut := around(file, l, at)
			open = &excerpt{append(before, row{fmt.Sprintf("%s:%d:%s", name, number, text), cut}), len(before), number}
			before = nil
		} else if g.context > 0 {
			text, cut := l.shown(grepLineChars)
			if r := (row{fmt.Sprintf("%s-%d-%s", name, number, text), cut}); open != nil {
				open.rows, open.last = append(open.rows, r), number
			} else {
				before = append(before[max(len(before)+1-g.context, 0):], r)
			}
		}
		if open != nil && len(open.rows)-open.match > g.context {
			flush()
		}
	}
	return ignoreEOF(err)
}

func (g *search) addExcerpt(e *excerpt, apart bool) {
	var text []byte
	var cut int64
	if apart && g.context > 0 && g.page.shown > 0 {
		text = append(text, "--\n"...)
	}
	for _, r := range e.rows {
		text, cut = append(append(text, r.text...), '\n'), cut+r.cut
	}
	// The context must not crowd out the match.
	if match := e.rows[e.match]; g.context > 0 && g.page.shown == 0 && utf8.RuneCount(text) > g.page.room {
		g.page.note("the first match's context does not fit in max_output_chars")
		g.page.add(match.text, match.cut)
		return
	}
	g.page.add(string(text[:len(text)-1]), cut)
}

// around shows a line, or if it is long, the part where the match is.
func around(file rawFile, l line, at int) (string, int64) {
	if l.size <= grepLineChars || at < grepLineChars-lead {
		return l.shown(grepLineChars)
	}
	from := int64(at - lead)
	window := make([]byte, min(l.size-from, utf8.UTFMax*grepLineChars))
	n, _ := file.ReadAt(window, l.start+from) // it has just been read
	for window = window[:n]; len(window) > 0 && !utf8.RuneStart(window[0]); {
		window = window[1:]
	}
	text, _ := clip(window, grepLineChars)
	cut := max(characters(l.head)+l.rest-int64(utf8.RuneCountInString(text)), 0)
	return "…" + text + "… [" + count(cut, "more character") + "]", cut
}
