package hostpath

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

const globCharacters = `*?[]{}\`

// Expander turns a path as a user wrote it into absolute paths.
type Expander struct {
	*Resolver
	// Base is what a relative path is relative to.
	Base string
	// Home stands for "~", and is empty when there is none.
	Home   string
	Getenv func(string) string
}

// Expansion is what a rule names.
type Expansion struct {
	// Paths exist, if only as dangling links. Links in them are not resolved.
	Paths []string
	// Literal is the rule with "~" and variables expanded.
	Literal string
	// Glob says that the rule was tried as a pattern.
	Glob bool
}

// First takes the first reading of rule that names something: as written, with
// its variables expanded, or as a glob.
func (e Expander) First(rule string) (Expansion, error) { return e.expand(rule, false) }

// Every takes all those readings together. It is for rules that restrict, which
// a sandbox could otherwise switch off by making a file named "*.pem".
func (e Expander) Every(rule string) (Expansion, error) { return e.expand(rule, true) }

func (e Expander) expand(rule string, every bool) (Expansion, error) {
	if rule == "" || strings.ContainsRune(rule, 0) {
		return Expansion{}, errors.New("it is not a path")
	}
	base := e.Base
	if rule == "~" || strings.HasPrefix(rule, "~/") {
		if e.Home == "" {
			return Expansion{}, errors.New("there is no home directory for ~ to stand for")
		}
		base, rule = e.Home, "."+rule[1:]
	}
	result := Expansion{Literal: absolute(base, rule)}
	if err := e.addExisting(&result); err != nil || len(result.Paths) > 0 && !every {
		return result, err
	}

	literal, pattern, glob, err := e.substitute(rule)
	if err != nil {
		if len(result.Paths) > 0 {
			return result, nil
		}
		return result, err
	}
	if literal != rule {
		result.Literal = absolute(base, literal)
		if err := e.addExisting(&result); err != nil || len(result.Paths) > 0 && !every {
			return result, err
		}
	}
	if result.Glob = glob; glob {
		matches, err := e.Glob(absolute(QuoteGlob(base), pattern))
		if err != nil {
			return result, err
		}
		result.Paths = append(result.Paths, matches...)
	}
	return result, nil
}

func (e Expander) addExisting(result *Expansion) error {
	dir, err := e.Resolve(Parent(result.Literal))
	if err != nil || !dir.Exists {
		return err
	}
	found, err := e.lstat(filepath.Join(dir.Path, filepath.Base(result.Literal)))
	if found.exists {
		result.Paths = append(result.Paths, result.Literal)
	}
	return err
}

// substitute expands variables. In the pattern, their values are quoted.
func (e Expander) substitute(rule string) (literal, pattern string, glob bool, err error) {
	for rule != "" {
		name, size := variable(rule)
		if name == "" {
			size = len(rule)
			if i := strings.IndexByte(rule[1:], '$'); i >= 0 {
				size = i + 1
			}
			literal, pattern = literal+rule[:size], pattern+rule[:size]
			glob = glob || strings.ContainsAny(rule[:size], globCharacters)
		} else {
			value := e.Getenv(name)
			if value == "" {
				return "", "", false, fmt.Errorf("the variable %s is not set", text.Escape(name))
			}
			literal, pattern = literal+value, pattern+QuoteGlob(value)
		}
		rule = rule[size:]
	}
	return literal, pattern, glob, nil
}

// Variable returns NAME for a rule that is exactly $NAME or ${NAME}, or "".
func Variable(rule string) string {
	if name, size := variable(rule); size == len(rule) {
		return name
	}
	return ""
}

// variable parses the reference, if any, that s starts with.
func variable(s string) (name string, size int) {
	rest, ok := strings.CutPrefix(s, "$")
	if !ok {
		return "", 0
	}
	rest, braced := strings.CutPrefix(rest, "{")
	after := strings.TrimLeftFunc(rest, func(r rune) bool {
		return r == '_' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
	})
	name = rest[:len(rest)-len(after)]
	switch {
	case name == "" || name[0] <= '9':
		return "", 0
	case !braced:
		return name, len(name) + len("$")
	case strings.HasPrefix(after, "}"):
		return name, len(name) + len("${}")
	}
	return "", 0
}

func absolute(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}
