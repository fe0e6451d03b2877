package policy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

const blanks = " \t"

// ParseDotenv reads NAME=VALUE lines. Values are plain: nothing in them is
// expanded. Errors quote nothing from the file, since any line may be a secret.
func ParseDotenv(data []byte, source string) (map[string]string, error) {
	data, err := normalizeFile(data, source)
	if err != nil {
		return nil, err
	}
	whole := string(data)
	vars := map[string]string{}
	for rest := whole; ; {
		rest = strings.TrimLeft(rest, blanks+"\n")
		if rest == "" {
			return vars, nil
		}
		if rest[0] == '#' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		name, value, after, err := cutAssignment(rest)
		if err != nil {
			line := 1 + strings.Count(whole[:len(whole)-len(rest)], "\n")
			return nil, fmt.Errorf("%s:%d: %w", text.Escape(source), line, err)
		}
		vars[name], rest = value, after
	}
}

// cutAssignment takes one NAME=VALUE, which may span lines, off the front of s.
func cutAssignment(s string) (name, value, rest string, err error) {
	name, s, ok := strings.Cut(s, "=")
	if !ok || strings.Contains(name, "\n") {
		return "", "", "", errors.New("the line has no =\nwrite NAME=VALUE, and put a value of several lines in quotes")
	}
	name = strings.TrimRight(name, blanks)
	if after, ok := strings.CutPrefix(name, "export"); ok && strings.IndexAny(after, blanks) == 0 {
		name = strings.TrimLeft(after, blanks)
	}
	if !isEnvName(name) {
		return "", "", "", errors.New("the variable's name is not valid\nuse letters, digits and _, and do not start with a digit")
	}
	if quoted := strings.TrimLeft(s, blanks); strings.HasPrefix(quoted, `"`) || strings.HasPrefix(quoted, "'") {
		if value, s, ok = cutQuoted(quoted); !ok {
			return "", "", "", errors.New("the quote is never closed\nadd the closing quote")
		}
		var tail string
		tail, rest, _ = strings.Cut(s, "\n")
		if tail = strings.TrimLeft(tail, blanks); tail != "" && tail[0] != '#' {
			return "", "", "", errors.New("text follows the closing quote\nput the whole value inside one pair of quotes")
		}
	} else {
		value, rest, _ = strings.Cut(s, "\n")
		// As in a shell, a # inside a word belongs to the word.
		value, _, _ = strings.Cut(value, " #")
		value, _, _ = strings.Cut(value, "\t#")
		value = strings.Trim(value, blanks)
	}
	value, err = parseEnvValue(value)
	return name, value, rest, err
}

// cutQuoted takes a quoted value off the front of s. Only double quotes know
// escapes, and an unknown one stays as written, as Windows paths need.
func cutQuoted(s string) (value, rest string, closed bool) {
	if s[0] == '\'' {
		return strings.Cut(s[1:], "'")
	}
	const escapes, meanings = `nrt"\$`, "\n\r\t\"\\$"
	var out strings.Builder
	for i := 1; i < len(s); i++ {
		b := s[i]
		if b == '"' {
			return out.String(), s[i+1:], true
		}
		if b == '\\' && i+1 < len(s) {
			if known := strings.IndexByte(escapes, s[i+1]); known >= 0 {
				b = meanings[known]
				i++
			}
		}
		out.WriteByte(b)
	}
	return "", "", false
}
