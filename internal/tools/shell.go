package tools

import (
	"path"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/tools/spec"
)

// shellLoop reports in its condition, which no break, continue or syntax error skips.
// A command gets neither channel, and set -x does not trace the reporting. It is one
// line, so that errors count lines from the command's first.
const shellLoop = `while { builtin printf '%d\n' "$?" >&202 && IFS= builtin read -r -d '' -u 201 __paddock; } 2>/dev/null; ` +
	`do for _ in 1; do builtin eval -- "$__paddock" 201<&- 202>&-` + spareEval + `; done; done`

// spareEval keeps eval's own status from triggering set -e. The commands in it still
// do, because bash exempts them only under a bare eval, not under builtin eval.
const spareEval = ` && { builtin :; } 2>/dev/null`

func newShell(s *Set) *session {
	return &session{
		set: s, name: "the shell", missing: s.lacks("bash", withoutBash), judge: exitedWith, turn: make(chan struct{}, 1),
		args: []string{"bash", "-c", shellLoop},
	}
}

func (c *Call) inShell(a bashArgs) spec.Result {
	if a.Command == "" {
		return c.shell.ask(c, nil, true, a.limits)
	}
	command := a.Command
	if dir := a.Workdir; dir != "" {
		if !path.IsAbs(dir) {
			dir = c.box.Dir() + "/" + dir
		}
		command = "builtin cd -- " + text.Shell(dir) + " && builtin eval -- " + text.Shell(command) + spareEval
	}
	return c.shell.ask(c, []byte(command+"\x00"), a.Restart, a.limits)
}
