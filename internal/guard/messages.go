package guard

import (
	"fmt"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/text"
)

func (g *Guard) say(format string, args ...any) {
	if g.cfg.Notify != nil {
		g.cfg.Notify(fmt.Sprintf(format, args...))
	}
}

func (g *Guard) sayOnce(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); !g.said[message] {
		g.said[message] = true
		g.say("%s", message)
	}
}

// short returns a path as the user would type it in the workspace.
func (g *Guard) short(path string) string {
	if workspace := g.cfg.Workspace; path != workspace && workspace != "/" && hostpath.Within(path, workspace) {
		return path[len(workspace)+1:]
	}
	return path
}

// show returns a path for a message.
func (g *Guard) show(path string) string { return text.Escape(g.short(path)) }

func failure(action, path string, err error, next string) error {
	return fmt.Errorf("cannot %s %s: %s\n%s", action, text.Escape(path), text.Escape(err.Error()), next)
}

func stateFailure(stateDir string, err error) error {
	return failure("keep state in", stateDir, err, "make it writable, or point XDG_STATE_HOME elsewhere")
}
