package policy

import (
	"fmt"
	"math"
	"strings"
)

// Canonical returns a key's usual name.
func Canonical(key string) string {
	if key == "vm.user" {
		return "user"
	}
	return key
}

func findField(fields []field, key string) (field, bool) {
	key = Canonical(key)
	for _, f := range fields {
		if f.key == key {
			return f, true
		}
	}
	return field{}, false
}

// isSection reports whether key is a table of keys, such as "network".
func isSection(fields []field, key string) bool {
	for _, f := range fields {
		if strings.HasPrefix(f.key, key+".") {
			return true
		}
	}
	return false
}

func unknownKey(fields []field, key string) error {
	return fmt.Errorf("unknown key %s\nremove it or correct it; the nearest valid key is %s", quote(key), nearestKey(fields, key))
}

// nearestKey also finds a key that is spelt well but is in the wrong section.
func nearestKey(fields []field, key string) string {
	const longest = 64
	key = strings.ToLower(key[:min(len(key), longest)])
	leaf := key[strings.LastIndex(key, ".")+1:]
	nearest, best := "", math.MaxInt
	consider := func(candidate string, score int) {
		if score < best {
			nearest, best = candidate, score
		}
	}
	for _, f := range fields {
		section, name, _ := strings.Cut(f.key, ".")
		consider(f.key, distance(key, f.key))
		consider(section, distance(key, section))
		if leaf == name || strings.HasPrefix(key, f.key) {
			consider(f.key, 2)
		}
	}
	return nearest
}

// distance counts the single-byte edits that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
