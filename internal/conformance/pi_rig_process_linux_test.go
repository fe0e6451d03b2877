package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/scripted"
)

// piEvent is a line of pi's output in JSON or RPC mode.
type piEvent struct {
	Type, ID, Error string
	Success         bool
	Data            json.RawMessage
	// These are of tool_execution_end.
	ToolCallID, ToolName string
	IsError              bool
	Result               json.RawMessage
	// These are of extension_ui_request. Message is also that of message_end.
	Method, Title, NotifyType, StatusKey, StatusText string
	Options                                          []string
	Message                                          json.RawMessage

	line string
}

// text is an event's message, or the text in it.
func (e piEvent) text() string { return piContent(e.Message) }

func piContent(data json.RawMessage) (text string) {
	var message struct{ Content json.RawMessage }
	if json.Unmarshal(data, &message) == nil && message.Content != nil {
		data = message.Content
	}
	var parts []struct{ Text string }
	if json.Unmarshal(data, &parts) != nil {
		_ = json.Unmarshal(data, &text)
	}
	for _, part := range parts {
		text += part.Text
	}
	return text
}

// piProcess is a pi that is running, or has run.
type piProcess struct {
	*process
	rig      *piRig
	parsed   []piEvent
	offset   int
	commands int
	answered map[string]bool
}

// events returns all that pi has written so far.
func (p *piProcess) events() []piEvent {
	for line := range strings.Lines(p.stdout.String()[p.offset:]) {
		if !strings.HasSuffix(line, "\n") {
			break
		}
		p.offset += len(line)
		event := piEvent{line: strings.TrimSpace(line)}
		_ = json.Unmarshal([]byte(line), &event) // fields of other events may have other types
		p.parsed = append(p.parsed, event)
	}
	return p.parsed
}

// check fails the test, with pi's standard error and its latest events.
func (p *piProcess) check(holds bool, format string, args ...any) {
	p.t.Helper()
	if holds {
		return
	}
	var lines []string
	for _, e := range p.events() {
		if !slices.Contains([]string{"message_start", "message_update", "turn_start", "turn_end", "agent_end", "tool_execution_update"}, e.Type) {
			lines = append(lines, fmt.Sprintf("%.700s", e.line))
		}
	}
	p.t.Fatalf("%s\nstderr: %.4000s\nevents:\n%s", fmt.Sprintf(format, args...), &p.stderr, strings.Join(lines[max(0, len(lines)-30):], "\n"))
}

// until waits for something, for as long as pi runs.
func (p *piProcess) until(what string, happened func() bool) {
	p.t.Helper()
	for deadline := time.After(patience); !happened(); {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-p.done:
			p.check(happened(), "pi ended before %s", what)
			return
		case <-deadline:
			p.check(false, "gave up waiting for %s", what)
		}
	}
}

// await returns the first event that matches, leaving out as many as from.
func (p *piProcess) await(what string, from int, matches func(piEvent) bool) (event piEvent) {
	p.t.Helper()
	p.until(what, func() bool {
		events := p.events()[from:]
		i := slices.IndexFunc(events, matches)
		if i >= 0 {
			event = events[i]
		}
		return i >= 0
	})
	return event
}

func (p *piProcess) post(kind, id string, fields map[string]any) {
	p.t.Helper()
	record := map[string]any{"type": kind, "id": id}
	maps.Copy(record, fields)
	must(p.t, json.NewEncoder(p.stdin).Encode(record))
}

// request sends an RPC command. The function that it returns waits for the
// response, which must be a success, and returns its data.
func (p *piProcess) request(kind string, fields map[string]any) func() json.RawMessage {
	p.t.Helper()
	p.commands++
	id := fmt.Sprint("command-", p.commands)
	p.post(kind, id, fields)
	return func() json.RawMessage {
		p.t.Helper()
		response := p.await("the response to "+kind, 0, func(e piEvent) bool { return e.Type == "response" && e.ID == id })
		p.check(response.Success, "%s failed: %s", kind, response.Error)
		return response.Data
	}
}

// call runs an RPC command, such as new_session or set_model.
func (p *piProcess) call(kind string, fields map[string]any) json.RawMessage {
	p.t.Helper()
	return p.request(kind, fields)()
}

// begin sends a prompt or a slash command. The function that it returns waits
// until pi has settled. In between, a test can answer dialogs, open gates or abort.
func (p *piProcess) begin(prompt string) func() piTurn {
	p.t.Helper()
	from := len(p.events())
	response := p.request("prompt", map[string]any{"message": prompt})
	return func() piTurn {
		p.t.Helper()
		var data struct{ Disposition string }
		must(p.t, json.Unmarshal(response(), &data))
		if data.Disposition != "handled" {
			p.await("the turn's end", from, func(e piEvent) bool { return e.Type == "agent_settled" })
		}
		return p.turn(prompt, from)
	}
}

