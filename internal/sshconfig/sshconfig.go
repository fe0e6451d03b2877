// Package sshconfig copies the parts of a user's ssh configuration that say
// where a host is, and leaves out all that runs a program or holds a secret.
package sshconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/paddock/paddock/internal/text"
)

const (
	maxDepth = 16 // ssh's own limit
	maxFiles = 256
)

// Copier rewrites a configuration. Each included file becomes a file of its own,
// so that ssh itself decides which blocks apply.
type Copier struct {
	// Glob returns the files that the argument of an Include names, in order.
	Glob func(pattern string) []string
	// Read returns a file's content, or nothing for one to do without.
	Read func(path string) ([]byte, error)
	// Place puts the copy of an included file inside, and returns its path there.
	Place func(data []byte) string
	// Identity returns the public key inside that stands for an IdentityFile, or "".
	Identity func(path string) string

	files int
}

// Copy returns what a sandbox may have of the file at path.
func (c *Copier) Copy(path string) ([]byte, error) { return c.copy(path, 0) }

func (c *Copier) copy(path string, depth int) ([]byte, error) {
	if c.files++; depth > maxDepth || c.files > maxFiles {
		return nil, fmt.Errorf("%s: there are too many includes\nlook for a file that includes itself", text.Escape(path))
	}
	data, err := c.Read(path)
	if err != nil {
		return nil, err
	}
	if data, err = text.Normalize(data); err != nil {
		return nil, fmt.Errorf("%s: %w\nthen run again", text.Escape(path), err)
	}
	var out []byte
	skipping := false
	for i, line := range strings.Split(string(data), "\n") {
		keyword, rest := cutKeyword(line)
		name := strings.ToLower(keyword)
		block := name == "host" || name == "match"
		if !block && (skipping || !harmless(name) && name != "include" && name != "identityfile") {
			continue
		}
		args, err := split(rest)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w\ncorrect the line", text.Escape(path), i+1, err)
		}
		if block {
			skipping = name == "match" && !harmlessMatch(args)
		}
		switch {
		case skipping:
		case name == "include":
			for _, file := range c.globAll(args) {
				included, err := c.copy(file, depth+1)
				if err != nil {
					return nil, err
				}
				if len(included) > 0 {
					out = appendLine(out, keyword, c.Place(included))
				}
			}
		case name == "identityfile":
			if public := c.Identity(args[0]); public != "" {
				out = appendLine(out, keyword, public)
			}
		default:
			out = appendLine(out, keyword, args...)
		}
	}
	return out, nil
}

func (c *Copier) globAll(patterns []string) (files []string) {
	for _, pattern := range patterns {
		files = append(files, c.Glob(pattern)...)
	}
	return files
}

func cutKeyword(line string) (keyword, rest string) {
	line = strings.TrimSpace(line)
	end := strings.IndexFunc(line, func(r rune) bool { return r == '=' || unicode.IsSpace(r) })
	if end < 0 {
		end = len(line)
	}
	return strings.Trim(line[:end], `"`), strings.TrimPrefix(strings.TrimSpace(line[end:]), "=")
}

// split reads arguments as ssh does, up to a comment.
func split(s string) ([]string, error) {
	var args []string
	for s = strings.TrimLeft(s, " \t"); s != "" && s[0] != '#'; s = strings.TrimLeft(s, " \t") {
		var arg []byte
		var quote byte
		for ; s != "" && (quote != 0 || s[0] != ' ' && s[0] != '\t'); s = s[1:] {
			switch c := s[0]; {
			case c == '\\' && len(s) > 1 && (strings.IndexByte(`\"'`, s[1]) >= 0 || quote == 0 && s[1] == ' '):
				s = s[1:]
				arg = append(arg, s[0])
			case quote == 0 && (c == '"' || c == '\''):
				quote = c
			case quote != 0 && c == quote:
				quote = 0
			default:
				arg = append(arg, c)
			}
		}
		if quote != 0 {
			return nil, errors.New("a quote is not closed")
		}
		args = append(args, string(arg))
	}
	if len(args) == 0 {
		return nil, errors.New("the value is missing")
	}
	return args, nil
}

func appendLine(out []byte, keyword string, args ...string) []byte {
	out = append(out, keyword...)
	for _, arg := range args {
		if arg == "" || strings.ContainsAny(arg, " \t\"'\\#") {
			arg = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(arg) + `"`
		}
		out = append(out, " "+arg...)
	}
	return append(out, '\n')
}

// harmlessMatch reports whether a Match only compares names.
func harmlessMatch(args []string) bool {
	for i := 0; i < len(args); i++ {
		criterion, _, joined := strings.Cut(strings.ToLower(strings.TrimPrefix(args[i], "!")), "=")
		switch {
		case slices.Contains([]string{"all", "canonical", "final"}, criterion):
		case !slices.Contains([]string{"host", "originalhost", "user", "localuser"}, criterion):
			return false
		case !joined:
			i++
		}
	}
	return true
}

func harmless(keyword string) bool {
	switch keyword {
	case "addressfamily", "casignaturealgorithms", "ciphers", "compression", "connectionattempts", "connecttimeout",
		"hashknownhosts", "hostkeyalgorithms", "hostkeyalias", "hostname", "kexalgorithms", "loglevel", "macs",
		"port", "preferredauthentications", "proxyjump", "pubkeyacceptedalgorithms", "pubkeyacceptedkeytypes",
		"serveralivecountmax", "serveraliveinterval", "stricthostkeychecking", "tcpkeepalive", "user":
		return true
	}
	return false
}
