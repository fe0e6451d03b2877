package store

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

// SQLite's text holds any bytes, and PostgreSQL's neither NUL nor what is not UTF-8. There such a byte is stored as
// this character, which Unicode keeps for a program's own use, and two hexadecimal digits. So are its own bytes.
const escape = "\uFDD0"

func escapeText(s string) string {
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 && !strings.Contains(s, escape) {
		return s
	}
	var out []byte
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == 0 || r == utf8.RuneError && size == 1 || s[:size] == escape {
			size = 1
			out = hex.AppendEncode(append(out, escape...), []byte{s[0]})
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(out)
}

func unescapeText(s string) string {
	if !strings.Contains(s, escape) {
		return s
	}
	var out []byte
	for {
		before, rest, found := strings.Cut(s, escape)
		if out = append(out, before...); !found {
			return string(out)
		}
		if one, err := hex.DecodeString(rest[:min(2, len(rest))]); err == nil && len(one) == 1 {
			out, s = append(out, one...), rest[2:]
		} else {
			out, s = append(out, escape...), rest
		}
	}
}
