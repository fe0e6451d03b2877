package settings

import (
	"encoding/json"
	"slices"
)

// Clone returns a copy that shares no table with doc, and is never nil.
func Clone(doc Doc) Doc {
	copied := make(Doc, len(doc))
	for name, value := range doc {
		copied[name] = clone(value)
	}
	return copied
}

func clone(value any) any {
	if table, ok := value.(Doc); ok {
		return Clone(table)
	}
	return value // no function here changes a list in place
}

// Equal compares values by content, whichever format they were read from.
func Equal(a, b any) bool { return fingerprint(a) == fingerprint(b) }

func fingerprint(value any) string {
	data, _ := json.Marshal(value) // only TOML's nan and inf fail, and they may pass for equal
	return string(data)
}

// Over lays top over doc. Tables merge, and a list gains top's items at its front.
func Over(doc, top Doc) Doc {
	merged := Clone(doc)
	for name, value := range top {
		switch value := value.(type) {
		case Doc:
			below, _ := merged[name].(Doc)
			merged[name] = Over(below, value)
		case []any:
			below, _ := merged[name].([]any)
			merged[name] = append(slices.Clip(value), without(below, value)...)
		default:
			merged[name] = value
		}
	}
	return merged
}

// Minus undoes Over: it leaves the keys and the list items that top lacks.
func Minus(doc, top Doc) Doc {
	rest := Clone(doc)
	for name, value := range top {
		delete(rest, name)
		switch value := value.(type) {
		case Doc:
			below, _ := doc[name].(Doc)
			if left := Minus(below, value); len(left) > 0 {
				rest[name] = left
			}
		case []any:
			below, _ := doc[name].([]any)
			if left := without(below, value); len(left) > 0 {
				rest[name] = left
			}
		}
	}
	return rest
}

func without(list, unwanted []any) []any {
	known := make(map[string]bool, len(unwanted))
	for _, item := range unwanted {
		known[fingerprint(item)] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(item any) bool { return known[fingerprint(item)] })
}

// MapStrings returns a copy of doc with change applied to each string value.
func MapStrings(doc Doc, change func(string) string) Doc {
	mapped := make(Doc, len(doc))
	for name, value := range doc {
		mapped[name] = mapStrings(value, change)
	}
	return mapped
}

func mapStrings(value any, change func(string) string) any {
	switch value := value.(type) {
	case string:
		return change(value)
	case Doc:
		return MapStrings(value, change)
	case []any:
		list := slices.Clone(value)
		for i, item := range list {
			list[i] = mapStrings(item, change)
		}
		return list
	}
	return value
}
