package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace"
)

// ErrUnapplied reports a workspace that holds work which exists nowhere else.
var ErrUnapplied = errors.New("has work that has not been applied")

// mostHeld bounds the places that a refusal lists.
const mostHeld = 20

func checkApplied(host Host, entry registry.Entry) error {
	record, err := entry.Record()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !workspace.Kept(entry.WorkDir()) {
		return nil
	}
	var held []workspace.Held
	if err == nil {
		held, err = Stored(host, entry, record).Unapplied()
	}
	clone := text.Escape(workspace.Clone(entry.WorkDir()))
	if err != nil {
		return fmt.Errorf("cannot tell whether %s %w: %w\n"+
			"take it with paddock diff %[1]s and paddock apply %[1]s or from %[4]s, or lose it with paddock rm --force %[1]s", entry.Name, ErrUnapplied, err, clone)
	}
	if len(held) == 0 {
		return nil
	}
	var list strings.Builder
	for _, h := range held[:min(len(held), mostHeld)] {
		list.WriteString("\n  " + wayToTake(h, entry.Name, applyCommand(host, entry, record)))
	}
	if len(held) > mostHeld {
		fmt.Fprintf(&list, "\n  and %d more", len(held)-mostHeld)
	}
	return fmt.Errorf("%s %w, in %s:%s\ntake it as shown, or lose it with paddock rm --force %[1]s", entry.Name, ErrUnapplied, clone, &list)
}

// wayToTake names a place that holds work, and says how to get the work out.
func wayToTake(h workspace.Held, sandbox, apply string) string {
	name, inside := text.Escape(h.Name), " (paddock up "+sandbox+" lets you in)"
	switch h.Kind {
	case workspace.InFiles:
		return "changed files: paddock diff " + sandbox + ", then " + apply
	case workspace.InUnreadable:
		return "what cannot be read (" + name + "): make it readable, then " + apply
	case workspace.InHidden:
		return "the hidden path " + name + ": copy it out of that directory"
	case workspace.InWorktree:
		return "the worktree " + name + ": commit its changes inside, and git worktree remove it" + inside
	case workspace.InIndex:
		return "what is staged for " + text.Escape(path.Join(h.Repository, h.Name)) + ": commit or unstage it inside" + inside
	}
	what, branch := "the commits at "+name, strings.TrimPrefix(h.Name, "refs/")
	if short, ok := strings.CutPrefix(h.Name, "refs/heads/"); ok {
		what, branch = "the branch "+text.Escape(short), short
	}
	if h.Repository != "" {
		return what + " in " + text.Escape(h.Repository) + ": push from inside" + inside +
			", or, if you have that submodule, commit its pointer and use " + apply + " --branch " + sandbox + "/work"
	}
	then := ""
	if number, ok := strings.CutPrefix(h.Name, "stash@{"); ok {
		what, branch = "the stash "+name, "stash-"+strings.TrimSuffix(number, "}")
		then = ", then git stash apply " + text.Shell(sandbox+"/"+branch)
	}
	return fmt.Sprintf("%s: %s --branch %s --from %s%s", what, apply, text.Shell(sandbox+"/"+branch), text.Shell(h.Name), then)
}
