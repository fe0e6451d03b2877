package tools

import (
	"encoding/json"
	"slices"

	"github.com/paddock/paddock/internal/tools/files"
	"github.com/paddock/paddock/internal/tools/spec"
)

const (
	charsSchema = `"max_output_chars":{"type":"integer","minimum":1,"description":"The most characters to return: 30000 by default, 1000000 at most."}`

	timeoutSchema = `"timeout_ms":{"type":"integer","minimum":1,"maximum":86400000,"description":"Time limit in milliseconds: 120000 by default`

	placementSchema = `"workdir":{"type":"string","description":"Directory to run in, absolute, under ~, or relative to the workspace."},` +
		`"background":{"type":"boolean","description":"Start it as a job and return at once. Use it for servers and long builds. When its command ends, all that it started is killed, so do not end it with &."},` +
		timeoutSchema + `, or an hour for a job."},` + charsSchema

	commandNotes = " Standard input is empty. Standard output and error come back together; of a long output you get the head, the tail " +
		"and the path of a file with the rest. A timeout kills the command and all that it started."
)

func schema(properties, required string) json.RawMessage {
	if required != "" {
		required = `"required":["` + required + `"],`
	}
	return json.RawMessage(`{"type":"object","properties":{` + properties + `},` + required + `"additionalProperties":false}`)
}

// List describes every tool.
func List() []spec.Tool {
	return slices.Concat([]spec.Tool{{
		Name: "bash", Title: "Run a shell command", Network: true,
		Description: "Run a bash command in the sandbox. Each call gets a new shell in the workspace, unless persistent is set." + commandNotes,
		Schema: schema(`"command":{"type":"string","description":"The command. Required, except with restart."},`+
			`"persistent":{"type":"boolean","description":"Run it in the one lasting shell, whose directory, variables and functions carry over. A timeout or exit resets that shell."},`+
			`"restart":{"type":"boolean","description":"Replace the lasting shell with a new one, cancelling its calls, and run the command there if there is one."},`+
			placementSchema, ""),
	}, {
		Name: "exec", Title: "Run a program", Network: true,
		Description: "Run a program in the sandbox without a shell, so its arguments need no quoting." + commandNotes,
		Schema: schema(`"executable":{"type":"string","description":"A name on PATH, or a path."},`+
			`"args":{"type":"array","items":{"type":"string"},"description":"Its arguments."},`+placementSchema, "executable"),
	}}, files.Tools(), []spec.Tool{{
		Name: "repl", Title: "Run JavaScript", Network: true,
		Description: "Run JavaScript in a Node.js REPL in the sandbox, and get what it prints and the value of its last expression, which is awaited if it is a promise. " +
			"Variables last between calls, and may be declared again. Top-level await works, and require() and import() find the " +
			"workspace's packages. An error keeps the variables; a timeout resets them.",
		Schema: schema(`"code":{"type":"string","description":"The code. Required, except with restart."},`+
			`"restart":{"type":"boolean","description":"Start a new REPL first, cancelling the old one's calls."},`+timeoutSchema+`."},`+charsSchema, ""),
	}, {
		Name: "jobs", Title: "Manage background jobs",
		Description: "List the jobs that bash and exec started with background, read one's output, wait for it, or kill it. " +
			"When a job ends, the next result of any tool says so, so there is no need to poll.",
		Schema: schema(`"action":{"type":"string","enum":["list","output","wait","kill"]},`+
			`"job":{"type":"string","description":"The job's name, such as job-12. Required, except for list."},`+
			`"offset":{"type":"integer","minimum":0,"description":"For output and wait: the byte to read from, as the last result gave it."},`+
			timeoutSchema+`. It bounds a wait, and leaves the job running."},`+charsSchema, "action"),
	}})
}
