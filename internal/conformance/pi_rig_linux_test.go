package conformance

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/scripted"
)

// The rig runs the real pi with a scripted model. pi takes seconds to start, so a
// test should do many things in one process:
//
//	r := newWorld(t, outside).pi()
//	p := r.rpc()
//	turn := p.do(scripted.Bash("echo one"), scripted.Call("read", scripted.Args{"path": "two"}))
//	turn.result(0).ok().shows("one")
//	turn.result(1).failed()

const (
	piKey = "sk-TheRealKeyOfTheScriptedProvider0123456789"
	// piHost is where overTLS puts the model.
	piHost = "model.test"
)

var (
	// piTree holds the repository's files that pi installs. All worlds share it,
	// because pi's cache of compiled TypeScript goes by path. Do not write to it.
	piTree    = filepath.Join(binDir, "../tree")
	piPackage = piTree + "/integrations/pi"
)

// copyPiTree fills piTree, since the repository may be out of a pass's reach.
func copyPiTree(to string) error {
	return fs.WalkDir(os.DirFS("../.."), ".", func(path string, entry fs.DirEntry, err error) error {
		inPackage := strings.HasPrefix(path, "integrations/pi/")
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() != "node_modules" && (inPackage || slices.Contains([]string{".", "integrations", "integrations/pi"}, path)):
			return os.Mkdir(filepath.Join(to, path), 0o755)
		case entry.IsDir():
			return fs.SkipDir
		case entry.Type().IsRegular() && (inPackage || path == "package.json"):
			data, err := os.ReadFile("../../" + path)
			return errors.Join(err, os.WriteFile(filepath.Join(to, path), data, 0o644))
		}
		return nil
	})
}

// piRig is a world in which pi is set up.
type piRig struct {
	*world
	model *scripted.Chat
	// piSettings and providers are written to settings.json and models.json by save.
	piSettings, providers map[string]any
	// under, if set, is a command line that pi is run under, such as binDir/paddock run.
	under []string
}

// pi sets pi up with Paddock's package installed.
func (w *world) pi() *piRig {
	w.t.Helper()
	r := w.plainPi()
	r.piSettings["packages"] = []string{piPackage}
	return r.save()
}

// plainPi sets pi up with no package. Its models are scripted/m1, the default, and scripted/m2.
func (w *world) plainPi() *piRig {
	w.t.Helper()
	if w.kind == outside && current.user == "root" && os.Getenv("PADDOCK_TEST_FULL") != "1" {
		leaveOut(w.t, "pi is slow to start, so it runs as one user; PADDOCK_TEST_FULL=1 runs it")
	}
	// pi needs a newer Node than the system's, so the caller's PATH comes first.
	w.setenv("PATH", binDir+":"+os.Getenv("PATH"))
	w.need("pi")
	w.setenv("PI_OFFLINE", "1")
	// Node and jiti keep what they compile in the temporary directory. A pass shares it.
	w.setenv("TMPDIR", w.root+"/tmp")
	for _, cache := range []string{"/jiti", "/node-compile-cache"} {
		shared := os.Getenv(passDirVariable) + cache
		must(w.t, errors.Join(os.MkdirAll(shared, 0o755), os.MkdirAll(w.root+"/tmp", 0o755), os.Symlink(shared, w.root+"/tmp"+cache)))
	}
	model, err := scripted.StartChat()
	must(w.t, err)
	w.t.Cleanup(func() { _ = model.Close() })
	r := &piRig{world: w, model: model, providers: map[string]any{}, piSettings: map[string]any{
		"defaultProvider": "scripted", "defaultModel": "m1", "retry": map[string]any{"enabled": false},
	}}
	return r.provider("scripted", model.URL, "m1", "m2")
}

// provider adds or replaces a provider, whose models see images and think at every level.
func (r *piRig) provider(name, url string, ids ...string) *piRig {
	var models []any
	for _, id := range ids {
		models = append(models, map[string]any{
			"id": id, "reasoning": true, "input": []string{"text", "image"},
			"thinkingLevelMap": map[string]string{"xhigh": "xhigh", "max": "max"},
		})
	}
	r.providers[name] = map[string]any{"baseUrl": url, "api": "openai-completions", "apiKey": piKey, "models": models}
	return r.save()
}

// overTLS moves the provider scripted to https://piHost, which both pi and Paddock
// reach through a proxy and trust. Every other HTTPS host then leads to the model too.
func (r *piRig) overTLS() *piRig {
	r.t.Helper()
	root := r.write("~/model.pem", r.model.Root)
	r.setenv("HTTPS_PROXY", r.model.Proxy)
	r.setenv("NODE_EXTRA_CA_CERTS", root)
	r.configure(fmt.Sprintf("[network]\nproxy_resolves = true\nca_files = [%q]\n", root))
	return r.provider("scripted", "https://"+piHost+"/v1", "m1", "m2")
}

func (r *piRig) save() *piRig {
	r.t.Helper()
	r.writeJSON("~/.pi/agent/settings.json", r.piSettings)
	r.writeJSON("~/.pi/agent/models.json", map[string]any{"providers": r.providers})
	return r
}

func (r *piRig) writeJSON(name string, value any) {
	r.t.Helper()
	data, err := json.Marshal(value)
	must(r.t, err)
	r.write(name, string(data))
}

