package policy

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2"

	"github.com/paddock/paddock/internal/text"
)

// Home says what the private home starts with. Its paths are clean, and start with "~/".
type Home struct {
	// Show is read-only inside, where it exists. A path may end in "/*".
	Show []Setting[string]
	Copy []Setting[HomeCopy]
	// From says where the host keeps a path instead, if the variables in that are set.
	From map[string]Setting[string]
}

// HomeCopy is a settings or login file that is copied in for the length of a run.
// Its keys are dotted patterns.
type HomeCopy struct {
	Path string
	// Keep, unless it is empty, names all that is copied. Drop beats it.
	Keep, Drop []string
	// Set is a TOML document that is laid over the copy.
	Set string
	// Secrets names API keys, each with the hosts that it is for.
	Secrets map[string]Setting[[]HostRule]
	// Tokens are kept in step with the host's file. Details go along with the
	// tokens of a login that was made inside, and never reach the host's file.
	Tokens, Details []string
	// Divert is a guarded file in the workspace. The Carry keys that a command
	// saves there go to this copy instead.
	Divert string
	Carry  []string
	// Paths name keys whose values are paths to show, read-only.
	Paths []string
}

func (c HomeCopy) String() string { return c.Path }

// homeFields are the keys that bring the user's own set-up into the private home.
func (p *Policy) homeFields() []field {
	return []field{
		{"home.show", stringType, `["~/.claude/skills"]`, listOf(&p.Home.Show, parseShownPath)},
		{"home.from", stringType, `{ "~/.codex" = "$CODEX_HOME" }`, tableOf(&p.Home.From, parseHomePath, parsePath)},
		{"home.copy", 0, `[{ path = "~/.codex/config.toml" }]`, recordsOf(&p.Home.Copy, HomeCopy.String, beginHomeCopy)},
	}
}

func beginHomeCopy() ([]field, func() (HomeCopy, error)) {
	var (
		file, set, divert                         Setting[string]
		keep, drop, tokens, details, carry, paths []Setting[string]
		secrets                                   map[string]Setting[[]HostRule]
	)
	kept := listOf(&keep, parseKeyPattern)
	kept.needsValue = true
	fields := []field{
		{"home.copy.path", stringType, `"~/.codex/config.toml"`, scalarOf(&file, parseHomePath)},
		{"home.copy.keep", stringType, `["mcpServers"]`, kept},
		{"home.copy.drop", stringType, `["projects"]`, listOf(&drop, parseKeyPattern)},
		{"home.copy.set", stringType, `"sandbox.enabled = false"`, scalarOf(&set, parseOverlay)},
		{"home.copy.secrets", stringType, `{ "openai.key" = "api.openai.com" }`, tableOf(&secrets, parseKeyPattern, parseSites)},
		{"home.copy.tokens", stringType, `["oauth.{access,refresh}"]`, listOf(&tokens, parseKeyPattern)},
		{"home.copy.details", stringType, `["oauth.scopes"]`, listOf(&details, parseKeyPattern)},
		{"home.copy.divert", stringType, `".claude/settings.local.json"`, scalarOf(&divert, parseWorkspacePath)},
		{"home.copy.carry", stringType, `["permissions"]`, listOf(&carry, parseKeyPattern)},
		{"home.copy.paths", stringType, `["packages"]`, listOf(&paths, parseKeyPattern)},
	}
	return fields, func() (HomeCopy, error) {
		switch {
		case file.Value == "":
			return HomeCopy{}, missingKey("path", `"~/.codex/config.toml"`)
		case divert.Value != "" && len(carry) == 0:
			return HomeCopy{}, missingKey("carry", `["permissions"]`)
		case divert.Value == "" && len(carry) > 0:
			return HomeCopy{}, missingKey("divert", `".claude/settings.local.json"`)
		case len(details) > 0 && len(tokens) == 0:
			return HomeCopy{}, missingKey("tokens", `["oauth.{access,refresh}"]`)
		}
		return HomeCopy{
			Path: file.Value, Keep: values(keep), Drop: values(drop), Set: set.Value, Secrets: secrets,
			Tokens: values(tokens), Details: values(details), Divert: divert.Value, Carry: values(carry), Paths: values(paths),
		}, nil
	}
}

func isBeneath(s string) bool {
	return filepath.IsLocal(s) && path.Clean(s) != "." && !strings.ContainsAny(s, "\x00*$")
}

func parseHomePath(s string) (string, error) {
	rest, ok := strings.CutPrefix(s, "~/")
	if !ok || !isBeneath(rest) {
		return "", fmt.Errorf("%s is not a path in your home\nstart it with ~/, and use no glob or variable", quote(s))
	}
	return "~/" + path.Clean(rest), nil
}

func parseShownPath(s string) (string, error) {
	if dir, each := strings.CutSuffix(s, "/*"); each {
		dir, err := parseHomePath(dir)
		return dir + "/*", err
	}
	return parseHomePath(s)
}

func parseWorkspacePath(s string) (string, error) {
	if !isBeneath(s) || s[0] == '~' {
		return "", fmt.Errorf("%s is not a path in the workspace\nwrite a relative path, with no glob or variable", quote(s))
	}
	return path.Clean(s), nil
}

func parseKeyPattern(s string) (string, error) {
	for part := range strings.SplitSeq(s, ".") {
		if part == "" || !doublestar.ValidatePattern(part) {
			return "", fmt.Errorf("%s is not a pattern of keys\njoin names with dots; a name may be * or {one,other}", quote(s))
		}
	}
	return s, nil
}

func parseSites(s string) ([]HostRule, error) {
	var hosts []HostRule
	for site := range strings.SplitSeq(s, ",") {
		host, err := parseSite(strings.TrimSpace(site))
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

func parseOverlay(s string) (string, error) {
	if err := toml.Unmarshal([]byte(s), new(map[string]any)); err != nil {
		return "", errors.New("the string is not TOML: " + text.Escape(strings.TrimPrefix(err.Error(), "toml: ")) +
			"\nwrite one KEY = VALUE on each of its lines")
	}
	return s, nil
}
