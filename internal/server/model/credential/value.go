// Package credential keeps the keys of model providers, and works out what they stand for.
package credential

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Value is a literal, a text that holds $VAR or ${VAR}, or !command. It prints as its kind alone.
type Value string

var reference = regexp.MustCompile(`\$(?:[$!]|[A-Za-z_]\w*|\{[A-Za-z_]\w*\})`)

// String never gives any of the value away, since what looks like a variable may be part of a key.
func (v Value) String() string {
	if _, is := v.command(); is {
		return "a command"
	}
	if _, err := v.expand(func(string) string { return "" }); err != nil {
		return "from variables"
	}
	return "a literal"
}

// GoString is String.
func (v Value) GoString() string { return v.String() }

func (v Value) command() (string, bool) { return strings.CutPrefix(string(v), "!") }

// ErrUnset means that there is no credential.
var ErrUnset = errors.New("it names a variable that is unset or empty; $$ stands for a plain $")

// expand leaves any other $ as it is, and does not read a variable's value again.
func (v Value) expand(getenv func(string) string) (text string, err error) {
	text = reference.ReplaceAllStringFunc(string(v), func(match string) string {
		if match == "$$" || match == "$!" {
			return match[1:]
		}
		found := getenv(strings.Trim(match, "${}"))
		if found == "" {
			err = ErrUnset
		}
		return found
	})
	if err != nil {
		return "", err
	}
	return text, nil
}

const mostKey = 16 << 10

// Clean returns a key without the blanks around it, if it can stand in a header.
func Clean(key string) (string, error) {
	switch key = strings.TrimSpace(key); {
	case key == "":
		return "", errors.New("it is empty")
	case len(key) > mostKey:
		return "", fmt.Errorf("it has more than %d bytes", mostKey)
	case strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }):
		return "", errors.New("it must be one line of plain ASCII")
	}
	return key, nil
}
