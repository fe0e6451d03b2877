package ignore

import "strings"

// Git's patterns differ from other globs: they match bytes, have named classes and
// have no braces. Both matchers go back only to the last star, so none takes
// exponential time.

func matchPath(parts, names []string) bool {
	p, n, star, resume := 0, 0, -1, 0
	for n < len(names) {
		switch {
		case p < len(parts) && len(parts[p]) > 1 && strings.Trim(parts[p], "*") == "":
			if p++; p == len(parts) {
				return true
			}
			star, resume = p, n
		case p < len(parts) && matchName(parts[p], names[n]):
			p, n = p+1, n+1
		case star >= 0:
			resume++
			p, n = star, resume
		default:
			return false
		}
	}
	return p == len(parts)
}

func matchName(glob, name string) bool {
	g, n, star, resume := 0, 0, -1, 0
	for n < len(name) {
		if g < len(glob) && glob[g] == '*' {
			g++
			star, resume = g, n
		} else if size, ok := matchByte(glob[g:], name[n]); ok {
			g, n = g+size, n+1
		} else if star >= 0 {
			resume++
			g, n = star, resume
		} else {
			return false
		}
	}
	return strings.Trim(glob[g:], "*") == ""
}

// matchByte matches the first element of a glob, and returns that element's size.
func matchByte(glob string, b byte) (size int, ok bool) {
	switch {
	case glob == "":
		return 0, false
	case glob[0] == '[':
		return matchClass(glob, b)
	case glob[0] == '\\':
		return 2, len(glob) > 1 && glob[1] == b
	}
	return 1, glob[0] == '?' || glob[0] == b
}

// matchClass matches a bracket expression. A malformed one has no size, and matches nothing.
func matchClass(glob string, b byte) (size int, ok bool) {
	i := 1
	negated := i < len(glob) && (glob[i] == '!' || glob[i] == '^')
	if negated {
		i++
	}
	literal := func() byte {
		if glob[i] == '\\' && i+1 < len(glob) {
			i++
		}
		i++
		return glob[i-1]
	}
	for first := i; i < len(glob); {
		if glob[i] == ']' && i > first {
			return i + 1, ok != negated
		}
		if inner, _, closed := strings.Cut(glob[i:], "]"); closed && len(inner) > 2 && strings.HasPrefix(inner, "[:") && strings.HasSuffix(inner, ":") {
			ranges := namedClass(inner[2 : len(inner)-1])
			if ranges == "" {
				return 0, false
			}
			for ; ranges != ""; ranges = ranges[2:] {
				ok = ok || ranges[0] <= b && b <= ranges[1]
			}
			i += len(inner) + 1
			continue
		}
		low := literal()
		if ok = ok || low == b; i+1 < len(glob) && glob[i] == '-' && glob[i+1] != ']' {
			i++
			high := literal()
			ok = ok || low <= b && b <= high
		}
	}
	return 0, false
}

// namedClass returns the ends of a class's ranges, in pairs.
func namedClass(name string) string {
	for _, class := range [...][2]string{
		{"alnum", "09AZaz"}, {"alpha", "AZaz"}, {"blank", "  \t\t"}, {"cntrl", "\x00\x1f\x7f\x7f"},
		{"digit", "09"}, {"graph", "!~"}, {"lower", "az"}, {"print", " ~"},
		{"punct", "!/:@[`{~"}, {"space", "  \t\n\r\r"}, {"upper", "AZ"}, {"xdigit", "09AFaf"},
	} {
		if class[0] == name {
			return class[1]
		}
	}
	return ""
}