// print runs pi in print mode, to its end.
func (r *piRig) print(prompt string, flags ...string) result {
	r.t.Helper()
	return r.finish(r.command(slices.Concat(r.under, []string{"pi", "-p"}, flags, []string{prompt})...))
}

// jsonMode runs pi in JSON mode, to its end. Like print mode, that has no UI.
func (r *piRig) jsonMode(prompt string, flags ...string) piTurn {
	r.t.Helper()
	p := &piProcess{rig: r, process: r.launch(r.command(slices.Concat(r.under, []string{"pi", "--mode", "json"}, flags, []string{prompt})...))}
	p.check(p.wait().status == 0, "pi failed")
	return p.turn(prompt, 0)
}

// rpc starts pi in RPC mode, and waits until its session has started.
func (r *piRig) rpc(flags ...string) *piProcess {
	r.t.Helper()
	p := r.startRPC(flags...)
	p.call("get_state", nil)
	return p
}

// startRPC does not wait, so that a test can answer a dialog of the start.
func (r *piRig) startRPC(flags ...string) *piProcess {
	r.t.Helper()
	cmd := r.lasting(slices.Concat(r.under, []string{"pi", "--mode", "rpc"}, flags))
	stdin, err := cmd.StdinPipe()
	must(r.t, err)
	p := &piProcess{rig: r, process: r.launch(cmd), answered: map[string]bool{}}
	p.stdin = stdin
	r.t.Cleanup(func() {
		// An orderly end lets the package stop its sandboxes before the world goes.
		_ = stdin.Close()
		select {
		case <-p.done:
		case <-time.After(patience / 8):
		}
	})
	return p
}

// lasting is w.command with time for a whole test.
func (r *piRig) lasting(args []string) *exec.Cmd {
	short := r.command(args...)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay, cmd.SysProcAttr = short.Dir, short.Env, short.WaitDelay, short.SysProcAttr
	return cmd
}

// sent returns the latest request in which the model followed a script, such as a subagent's.
func (r *piRig) sent(script string) scripted.ChatRequest {
	r.t.Helper()
	request, ok := r.model.Last(script)
	if !ok {
		r.t.Fatalf("the model never got the script %.60s", script)
	}
	return request
}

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

// piTurn is what followed one prompt.
type piTurn struct {
	p      *piProcess
	prompt string
	events []piEvent
}

func (p *piProcess) turn(prompt string, from int) piTurn { return piTurn{p, prompt, p.events()[from:]} }

// sent returns the turn's last request to the model.
func (t piTurn) sent() scripted.ChatRequest {
	t.p.t.Helper()
	request, ok := t.p.rig.model.Last(t.prompt)
	t.p.check(ok, "the model never got the prompt")
	return request
}

// system returns the system prompt.
func (t piTurn) system() piText {
	t.p.t.Helper()
	return piText{p: t.p, what: "the system prompt", text: t.sent().System}
}

// result returns that of the script's nth tool call, counting from 0.
func (t piTurn) result(n int) piText {
	t.p.t.Helper()
	id := scripted.CallIDs(t.prompt)[n]
	i := slices.IndexFunc(t.events, func(e piEvent) bool { return e.Type == "tool_execution_end" && e.ToolCallID == id })
	t.p.check(i >= 0, "call %d has no result", n)
	e := t.events[i]
	return piText{t.p, fmt.Sprintf("the result of call %d (%s)", n, e.ToolName), piContent(e.Result), e.IsError, e.Result}
}

// answer returns the model's last text.
func (t piTurn) answer() piText {
	answer := piText{p: t.p, what: "the answer"}
	for _, e := range t.events {
		if e.role() == "assistant" {
			answer.text = e.text()
		}
	}
	return answer
}

// shown returns the notifications, and the messages that extensions added. It has
// failed if one was an error.
func (t piTurn) shown() piText {
	shown := piText{p: t.p, what: "what pi showed"}
	for _, e := range t.events {
		if e.Method == "notify" || e.role() == "custom" || e.Type == "extension_error" {
			shown.text += piColours.ReplaceAllString(e.text(), "") + e.Error + "\n"
			shown.isError = shown.isError || e.NotifyType == "error" || e.Type == "extension_error"
		}
	}
	return shown
}

// role says whose message an event completes, if any.
func (e piEvent) role() string {
	var message struct{ Role string }
	if e.Type == "message_end" {
		_ = json.Unmarshal(e.Message, &message)
	}
	return message.Role
}

// piText is a text from pi. Its checks can be chained.
type piText struct {
	p          *piProcess
	what, text string
	isError    bool
	// raw is the whole of a result, with its details.
	raw json.RawMessage
}

func (x piText) check(holds bool, want string) piText {
	x.p.t.Helper()
	x.p.check(holds, "want %s in %s:\n%.6000s\n", want, x.what, x.text)
	return x
}

func (x piText) ok() piText {
	x.p.t.Helper()
	return x.check(!x.isError, "no error")
}

func (x piText) failed() piText {
	x.p.t.Helper()
	return x.check(x.isError, "an error")
}

func (x piText) shows(texts ...string) piText {
	x.p.t.Helper()
	for _, text := range texts {
		x.check(strings.Contains(x.text, text), fmt.Sprintf("%q", text))
	}
	return x
}

func (x piText) omits(texts ...string) piText { //nolint:unparam // chained like the others
	x.p.t.Helper()
	for _, text := range texts {
		x.check(!strings.Contains(x.text, text), fmt.Sprintf("no %q", text))
	}
	return x
}
