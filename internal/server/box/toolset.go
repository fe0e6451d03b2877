package box

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/server/wire"
)

// Tools describes the tools of agent_toolset_20260401 that run in the sandbox.
func Tools() []wire.Tool {
	const (
		file   = `"file_path":{"type":"string","description":"The file: absolute, or relative to /workspace."}`
		within = `"path":{"type":"string","description":"Where to search. The default is /workspace."}`
	)
	tool := func(name, about, required string, properties ...string) wire.Tool {
		schema := `{"type":"object","properties":{` + strings.Join(properties, ",") + `}`
		if required != "" {
			schema += `,"required":[` + required + `]`
		}
		return wire.Tool{Name: name, Description: about, Schema: json.RawMessage(schema + "}")}
	}
	return []wire.Tool{
		tool("bash", "Run a command in a lasting bash shell, whose directory and variables carry over to the next call. Standard input is empty.", "",
			`"command":{"type":"string","description":"What to run. It may be left out with restart."}`,
			`"restart":{"type":"boolean","description":"First replace the shell, and end all that it has started."}`,
			`"timeout_ms":{"type":"integer","description":"When to kill the command, and the shell with it. The default is 120000."}`),
		tool("read", "Read a text file of up to 256 KiB, or some lines of a larger one, or look at a PNG, JPEG, GIF or WebP image.", `"file_path"`, file,
			`"view_range":{"type":"array","items":{"type":"integer"},"description":"The first line and the last, counted from 1. A last line of 0 or less means the end."}`),
		tool("write", "Create a file, with its parent directories, or replace all that it holds.", `"file_path","content"`, file,
			`"content":{"type":"string","description":"The whole content, written exactly as given."}`),
		tool("edit", "Replace exact text in a file. old_string must occur exactly once unless replace_all is set.", `"file_path","old_string","new_string"`, file,
			`"old_string":{"type":"string","description":"The text to replace."}`,
			`"new_string":{"type":"string","description":"The text to put in its place."}`,
			`"replace_all":{"type":"boolean","description":"Replace every occurrence."}`),
		tool("glob", "Find up to 200 files whose paths match a glob, newest first. What git ignores is left out, unless path names it.", `"pattern"`,
			`"pattern":{"type":"string","description":"A glob such as **/*.go. Only ** crosses directories."}`, within),
		tool("grep", "Search text files for lines that match a regular expression, shown as path:line:text. What git ignores is left out, unless path names it.", `"pattern"`,
			`"pattern":{"type":"string","description":"A regular expression in RE2 syntax."}`, within),
	}
}

// Instructions is text for the system prompt. It needs no sandbox, and changes only with the resources.
func (m *Manager) Instructions(ctx context.Context, spec Spec) (string, error) {
	if local := m.config.Local; local != nil {
		return local.Tools.Instructions() + "Nobody can answer a question. The task ends with your turn, and so do your processes and background jobs.\n", nil
	}
	spec.VaultIDs = nil
	h, err := m.holdings(ctx, spec)
	if err != nil {
		return "", err
	} else if spec.SelfHosted {
		return workerInstructions(h.skills), nil
	}
	var text strings.Builder
	text.WriteString("Your tools run in a Linux sandbox. The working directory is /workspace. It and your home are kept for the whole session, " +
		"but processes, the shell's state and /tmp may be gone after a pause. The system's directories are read-only.\n" +
		"Save files that are meant for the user in " + outputsPath + ": they can download those.\n")
	if !spec.Network.Unrestricted {
		text.WriteString("The network is limited to the hosts that this environment allows.\n")
	}
	if len(h.resources) > 0 {
		text.WriteString("\nYou have been given:\n")
	}
	for _, r := range h.resources {
		if r.Type == wire.FileResource {
			fmt.Fprintf(&text, "- %s, a read-only file\n", r.MountPath)
		} else {
			fmt.Fprintf(&text, "- %s, a clone of %s\n", r.MountPath, r.URL)
		}
	}
	if len(h.skills) > 0 {
		text.WriteString("\nYou have these skills. When one fits the task, read its SKILL.md first, and follow it:\n")
	}
	for _, skill := range h.skills {
		fmt.Fprintf(&text, "- %s/%s/SKILL.md: %s\n", skillsPath, skill.Name, strings.Join(strings.Fields(skill.Description), " "))
	}
	return text.String(), nil
}
