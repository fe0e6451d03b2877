// Package text makes untrusted text safe to show, and user-saved text easy to read.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape returns s as one line that cannot act on a terminal. Control and
// formatting characters, and bytes that are not UTF-8, become Go escapes.
func Escape(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			quoted := strconv.QuoteRuneToASCII(r)
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return out.String()
}

// EscapeExcept is Escape that leaves the ASCII characters in kept as they are.
func EscapeExcept(s, kept string) string {
	var out strings.Builder
	for {
		i := strings.IndexAny(s, kept)
		if i < 0 {
			return out.String() + Escape(s)
		}
		out.WriteString(Escape(s[:i]) + s[i:i+1])
		s = s[i+1:]
	}
}

// Message returns the lines of one message, after a program's prefix. Later lines are
// indented, so untrusted text can neither act on the terminal nor pass for another message.
func Message(prefix, message string) string {
	indent := "\n" + strings.Repeat(" ", len(prefix))
	return prefix + strings.ReplaceAll(EscapeExcept(strings.TrimRight(message, "\n"), "\n"), "\n", indent) + "\n"
}

// Shell returns s as one shell word, for a command that the user may paste.
func Shell(s string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@%+=:,./_-", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	if escaped := Escape(s); escaped != s {
		var out strings.Builder
		for _, b := range []byte(s) {
			if b < ' ' || b > '~' || b == '\'' || b == '\\' {
				fmt.Fprintf(&out, `\%03o`, b)
			} else {
				out.WriteByte(b)
			}
		}
		return "$'" + out.String() + "'"
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// ErrUTF16 reports a file that an editor saved as UTF-16.
var ErrUTF16 = errors.New("the file is saved as UTF-16; save it as UTF-8")

// Normalize returns a saved text file without its byte-order mark, and with
// every line ending as "\n".
func Normalize(data []byte) ([]byte, error) {
	marked := bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
	unmarked := len(data) >= 4 && (data[0] == 0 && data[2] == 0 || data[1] == 0 && data[3] == 0)
	if marked || unmarked {
		return nil, ErrUTF16
	}
	data = bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(data, []byte("\r"), []byte("\n")), nil
}

// NameRule says how to write a name that IsName accepts.
const NameRule = "use up to 63 letters, digits, dots, dashes and underscores, starting with a letter or digit"

// IsName reports whether a sandbox's or a volume's name can serve as a file name and as a shell word.
func IsName(name string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return name != "" && len(name) <= 63 && strings.Trim(name, alphanumeric+"._-") == "" && strings.Contains(alphanumeric, name[:1])
}
