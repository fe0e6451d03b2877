package view

import (
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// HiddenHint says in one line what a failed command could not see, and which
// flags would show it.
func (v *View) HiddenHint() string {
	const most = 3
	var names []string
	if v.privateHome {
		names = append(names, "your home directory")
	}
	if v.image != "" {
		names = append(names, "the host's programs (the root is the image "+text.Escape(v.image)+")")
	}
	for _, path := range v.hidden[:min(most, len(v.hidden))] {
		names = append(names, text.Escape(strings.TrimPrefix(path, v.Plan.Workspace+"/")))
	}
	if extra := len(v.hidden) - most; extra > 0 {
		names = append(names, fmt.Sprintf("%d more", extra))
	}
	names = append(names, "most environment variables")
	hint := "hidden from the command: " + strings.Join(names, ", ") + "; show more with --read PATH"
	if v.liftable {
		hint += ", --unprotect PATH"
	}
	hint += " or --env NAME"
	if v.readonlyTop != "" {
		hint += "; the rest of the repository is read-only without --write " + text.Shell(v.readonlyTop)
	}
	return hint
}
