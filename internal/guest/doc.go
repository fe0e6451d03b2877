// Package guest is what the paddock binary does inside a sandbox. As PID 1 it
// confines itself once, and then starts commands and hands over connections at
// the host side's request. It holds no policy and no secret.
package guest

// The first argument with which the binary takes on a role other than the CLI.
// Each role but RoleContainer and RolePod finds its link on descriptor 3.
const (
	// RoleInit is PID 1.
	RoleInit = "__guest"
	// RoleContainer is PID 1 of an engine's container. Its link is its standard streams.
	RoleContainer = "__container"
	// RolePod is PID 1 of the sandbox's container in a Pod. Its link leads to the Pod's keeper.
	RolePod = "__pod"
	// RoleLeader leads the session of one command that has a terminal.
	RoleLeader = "__leader"
	// RoleRestorer applies covers again, from outside the sandbox's reach.
	RoleRestorer = "__restorer"
)

const linkFD = 3
