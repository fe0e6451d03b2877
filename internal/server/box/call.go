package box

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/spec"
)

// mostOutput is in characters. The rest is in a file, which the result names.
const mostOutput = 100 << 10

var (
	terminalCodes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]`)
	nextPage      = regexp.MustCompile(`continue with offset=\d+\]$`)
)

// Call runs a tool. Whatever goes wrong is in the result. When ctx ends the call is killed, and Call returns.
// A sandbox that has died is started again.
func (b *Box) Call(ctx context.Context, tool string, input json.RawMessage) wire.ToolResult {
	r, err := b.ready(ctx, true)
	if err = cmp.Or(err, b.fence.Err()); err != nil {
		return failure("%v", b.worded(err))
	}
	b.mu.Lock()
	news := b.news
	b.news = ""
	b.mu.Unlock()
	if len(input) == 0 {
		input = json.RawMessage("{}")
	}
	result := r.dispatch(ctx, tool, input)
	if b.dropIfLost(r); news != "" {
		result.Content = append(result.Content, wire.Text(news))
	}
	return result
}

func (r *running) dispatch(ctx context.Context, tool string, input json.RawMessage) wire.ToolResult {
	switch tool {
	case "bash":
		return with(ctx, tool, input, r.bash)
	case "read":
		return with(ctx, tool, input, r.read)
	case "write":
		return with(ctx, tool, input, r.write)
	case "edit":
		return with(ctx, tool, input, r.edit)
	case JobsTool:
		return with(ctx, tool, input, r.jobs)
	case "glob", "grep":
		return with(ctx, tool, input, func(ctx context.Context, in searchInput) wire.ToolResult { return r.search(ctx, tool, in) })
	}
	return failure("there is no tool called %.64q", tool)
}

// with refuses an argument that the tool lacks, since the model would count on its effect.
func with[In any](ctx context.Context, tool string, input json.RawMessage, run func(context.Context, In) wire.ToolResult) wire.ToolResult {
	var in In
	if err := wire.Decode(input, &in, "input"); err != nil {
		return failure("%s: %s", tool, strings.Replace(err.Error(), "not supported by this server", "there is no such argument", 1))
	}
	return run(ctx, in)
}

func failure(format string, args ...any) wire.ToolResult {
	return answer(fmt.Sprintf(format, args...), true)
}

func answer(text string, isError bool) wire.ToolResult {
	if strings.TrimSpace(text) == "" { // models refuse an empty block
		text = "(no output)"
	}
	return wire.ToolResult{Content: []wire.Block{wire.Text(text)}, IsError: isError}
}

func answerOf(result spec.Result) wire.ToolResult {
	return answer(result.Text, result.State != spec.Success)
}

// call uses one of Paddock's own tools.
func (r *running) call(ctx context.Context, tool string, args map[string]any) spec.Result {
	if ctx.Err() != nil {
		return spec.Result{State: spec.Cancelled, Text: "[cancelled]"}
	}
	encoded, _ := json.Marshal(args) // they are strings and numbers
	start := r.tools.Start
	if sh := r.shellOf(ctx); sh.own != nil {
		start = sh.own.Start
	}
	call := start(api.ToolCall{Tool: tool, Args: encoded})
	defer call.Release()
	defer context.AfterFunc(ctx, call.Cancel)()
	result := call.Result()
	if result.Unrecorded != "" || len(result.Limits) > 0 || result.CutChars > 0 {
		// Its notes may tell of a failure at a path on the host.
		result.Text = strings.ReplaceAll(result.Text, r.dir, "(the session's directory)")
	}
	return result
}

// shell remembers the placeholders that the lasting shell has.
type shell struct {
	// own is set for a thread's.
	own      *tools.Shell
	mu       sync.Mutex
	exported map[string]string
}

// export brings a shell that is already running in step with the credentials.
func (r *running) export(ctx context.Context) {
	sh := r.shellOf(ctx)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	now, script := r.placeholders(), ""
	if maps.Equal(now, sh.exported) {
		return
	}
	for name := range sh.exported {
		if now[name] == "" {
			script += "builtin unset -v " + text.Shell(name) + "\n"
		}
	}
	for name, placeholder := range now {
		if sh.exported[name] != placeholder {
			script += "builtin export " + text.Shell(name+"="+placeholder) + "\n"
		}
	}
	if r.call(ctx, "bash", map[string]any{"command": script, "persistent": true}).ExitCode != nil {
		sh.exported = now
	}
}

type bashInput struct {
	Command    string `json:"command"`
	Restart    bool   `json:"restart"`
	TimeoutMS  int64  `json:"timeout_ms"`
	Background bool   `json:"background"`
}

func (r *running) bash(ctx context.Context, in bashInput) wire.ToolResult {
	if in.Command == "" && !in.Restart {
		return failure("bash: command is required")
	} else if in.Background {
		return r.startJob(ctx, in)
	}
	args := map[string]any{"command": in.Command, "restart": in.Restart, "persistent": true, "max_output_chars": mostOutput}
	if in.TimeoutMS > 0 {
		args["timeout_ms"] = in.TimeoutMS
	}
	if !in.Restart {
		r.export(ctx)
	}
	result := r.call(ctx, "bash", args)
	result.Text = terminalCodes.ReplaceAllString(result.Text, "")
	if in.Command == "" && result.State == spec.Success {
		result.Text = "bash session restarted"
	} else if result.State == spec.ExitNonzero {
		note := fmt.Sprintf("[exit status %d]", *result.ExitCode)
		if at := strings.LastIndex(result.Text, note); at >= 0 {
			result.Text = fmt.Sprintf("%sexit code: %d%s", result.Text[:at], *result.ExitCode, result.Text[at+len(note):])
		}
	}
	return answerOf(result)
}

type writeInput struct {
	Path    string  `json:"file_path"`
	Content *string `json:"content"`
}

func (r *running) write(ctx context.Context, in writeInput) wire.ToolResult {
	result := r.call(ctx, "write", map[string]any{"file_path": in.Path, "content": in.Content})
	if result.State == spec.Success {
		result.Text = fmt.Sprintf("wrote %d bytes to %s", len(*in.Content), in.Path)
	}
	return answerOf(result)
}

type editInput struct {
	Path       string  `json:"file_path"`
	Old        string  `json:"old_string"`
	New        *string `json:"new_string"`
	ReplaceAll bool    `json:"replace_all"`
}

func (r *running) edit(ctx context.Context, in editInput) wire.ToolResult {
	return answerOf(r.call(ctx, "edit", map[string]any{"file_path": in.Path, "old_string": in.Old, "new_string": in.New, "replace_all": in.ReplaceAll}))
}

type searchInput struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func (r *running) search(ctx context.Context, tool string, in searchInput) wire.ToolResult {
	args := map[string]any{"pattern": in.Pattern, "path": cmp.Or(in.Path, "."), "max_output_chars": mostOutput}
	if tool == "grep" {
		args["limit"] = mostOutput // so that only the size bounds it
	}
	result := r.call(ctx, tool, args)
	if result.NextOffset > 0 { // these tools take no offset
		result.Text = nextPage.ReplaceAllString(result.Text, "narrow the pattern or the path]")
	}
	return answerOf(result)
}
