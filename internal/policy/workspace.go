package policy

import (
	"fmt"
	"strconv"
	"strings"
)

// Workspace says which files the sandbox works on.
type Workspace struct {
	// Mode is "direct", "git" or "none". Unset, it is "direct".
	Mode Setting[string]
	// The rest say how a private clone is seeded.
	Branch      Setting[string]
	Depth       Setting[int]
	Uncommitted Setting[bool]
	Copy        []Setting[string]
}

func (p *Policy) workspaceFields() []field {
	w := &p.Workspace
	return []field{
		{"workspace.mode", stringType, `"git"`, scalarOf(&w.Mode, oneOf("a workspace mode", "direct", "git", "none"))},
		{"workspace.branch", stringType, `"main"`, scalarOf(&w.Branch, parseBranch)},
		{"workspace.depth", integerType, `1`, scalarOf(&w.Depth, parseDepth)},
		{"workspace.uncommitted", boolType, `true`, scalarOf(&w.Uncommitted, parseBool)},
		{"workspace.copy", stringType, `["node_modules"]`, listOf(&w.Copy, parsePath)},
	}
}

func parseBranch(s string) (string, error) {
	if s == "" || s[0] == '-' || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r == 0x7f }) {
		return "", fmt.Errorf("%s is not a branch's name\ngit branch lists them", quote(s))
	}
	return s, nil
}

func parseDepth(s string) (int, error) {
	depth, err := strconv.ParseInt(s, 10, 32)
	if err != nil || depth < 1 {
		return 0, fmt.Errorf("%s is not a number of commits\nwrite 1 or more, or leave it out for the whole history", quote(s))
	}
	return int(depth), nil
}
