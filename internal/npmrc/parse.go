package npmrc

import (
	"encoding/json"
	"strings"
)

// entry is one setting, with its variables expanded.
type entry struct {
	key, value string
	line       int
	// unset names a variable that it uses and the host lacks.
	unset string
}

// entries reads normalised text as npm's ini parser does. The last value of a key
// wins, and takes the place of the first.
func entries(data string, getenv func(string) string) []entry {
	var all []entry
	index := map[string]int{}
	for i, line := range strings.Split(data, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if line[0] == '[' && strings.HasSuffix(line, "]") {
			break // npm looks at nothing in a section, and a section never ends
		}
		key, value, ok := strings.Cut(line, "=")
		if !ok {
			value = "true"
		}
		e := entry{line: i + 1}
		e.key = e.expand(unquote(key), getenv)
		e.value = strings.TrimSpace(e.expand(unquote(value), getenv))
		if at, ok := index[e.key]; ok {
			all[at] = e
			continue
		}
		index[e.key] = len(all)
		all = append(all, e)
	}
	return all
}

// unquote takes away quotes, or else a trailing comment.
func unquote(s string) string {
	s = strings.TrimSpace(s)
	if !quoted(s) {
		var out strings.Builder
		for i := 0; i < len(s) && s[i] != ';' && s[i] != '#'; i++ {
			if s[i] == '\\' && i+1 < len(s) && strings.IndexByte(`\;#`, s[i+1]) >= 0 {
				i++
			}
			out.WriteByte(s[i])
		}
		if s = strings.TrimSpace(out.String()); !quoted(s) {
			return s
		}
	}
	var decoded string
	if s[0] == '"' && json.Unmarshal([]byte(s), &decoded) == nil {
		return decoded
	}
	return s[1 : len(s)-1]
}

func quoted(s string) bool {
	return len(s) >= 2 && (s[0] == '"' || s[0] == '\'') && s[len(s)-1] == s[0]
}

// expand replaces ${NAME}, and ${NAME?}, which may be unset.
func (e *entry) expand(s string, getenv func(string) string) string {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(s, "${")
		name, after, ok := strings.Cut(rest, "}")
		if !ok {
			return out.String() + s
		}
		s = after
		if literal, escaped := strings.CutSuffix(before, `\`); escaped {
			out.WriteString(literal + "${" + name + "}")
			continue
		}
		name, optional := strings.CutSuffix(name, "?")
		value := getenv(name)
		if value == "" && !optional {
			e.unset = name
		}
		out.WriteString(before + value)
	}
}
