package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock/paddock/internal/text"
)

// Parse reads one layer from TOML. Every value's Origin holds layer, source and
// the value's own line.
func Parse(data []byte, layer, source string) (*Policy, error) {
	data, err := normalizeFile(data, source)
	if err != nil {
		return nil, err
	}
	// The parser below has positions, but only the decoder knows all of TOML's
	// rules, such as that no key is defined twice.
	if err := toml.Unmarshal(data, new(map[string]any)); err != nil {
		return nil, SyntaxError(err, data, source)
	}
	p := new(Policy)
	d := decoder{fields: p.fields(), layer: layer, source: source, user: &p.Isolation.User}
	for offset, b := range data {
		if b == '\n' {
			d.newlines = append(d.newlines, uint32(offset))
		}
	}
	if err := d.document(data); err != nil {
		return nil, err
	}
	return p, nil
}

// SyntaxError words what the TOML decoder has said of a file, with its line and the fix.
func SyntaxError(err error, data []byte, source string) error {
	fix := "correct the line; a string needs quotes, and a key may appear only once"
	where := Origin{Source: source}
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		where.Line, _ = decodeErr.Position()
		// Text pasted from a web page looks right, so say what cannot be seen.
		if lines := strings.Split(string(data), "\n"); where.Line >= 1 && where.Line <= len(lines) {
			line := []rune(lines[where.Line-1])
			if i := slices.IndexFunc(line, isLookalike); i >= 0 {
				fix = fmt.Sprintf("the line holds %U; retype it with plain spaces and straight quotes", line[i])
			} else if strings.HasPrefix(string(line), "```") {
				fix = "remove the lines of backticks, which belong to the page that this was copied from"
			}
		}
	}
	return fmt.Errorf("%s: not valid TOML: %s\n%s",
		text.Escape(where.String()), text.Escape(strings.TrimPrefix(err.Error(), "toml: ")), fix)
}

func isLookalike(r rune) bool {
	return r > unicode.MaxASCII && unicode.In(r, unicode.Zs, unicode.Cf, unicode.Pi, unicode.Pf)
}
