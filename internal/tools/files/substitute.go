package files

import "bytes"

// substitution replaces text as read shows it, in a file as it is.
type substitution struct {
	// view is data without the CR of each CRLF, unless the old text spells out a CR.
	data, view []byte
	old, fresh []byte
}

func newSubstitution(data []byte, old, fresh string) *substitution {
	s := &substitution{data: data, view: data, old: []byte(old), fresh: []byte(fresh)}
	crlf, lf := []byte("\r\n"), []byte("\n")
	if !bytes.Contains(s.old, []byte("\r")) && bytes.Contains(data, crlf) {
		s.view, s.fresh = bytes.ReplaceAll(data, crlf, lf), bytes.ReplaceAll(s.fresh, crlf, lf)
	}
	return s
}

func newlines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// places counts the matches, and gives the lines of the first few. With overlapping,
// "aa" is twice in "aaa", since either may be the one that was meant.
func (s *substitution) places(overlapping bool) (found int, lines []int) {
	for from := 0; ; found++ {
		at := bytes.Index(s.view[from:], s.old)
		if at < 0 {
			return found, lines
		}
		if at += from; found < mostPlaces {
			lines = append(lines, 1+newlines(s.view[:at]))
		}
		// Only for the first few, because it can take quadratic time.
		if from = at + len(s.old); overlapping && found < mostPlaces {
			from = at + 1
		}
	}
}

// apply replaces every match, unless the result would be longer than most.
func (s *substitution) apply(most int) ([]byte, bool) {
	// What both texts share is copied from the file, so that mixed endings stay.
	before, after := 0, 0
	shorter := min(len(s.old), len(s.fresh))
	for before < shorter && s.old[before] == s.fresh[before] {
		before++
	}
	for before+after < shorter && s.old[len(s.old)-1-after] == s.fresh[len(s.fresh)-1-after] {
		after++
	}
	withLF := s.fresh[before : len(s.fresh)-after]
	withCRLF := bytes.ReplaceAll(withLF, []byte("\n"), []byte("\r\n"))

	out := make([]byte, 0, len(s.data)+len(withCRLF))
	rest := s.data
	// take returns the bytes of the file behind the next n of the view.
	take := func(n int) []byte {
		if len(s.view) != len(s.data) {
			for i := 0; i < n; i++ {
				if rest[i] == '\r' && i+1 < len(rest) && rest[i+1] == '\n' {
					n++
				}
			}
		}
		taken := rest[:n]
		rest = rest[n:]
		return taken
	}
	lineEnd, crlf := -1, false
	for view := s.view; len(out) <= most; {
		at := bytes.Index(view, s.old)
		if at < 0 {
			return append(out, rest...), len(out)+len(rest) <= most
		}
		out = append(out, take(at+before)...)
		if here := len(s.data) - len(rest); here > lineEnd && len(s.view) != len(s.data) {
			lineEnd, crlf = endOfLine(s.data, here)
		}
		if crlf {
			out = append(out, withCRLF...)
		} else {
			out = append(out, withLF...)
		}
		take(len(s.old) - before - after)
		out, view = append(out, take(after)...), view[at+len(s.old):]
	}
	return nil, false
}

// endOfLine finds where the line at a position ends, and whether with CRLF. A last
// line without an ending takes after the one before it.
func endOfLine(data []byte, position int) (end int, crlf bool) {
	if n := bytes.IndexByte(data[position:], '\n'); n >= 0 {
		return position + n, bytes.HasSuffix(data[:position+n], []byte("\r"))
	}
	return len(data), bytes.HasSuffix(data[:bytes.LastIndexByte(data, '\n')+1], []byte("\r\n"))
}
