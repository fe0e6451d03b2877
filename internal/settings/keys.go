package settings

import (
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Key is the way to one value.
type Key []string

// Pattern matches keys. Each of its parts is a glob for one name.
type Pattern []string

// Patterns splits dotted patterns. A part that is $PWD stands for workspace.
func Patterns(workspace string, dotted ...string) []Pattern {
	var patterns []Pattern
	for _, s := range dotted {
		parts := strings.Split(s, ".")
		if i := slices.Index(parts, "$PWD"); i >= 0 {
			parts[i] = `\` + strings.Join(strings.Split(workspace, ""), `\`)
		}
		patterns = append(patterns, parts)
	}
	return patterns
}

// Find returns the keys in doc that match, in a steady order.
func Find(doc Doc, patterns []Pattern) []Key {
	var keys []Key
	for _, pattern := range patterns {
		keys = append(keys, find(doc, pattern, nil)...)
	}
	return keys
}

func find(value any, pattern Pattern, at Key) []Key {
	if len(pattern) == 0 {
		return []Key{at}
	}
	table, _ := value.(Doc)
	// A slash is nothing special in a name.
	flat := func(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
	var keys []Key
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if doublestar.MatchUnvalidated(flat(pattern[0]), flat(name)) {
			keys = append(keys, find(table[name], pattern[1:], append(slices.Clip(at), name))...)
		}
	}
	return keys
}

// Get returns the value at key, or nil.
func Get(doc Doc, key Key) any {
	var value any = doc
	for _, name := range key {
		table, _ := value.(Doc)
		value = table[name]
	}
	return value
}

// Put sets the value at key, and makes tables of whatever is on the way.
func Put(doc Doc, key Key, value any) {
	for _, name := range key[:len(key)-1] {
		next, ok := doc[name].(Doc)
		if !ok {
			next = Doc{}
			doc[name] = next
		}
		doc = next
	}
	doc[key[len(key)-1]] = value
}

// Delete removes the value at key, and the tables that this leaves empty.
func Delete(doc Doc, key Key) {
	if len(key) > 1 {
		next, ok := doc[key[0]].(Doc)
		if !ok {
			return
		}
		if Delete(next, key[1:]); len(next) > 0 {
			return
		}
	}
	delete(doc, key[0])
}

// Only returns a copy of what matches.
func Only(doc Doc, patterns []Pattern) Doc {
	kept := Doc{}
	for _, key := range Find(doc, patterns) {
		Put(kept, key, clone(Get(doc, key)))
	}
	return kept
}

// Except returns a copy without what matches.
func Except(doc Doc, patterns []Pattern) Doc {
	rest := Clone(doc)
	for _, key := range Find(doc, patterns) {
		Delete(rest, key)
	}
	return rest
}

// MapAt replaces, in place, the strings that match. A list on the way, or at the
// end, stands for each of its items.
func MapAt(doc Doc, patterns []Pattern, change func(string) string) {
	for _, pattern := range patterns {
		mapAt(doc, pattern, change)
	}
}

func mapAt(value any, pattern Pattern, change func(string) string) any {
	switch value := value.(type) {
	case string:
		if len(pattern) == 0 {
			return change(value)
		}
	case []any:
		// Clones of a document share their lists.
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = mapAt(clone(item), pattern, change)
		}
		return list
	case Doc:
		if len(pattern) > 0 {
			for _, key := range find(value, pattern[:1], nil) {
				value[key[0]] = mapAt(value[key[0]], pattern[1:], change)
			}
		}
	}
	return value
}
