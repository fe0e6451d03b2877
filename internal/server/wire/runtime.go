package wire

import (
	"cmp"
	"encoding/json"
)

// BuiltinRuntime is the server's own loop. Package bridge names the others.
const BuiltinRuntime = "builtin"

// Runtime is the harness that runs an agent. It extends the API. The zero value is BuiltinRuntime.
type Runtime struct {
	Type string `json:"type"`
	// Command starts an ACP agent.
	Command []string `json:"command,omitempty"`
	// ProjectSettings lets the harness load the repository's own settings and instructions.
	ProjectSettings bool `json:"project_settings,omitempty"`
}

// Name returns the type, which an agent that was stored without a runtime lacks.
func (r Runtime) Name() string { return cmp.Or(r.Type, BuiltinRuntime) }

// Outside reports whether the harness is a program in the sandbox.
func (r Runtime) Outside() bool { return r.Name() != BuiltinRuntime }

// MarshalJSON always gives a type.
func (r Runtime) MarshalJSON() ([]byte, error) {
	type plain Runtime
	r.Type = r.Name()
	return json.Marshal(plain(r))
}
