package guard

import (
	"maps"
	"slices"
	"strings"
)

// fields is the stored format: a version, then key=value items, each ended by a
// NUL, then an empty item. Unlike JSON, it keeps every byte of a path.
type fields map[string][]string

const formatVersion = "paddock-guard 1\x00"

func (f fields) encode() []byte {
	data := append(make([]byte, 0, 4096), formatVersion...)
	for _, key := range slices.Sorted(maps.Keys(f)) {
		for _, value := range f[key] {
			data = append(append(append(append(data, key...), '='), value...), 0)
		}
	}
	return append(data, 0)
}

func decodeFields(data []byte) (fields, bool) {
	rest, ok := strings.CutPrefix(string(data), formatVersion)
	f := fields{}
	for ok {
		var item string
		if item, rest, ok = strings.Cut(rest, "\x00"); ok && item == "" {
			return f, true
		}
		key, value, _ := strings.Cut(item, "=")
		f[key] = append(f[key], value)
	}
	return nil, false
}
