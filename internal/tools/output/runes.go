package output

import "unicode/utf8"

// First returns the first n characters of p.
func First(p []byte, n int) []byte {
	end := 0
	for ; n > 0 && end < len(p); n-- {
		_, size := utf8.DecodeRune(p[end:])
		end += size
	}
	return p[:end]
}

func last(p []byte, n int) []byte {
	start := len(p)
	for ; n > 0 && start > 0; n-- {
		_, size := utf8.DecodeLastRune(p[:start])
		start -= size
	}
	return p[start:]
}

// lastBytes returns at most n bytes, from the start of a character on.
func lastBytes(p []byte, n int) []byte {
	p = p[max(0, len(p)-n):]
	for len(p) > 0 && !utf8.RuneStart(p[0]) {
		p = p[1:]
	}
	return p
}

// wholeRunes leaves out a last character that is not complete yet.
func wholeRunes(p []byte) []byte {
	for i := len(p) - 1; i >= max(0, len(p)-utf8.UTFMax); i-- {
		if utf8.RuneStart(p[i]) {
			if !utf8.FullRune(p[i:]) {
				return p[:i]
			}
			break
		}
	}
	return p
}
