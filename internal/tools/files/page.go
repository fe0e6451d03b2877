package files

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"
)

// noteRoom is kept free for the notes that end a page.
const noteRoom = 300

// page collects entries until it has its number of them, or of characters.
type page struct {
	text strings.Builder
	// skip, left and room count down: entries to pass over, entries to take, characters.
	skip, left, room int
	offset, shown    int
	// more is set once an entry did not fit.
	more  bool
	cut   int64
	notes []string
}

func (c *call) newPage(limit int) *page {
	return &page{skip: c.offset, offset: c.offset, left: cmp.Or(c.limit, limit), room: max(c.maxChars-noteRoom, (c.maxChars+1)/2)}
}

// skips reports whether the next entry belongs to an earlier page, and counts it if so.
func (p *page) skips() bool {
	if p.skip == 0 {
		return false
	}
	p.skip--
	return true
}

// add takes an entry from which cut characters are already missing, and reports whether it fitted.
func (p *page) add(entry string, cut int64) bool {
	size := utf8.RuneCountInString(entry) + 1
	if p.more = p.more || p.left == 0 || size > p.room && p.shown > 0; p.more {
		return false
	}
	if size > p.room {
		// The first entry is always taken, so that paging moves on.
		entry, cut = string([]rune(entry)[:p.room-1]), cut+int64(size-p.room)
	}
	p.text.WriteString(entry + "\n")
	p.left, p.room, p.shown, p.cut = p.left-1, p.room-size, p.shown+1, p.cut+cut
	return true
}

func (p *page) note(format string, args ...any) {
	p.notes = append(p.notes, "["+fmt.Sprintf(format, args...)+"]")
}

// reply ends the page. Its entries are called what, and none is the text if there are none.
func (p *page) reply(what, none string) Reply {
	reply := Reply{CutChars: p.cut}
	switch passed := p.offset - p.skip; {
	case p.shown == 0 && passed > 0:
		fmt.Fprintf(&p.text, "offset %d is past the last of the %s (%d in all)\nuse a smaller offset\n", p.offset, what, passed)
	case p.shown == 0:
		p.text.WriteString(none + "\n")
	}
	if p.cut > 0 {
		p.note("%s cut from long lines; bash can show them whole", count(p.cut, "character"))
	}
	if p.more {
		reply.NextOffset = int64(p.offset + p.shown)
		p.note("more %s follow; continue with offset=%d", what, reply.NextOffset)
	}
	reply.Text = strings.TrimSuffix(p.text.String()+strings.Join(p.notes, "\n"), "\n")
	return reply
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
