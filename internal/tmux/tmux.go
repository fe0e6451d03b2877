// Package tmux runs a command in a tmux server of the sandbox's own. Each step is
// a hidden command that runs inside, so the host side never speaks to tmux.
package tmux

import "github.com/paddock/paddock/internal/plan"

// Role is the hidden command.
const Role = "__tmux"

// The steps.
const (
	// Start makes the session for the command that follows, and prints why it cannot.
	// The command waits for the first terminal, so that it finds its size and can ask.
	Start = "start"
	// Attach shows the session until it is detached or ends, and then has the command's status.
	Attach = "attach"
	// Stay is Attach for a sandbox that ends with it. It undoes a detach.
	Stay = "stay"
	// Check succeeds if the session goes on.
	Check = "check"
	// Wait ends with the session. Unless a terminal saw that, it prints how it ended.
	Wait = "wait"

	pane = "pane"
)

// StatusMissing is how Start says that there is no tmux.
const StatusMissing = 127

// Session is the name of a session, which no other has had.
type Session string

// Command returns the command line of a step.
func (s Session) Command(step string, args ...string) []string {
	return append([]string{plan.Binary, Role, step, string(s)}, args...)
}
