// Package secret holds real values on the host side. It gives each a
// placeholder, reads it again when it is old, and masks it wherever it shows.
package secret

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

const (
	// Masking a shorter value would damage ordinary text, and give the value away.
	minSize = 8
	maxSize = 16 << 10
)

var (
	// ErrNoValue reports a source that has nothing to give.
	ErrNoValue = errors.New("it has no value")
	// ErrShort reports a value that cannot be masked.
	ErrShort = errors.New("its value is shorter than 8 characters, so it cannot be masked")
)

// redacted is embedded in every type that holds a value.
type redacted struct{}

// Format keeps the value out of anything that is printed.
func (redacted) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[redacted]") }

// MarshalText keeps the value out of JSON and the like.
func (redacted) MarshalText() ([]byte, error) { return []byte("[redacted]"), nil }

// Value is a real value.
type Value struct {
	redacted
	// A pointer, because fmt prints an unexported field without asking its type.
	text *string
}

// Reveal returns the value, to be put into a request.
func (v Value) Reveal() string { return *v.text }

// parseValue takes what a source gave. Its errors never repeat that.
func parseValue(raw string) (Value, error) {
	data, err := text.Normalize([]byte(raw))
	if err != nil {
		return Value{}, errors.New("its value is saved as UTF-16\nsave it as UTF-8")
	}
	value := strings.TrimSpace(string(data))
	switch {
	case value == "":
		return Value{}, ErrNoValue
	case strings.Contains(value, "\n"):
		return Value{}, errors.New("its value has more than one line, which a header cannot hold\nmake the source give the value alone")
	case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }):
		return Value{}, errors.New("its value has a character that is not printable ASCII, which a header cannot hold\n" +
			"copy the value again as plain text")
	case len(value) < minSize:
		return Value{}, fmt.Errorf("%w\nif it is not a real secret, pass it as a plain variable with --env", ErrShort)
	case len(value) > maxSize:
		return Value{}, fmt.Errorf("its value is larger than %d KiB\nmake the source give the value alone", maxSize>>10)
	}
	return Value{text: &value}, nil
}
