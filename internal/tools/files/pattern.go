package files

import (
	"bufio"
	"bytes"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const mostNeedles = 16

// matcher is a regular expression, and what lets most text be passed over without it.
type matcher struct {
	re *regexp.Regexp
	// Every match holds one of the needles, if there are any. With folded, they are
	// in lower case, and so must the text be.
	needles []needle
	folded  bool
	// exact says that finding a needle is a match.
	exact bool
}

func newMatcher(pattern string, ignoreCase bool) (*matcher, error) {
	flags, prefix := syntax.Perl, ""
	if ignoreCase {
		flags, prefix = flags|syntax.FoldCase, "(?i)"
	}
	m := new(matcher)
	tree, err := syntax.Parse(pattern, flags)
	if err == nil {
		m.re, err = regexp.Compile(prefix + pattern)
	}
	if err != nil {
		return nil, rejected("argument \"pattern\": %.300v\nuse RE2 syntax, with a backslash before each of ()[]{}.*+?|^$ that is meant literally", err)
	}
	texts := m.required(tree)
	for _, text := range texts {
		if strings.Contains(text, "\n") {
			return nil, rejected("argument \"pattern\" holds a newline, but lines are matched one at a time\nsearch for one line, and use context")
		}
		if m.folded {
			text = string(lower(nil, []byte(text)))
		}
		m.needles = append(m.needles, newNeedle(text))
	}
	m.exact = tree.Op == syntax.OpLiteral && !m.folded && slices.Equal(texts, []string{string(tree.Rune)})
	return m, nil
}

// required returns texts of which every match holds one, or nothing if it knows of none.
func (m *matcher) required(re *syntax.Regexp) (texts []string) {
	switch re.Op {
	case syntax.OpLiteral:
		fold := re.Flags&syntax.FoldCase != 0
		m.folded = m.folded || fold
		for run := range strings.FieldsFuncSeq(string(re.Rune), func(r rune) bool { return !searchable(r, fold) }) {
			if len(run) > shortest(texts) {
				texts = []string{run}
			}
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat, syntax.OpRepeat:
		if re.Op == syntax.OpRepeat && re.Min == 0 {
			return nil
		}
		for _, sub := range re.Sub {
			if other := m.required(sub); shortest(other) > shortest(texts) {
				texts = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			other := m.required(sub)
			if texts = append(texts, other...); other == nil || len(texts) > mostNeedles {
				return nil
			}
		}
	}
	return texts
}

// searchable reports whether a search for a character's bytes finds all that it matches.
// U+FFFD also matches stray bytes, and even k and s have cases outside ASCII.
func searchable(r rune, fold bool) bool {
	if fold {
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			if max(r, other) >= utf8.RuneSelf {
				return false
			}
		}
	}
	return r != utf8.RuneError
}

func shortest(texts []string) int {
	if texts == nil {
		return 0
	}
	return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
}

// find returns where in a line the first match starts, or -1. Scratch is reused between calls.
func (m *matcher) find(file io.ReaderAt, l line, scratch *[]byte) int {
	if l.size > int64(len(l.head)) {
		return m.findInLong(file, l, scratch)
	}
	at := m.firstNeedle(l.head, scratch)
	if at < 0 || m.exact {
		return at
	}
	if place := m.re.FindIndex(l.head); place != nil {
		return place[0]
	}
	return -1
}

func (m *matcher) firstNeedle(text []byte, scratch *[]byte) int {
	if m.needles == nil {
		return 0
	}
	if m.folded {
		*scratch = lower(*scratch, text)
		text = *scratch
	}
	for _, n := range m.needles {
		if at := n.index(text); at >= 0 {
			return at
		}
	}
	return -1
}

// findInLong reads again a line that is too long to hold.
func (m *matcher) findInLong(file io.ReaderAt, l line, scratch *[]byte) int {
	overlap := 0
	for _, n := range m.needles {
		overlap = max(overlap, len(n.text))
	}
	text, window := io.NewSectionReader(file, l.start, l.size), make([]byte, bufferSize+overlap)
	for from := int64(0); from < l.size; from += bufferSize {
		n, _ := text.ReadAt(window, from) // it has just been read, and a file that shrank has no match
		at := m.firstNeedle(window[:n], scratch)
		if at < 0 {
			continue
		}
		if m.exact {
			return int(from) + at
		}
		if place := m.re.FindReaderIndex(bufio.NewReader(text)); place != nil {
			return place[0]
		}
		break
	}
	return -1
}

// count counts the matching lines in whole lines of text, up to enough of them.
func (m *matcher) count(text []byte, enough int, scratch *[]byte) (found int) {
	haystack := text
	if m.folded && m.needles != nil {
		*scratch = lower(*scratch, text)
		haystack = *scratch
	}
	// Where each needle next occurs, so that no text is searched twice for one.
	var next [mostNeedles]int
	for from := 0; from < len(text) && found < enough; {
		at := from
		for i, n := range m.needles {
			if from == 0 || next[i] < from {
				if next[i] = from + n.index(haystack[from:]); next[i] < from {
					next[i] = len(text)
				}
			}
			if i == 0 || next[i] < at {
				at = next[i]
			}
		}
		if at == len(text) {
			break
		}
		start := from + bytes.LastIndexByte(text[from:at], '\n') + 1
		candidate := text[start:]
		from = len(text)
		if n := bytes.IndexByte(text[at:], '\n'); n >= 0 {
			from = at + n + 1
			candidate = bytes.TrimSuffix(text[start:from-1], []byte("\r"))
		}
		if m.exact && at+len(m.needles[0].text) <= start+len(candidate) || m.re.Match(candidate) {
			found++
		}
	}
	return found
}
