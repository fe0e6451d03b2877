package wire

import (
	"crypto/rand"
	"maps"
	"slices"
	"time"
	"unicode/utf8"
)

// NewID returns an identifier that cannot be guessed, such as "agent_" and 26 letters and digits.
func NewID(prefix string) string { return prefix + "_" + rand.Text() }

// Now is the time as the store keeps it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// Page is one page of a list.
type Page[T any] struct {
	Data     []T     `json:"data"`
	NextPage *string `json:"next_page"`
}

// Deleted answers a delete.
type Deleted struct {
	ID   string `json:"id"`
	Type string `json:"type"`
}

// Metadata is a client's own labels on an object.
type Metadata map[string]string

// MetadataPatch sets keys. A null removes one.
type MetadataPatch map[string]*string

// Patched returns a copy with the patch applied, within the API's limits. It is never nil.
func (m Metadata) Patched(patch MetadataPatch) (Metadata, error) {
	const mostPairs, mostKey, mostValue = 16, 64, 512
	patched := Metadata{}
	maps.Copy(patched, m)
	for _, key := range slices.Sorted(maps.Keys(patch)) {
		value := patch[key]
		switch {
		case value == nil:
			delete(patched, key)
		case key == "" || utf8.RuneCountInString(key) > mostKey:
			return nil, Invalid("metadata: the key %.80q must have 1 to %d characters", key, mostKey)
		case utf8.RuneCountInString(*value) > mostValue:
			return nil, Invalid("metadata: the value of %q has more than %d characters", key, mostValue)
		default:
			patched[key] = *value
		}
	}
	if len(patched) > mostPairs {
		return nil, Invalid("metadata: at most %d pairs are allowed", mostPairs)
	}
	return patched, nil
}

// CheckLength bounds a text, in characters.
func CheckLength(field, text string, least, most int) error {
	switch n := utf8.RuneCountInString(text); {
	case n == 0 && least > 0:
		return Invalid("%s: is required", field)
	case n < least || n > most:
		return Invalid("%s: must have %d to %d characters, and has %d", field, least, most, n)
	}
	return nil
}
