package look

import (
	"encoding/hex"
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/server/wire"
)

const mostPath = 4096

// Escape makes a name safe to show, and fit for JSON, without losing a byte of it.
func Escape(name string) string {
	var out strings.Builder
	for len(name) > 0 {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError || r == '\\' || !unicode.IsPrint(r) {
			for _, b := range []byte(name[:size]) {
				fmt.Fprintf(&out, `\x%02x`, b)
			}
		} else {
			out.WriteString(name[:size])
		}
		name = name[size:]
	}
	return out.String()
}

// parse undoes Escape, and only then judges the path.
func parse(given string) (string, error) {
	pieces := strings.Split(given, `\`)
	for i, piece := range pieces[1:] {
		b, err := hex.DecodeString(piece[min(1, len(piece)):min(3, len(piece))])
		if err != nil || len(b) != 1 || piece[0] != 'x' {
			return "", wire.Invalid(`path: a backslash must start a byte such as \x0a; write the backslash itself as \x5c`)
		}
		pieces[i+1] = string(b) + piece[3:]
	}
	at := strings.Join(pieces, "")
	if !path.IsAbs(at) || path.Clean(at) != at || len(at) > mostPath || strings.Contains(at, "\x00") {
		return "", wire.Invalid("path: must be such as /workspace/src, of at most %d bytes, with no .. and no / at its end", mostPath)
	}
	return at, nil
}