// prompt sends a prompt, and waits until pi has settled.
func (p *piProcess) prompt(prompt string) piTurn {
	p.t.Helper()
	return p.begin(prompt)()
}

// do has the model take some steps.
func (p *piProcess) do(steps ...scripted.Step) piTurn {
	p.t.Helper()
	return p.prompt(scripted.Script(steps...))
}

// slash runs an extension's command, and returns what it showed.
func (p *piProcess) slash(command string) piText {
	p.t.Helper()
	return p.prompt(command).shown()
}

// bash runs a command as the user's "!" does. It has failed unless its status is 0.
func (p *piProcess) bash(command string) piText {
	p.t.Helper()
	var data struct {
		Output   string
		ExitCode *int
	}
	raw := p.call("bash", map[string]any{"command": command})
	must(p.t, json.Unmarshal(raw, &data))
	return piText{p, "the output of !" + command, data.Output, data.ExitCode == nil || *data.ExitCode != 0, raw}
}

func (p *piProcess) abort() {
	p.t.Helper()
	p.call("abort", nil)
}

// sessionFile is what --session takes to resume this session, once the model has replied in it.
func (p *piProcess) sessionFile() string {
	p.t.Helper()
	var state struct{ SessionFile string }
	must(p.t, json.Unmarshal(p.call("get_state", nil), &state))
	return state.SessionFile
}

// quit ends pi in order.
func (p *piProcess) quit() {
	p.t.Helper()
	must(p.t, p.stdin.Close())
	p.until("its end", func() bool {
		select {
		case <-p.done:
			return true
		default:
			return false
		}
	})
	p.check(p.wait().status == 0, "pi failed")
}

// kill ends pi alone, with no chance to clean up.
func (p *piProcess) kill() {
	p.t.Helper()
	p.signal(syscall.SIGKILL)
	eventually(p.t, "pi is gone", func() bool { return p.cmd.Process.Signal(syscall.Signal(0)) != nil })
}

// resume quits pi, and starts another in the same session.
func (p *piProcess) resume(flags ...string) *piProcess {
	p.t.Helper()
	file := p.sessionFile()
	p.quit()
	return p.rig.rpc(append([]string{"--session", file}, flags...)...)
}

var piColours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// colouredFooter returns the latest status of every extension.
func (p *piProcess) colouredFooter() string {
	statuses := map[string]string{}
	for _, e := range p.events() {
		if e.Method == "setStatus" {
			statuses[e.StatusKey] = e.StatusText
		}
	}
	return strings.TrimSpace(strings.Join(slices.Sorted(maps.Values(statuses)), " "))
}

func (p *piProcess) footer() string { return piColours.ReplaceAllString(p.colouredFooter(), "") }

// awaitFooter waits until the footer holds a text.
func (p *piProcess) awaitFooter(want string) {
	p.t.Helper()
	p.until("a footer with "+want, func() bool { return strings.Contains(p.footer(), want) })
}

// shown returns every notification and extension's message since pi started.
func (p *piProcess) shown() piText { return p.turn("", 0).shown() }

// piDialog is a question to the user. Its text is the title, message and options.
type piDialog struct {
	piText
	event piEvent
}

// dialog waits for the next question.
func (p *piProcess) dialog() piDialog {
	p.t.Helper()
	e := p.await("a dialog", 0, func(e piEvent) bool { return e.isDialog() && !p.answered[e.ID] })
	p.answered[e.ID] = true
	return piDialog{piText{p: p, what: "the dialog", text: strings.Join(append([]string{e.Title, e.text()}, e.Options...), "\n")}, e}
}

func (e piEvent) isDialog() bool {
	return slices.Contains([]string{"select", "confirm", "input", "editor"}, e.Method)
}

// choose picks the first option that holds a text, or types it if there are no options.
func (d piDialog) choose(text string) {
	d.p.t.Helper()
	if d.event.Method == "select" {
		i := slices.IndexFunc(d.event.Options, func(option string) bool { return strings.Contains(option, text) })
		d.p.check(i >= 0, "no option holds %q", text)
		text = d.event.Options[i]
	}
	d.p.post("extension_ui_response", d.event.ID, map[string]any{"value": text})
}

func (d piDialog) confirm(yes bool) {
	d.p.post("extension_ui_response", d.event.ID, map[string]any{"confirmed": yes})
}

func (d piDialog) cancel() {
	d.p.post("extension_ui_response", d.event.ID, map[string]any{"cancelled": true})
}
