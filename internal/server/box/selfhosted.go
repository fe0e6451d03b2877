package box

import (
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/server/wire"
)

var errSelfHosted = wire.Invalid("this needs a sandbox on the server, and a session in a self_hosted environment has none")

// Tools describes them for a session. A worker, or a Local, may have any working directory.
func (m *Manager) Tools(spec Spec) []wire.Tool {
	tools := Tools()
	for i := 0; (spec.SelfHosted || m.config.Local != nil) && i < len(tools); i++ {
		tools[i].Schema = []byte(strings.ReplaceAll(string(tools[i].Schema), "/workspace", "the working directory"))
	}
	return tools
}

// workerInstructions says only what holds for every worker.
func workerInstructions(skills []heldSkill) string {
	text := "Your tools run on another machine, in a working directory. Processes and the shell's state may be gone after a pause.\n"
	if len(skills) > 0 {
		text += "\nYou have these skills, under the working directory. When one fits the task, read its SKILL.md first, and follow it:\n"
	}
	for _, skill := range skills {
		text += fmt.Sprintf("- skills/%s/SKILL.md: %s\n", skill.Name, strings.Join(strings.Fields(skill.Description), " "))
	}
	return text
}
