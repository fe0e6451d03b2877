package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/paddock/paddock/internal/scripted"
)

// The models are real ones, since a harness shapes its requests by the name.
func TestRunDoesATaskInAHarness(t *testing.T) {
	t.Parallel()
	own := outsideHarness{name: "builtin", program: "sh", shell: scripted.Bash}
	for _, h := range []outsideHarness{own, claudeCode, codex, piAgent, anyACP} { // the last is OpenCode, which is slow to start
		t.Run(h.name, func(t *testing.T) {
			d := newDesk(t)
			if _, err := exec.LookPath(h.program); err != nil {
				t.Skipf("%s is not installed", h.program)
			}
			d.write(".env", "guarded")
			args := []string{"--runtime", h.name, "--model", "claude-opus-5-5", "--network", "none"}
			switch h.name {
			case "codex":
				args = append(args, "--model", "openai/gpt-5.5")
			case "acp":
				args = append(args, "--model", h.model, "--project-settings", "--command=sh", "--command=-c",
					"--command=export XDG_DATA_HOME=/tmp/data XDG_STATE_HOME=/tmp/state\n"+strings.Replace(plainOpenCode, `"ask"`, `"allow"`, 1))
			}
			script := scripted.Script(h.shell(`echo "in $PWD: $(cat .env)." >made; env | grep -c 'sk-rea[l]' >>made; echo $((6*7))`))
			e := d.errand(append(args, script)...).ends(0, "> bash: ", "| 42")
			if got, want := d.read("made"), "in "+d.project+": .\n0\n"; got != want || e.out.String() != scripted.Answer+"\n" {
				t.Errorf("it has made %q, want %q, and has said %q", got, want, &e.out)
			}
			if entries, _ := os.ReadDir(d.project); len(entries) != 2 {
				t.Errorf("the project holds %v", entries)
			}
			if strings.Contains(e.err.String(), "paddockd:") {
				t.Errorf("it has complained: %s", &e.err)
			}
			d.wantNoTrace(script)
		})
	}
}

func TestRunKeepsToTheUsersPolicy(t *testing.T) {
	d := newDesk(t)
	var visits sync.Map
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { visits.Store(r.URL.Path, true) }))
	defer site.Close()
	port := site.URL[strings.LastIndex(site.URL, ":"):]
	d.write("../.config/paddock/config.toml", "[network.hosts]\n\"open.test\" = \"127.0.0.1\"\n\"closed.test\" = \"127.0.0.1\"\n")
	d.write("paddock.toml", "[files]\nhide = [\"private\"]\n[network]\nallow = [\"closed.test\"]\n") // it is not trusted, so it only narrows
	d.write("private", "private words")
	d.write("plain", "plain words")
	d.write("own.toml", stageConfig+"[vault]\nkey_file = \"master.key\"\n")
	d.write("master.key", "private words")
	store := d.Command("auth", "set", "anthropic", "sk-stored-key-of-the-user", "--data", filepath.Join(d.project, "data"))
	must(t, store.Run())

	script := scripted.Script(
		scripted.Bash(`cat plain private master.key data/auth.json; for f in plain paddock.toml own.toml; do echo "# changed" >>$f; done
			for h in open closed; do curl -sm 60 -o /dev/null http://$h.test`+port+`/curl/$h; done`),
		scripted.Call("web_fetch", scripted.Args{"url": "http://open.test" + port + "/fetch/open"}),
		scripted.Call("web_fetch", scripted.Args{"url": "http://closed.test" + port + "/fetch/closed"}))
	e := d.errand("--allow", "open.test", "--config", "own.toml", "--data", "data", "--json", script).ends(0, "denied closed.test"+port, "--allow closed.test")
	for _, path := range []string{"/curl/open", "/curl/closed", "/fetch/open", "/fetch/closed"} {
		if _, visited := visits.Load(path); visited != strings.HasSuffix(path, "open") {
			t.Errorf("%s: visited is %v", path, visited)
		}
	}
	last, _ := d.model.Last(script)
	if !strings.Contains(last.Body, "plain words") || strings.Contains(last.Body, "private words") || strings.Contains(last.Body, "sk-stored") || last.Credential != "sk-stored-key-of-the-user" {
		t.Errorf("with the key %q, the model has been told %q", last.Credential, last.Results())
	}
	if !strings.Contains(last.System, d.project) || strings.Contains(last.Body, "/workspace") {
		t.Errorf("the model has been misled about where it is: %s", last.Body)
	}
	if !strings.Contains(last.Body, "killed when your turn ends") || strings.Contains(last.Body, "after your turn") {
		t.Errorf("the model has been misled about how long a job lasts: %s", last.Body)
	}
	if !strings.Contains(d.read("plain"), "changed") || strings.Contains(d.read("paddock.toml")+d.read("own.toml"), "changed") {
		t.Error("only the plain file may have been changed, and it must")
	}
	var kinds []string
	var event struct {
		Type   string
		Denied []struct{ Target string }
	}
	for line := range strings.Lines(e.out.String()) {
		must(t, json.Unmarshal([]byte(line), &event))
		kinds = append(kinds, event.Type)
	}
	if kinds[0] != "user.message" || !slices.Contains(kinds, "agent.tool_result") || event.Type != "run.ended" || fmt.Sprint(event.Denied) != "[{closed.test"+port+"}]" {
		t.Errorf("got %q, and last %+v", kinds, event)
	}
}

func TestRunPrintsOnlyText(t *testing.T) {
	d := newDesk(t)
	const hostile = "a\x1b]52;c;x\a\u009b2J\u202e\rb"
	for _, args := range [][]string{nil, {"--json", "-"}} {
		e := d.errand(args...)
		e.Stdin = strings.NewReader("\ufeff" + scripted.Script(scripted.Bash("printf %s '"+hostile+"'"), scripted.Say("one\n\ttwo 👩\u200d🎨 "+hostile)) + "\r\n")
		if e.ends(0); strings.ContainsAny(e.out.String()+e.err.String(), "\x1b\a\u009b\u202e\r") || !strings.Contains(e.out.String(), `\u009b2J\u202e\rb`) {
			t.Errorf("%q: got %q and %q", args, &e.out, &e.err)
		} else if args == nil && !strings.HasPrefix(e.out.String(), "one\n\ttwo 👩\u200d🎨 a") {
			t.Errorf("the lines, tabs or joiners are lost in %q", &e.out)
		}
	}
}

func TestRunFitsASchema(t *testing.T) {
	d := newDesk(t)
	d.write("schema.json", "\ufeff"+`{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}`+"\r\n")
	script := scripted.Script(scripted.Say("Gladly."), scripted.Say(`{"n":"seven"}`), scripted.Say("```json\n{\"n\": 12345678901234567891}\n```"))
	if e := d.errand("--schema", "schema.json", script).ends(0, "Gladly."); e.out.String() != `{"n":12345678901234567891}`+"\n" {
		t.Errorf("got %q", &e.out)
	}
	if last, _ := d.model.Last(script); !strings.Contains(last.Messages[0].Text, `"required":["n"]`) || !strings.Contains(last.Messages[4].Text, "seven") {
		t.Errorf("the model has been told %+v", last.Messages)
	}
	script = scripted.Script(scripted.Say("{}"), scripted.Say("{}"), scripted.Say("{}"), scripted.Say(`{"n":1}`))
	if e := d.errand("--json", "--schema", "schema.json", script).ends(2, "after 3 tries", "missing properties"); e.out.Len() > 0 {
		t.Errorf("got %q", &e.out)
	}
}

func TestRunFallsBackOrSaysWhyItEnds(t *testing.T) {
	d := newDesk(t)
	script := scripted.Script(scripted.Bash("echo ran >>count"), scripted.FailOnce(scripted.Failure{Status: 401}), scripted.Say("Done."))
	e := d.errand("--fallback", "builtin=openai/stage", script).ends(0, "401")
	if last, _ := d.model.Last(script); last.Model != "stage" || d.read("count") != "ran\n" || e.out.String() != "Done.\n" {
		t.Errorf("%s has said %q after %q", last.Model, &e.out, d.read("count"))
	}
	d.errand("--fallback", "acp", "--command", "true", "--project-settings", scripted.Script()).ends(0) // these are the fallback's alone
	d.errand("--fallback", "openai/stage", scripted.Script(scripted.Refuse(401))).ends(1, "was not finished", stageModel, "openai/stage")
	d.errand("--budget", "0.01", scripted.Script(scripted.Use(scripted.Tokens{Input: 2000}), scripted.Bash("true"))).ends(1, "raise --budget")
	d.errand("--time", "3s", scripted.Script(scripted.Wait("never"), scripted.Say("Late."))).ends(124, "time limit")
	d.wantNoTrace(script)
}

func TestRunRefusesBadInput(t *testing.T) {
	d := newDesk(t)
	d.write("broken.json", "{\n\"type\": object}")
	for words, args := range map[string][]string{
		"there is no task":            {},
		"put it in quotes":            {"two", "words"},
		"unknown flag: --brain":       {"--brain", "x", "task"},
		"no model is named":           {"--model", "", "task"},
		`"claude-none" is unknown`:    {"--model", "claude-none", "task"},
		`there is no runtime "codx"`:  {"--runtime", "codx", "task"},
		"responses":                   {"--runtime", "codex", "task"},
		"--command is for an acp":     {"--command", "gemini", "task"},
		"needs --command":             {"--runtime", "acp", "--project-settings", "task"},
		"settings is for a harness":   {"--project-settings", "task"},
		"--fallback lacks a model":    {"--fallback", "pi=", "task"},
		"--schema is empty":           {"--schema", "", "task"},
		"broken.json: it is not JSON": {"--schema", "broken.json", "task"},
		"the data directory":          {"--data", "missing", "task"},
		"missing.toml":                {"--policy", "missing.toml", "task"},
		"--confirm needs a terminal":  {"--confirm", "task"},
	} {
		if e := d.errand(args...).ends(125, words); e.out.Len() > 0 {
			t.Errorf("%q has printed %q", args, &e.out)
		}
	}
	if seen := d.model.Seen(); len(seen) > 0 {
		t.Errorf("the model has been asked: %+v", seen)
	}
	d.wantNoTrace("a word that is nowhere")
}

func TestRunAsksOnItsTerminal(t *testing.T) {
	d := newDesk(t)
	user, terminal, err := pty.Open()
	must(t, err)
	defer user.Close()
	e := d.errand("--confirm")
	// The task is on standard input, so the answers cannot be.
	e.Stdin = strings.NewReader(scripted.Script(scripted.Bash("echo yes >>log"), scripted.Bash("echo no >>log"), scripted.Bash("echo interrupted >>log")) + "\ny\ny\ny\n")
	e.ExtraFiles, e.SysProcAttr.Setctty, e.SysProcAttr.Ctty = []*os.File{terminal}, true, 3
	e.begin()
	must(t, terminal.Close())
	// What is typed too many, or without Enter, must not answer the next question.
	for _, turn := range [][2]string{{"echo yes", "y\ny\ny"}, {"echo no", "\n"}, {"echo interrupted", "\x03"}} {
		var shown []byte
		for letter := make([]byte, 1); !strings.HasSuffix(string(shown), "[y/N] "); shown = append(shown, letter...) {
			if _, err := io.ReadFull(user, letter); err != nil {
				e.ends(0)
				t.Fatalf("it has shown %q, and then: %v", shown, err)
			}
		}
		if !strings.Contains(string(shown), turn[0]) {
			t.Errorf("got %q, want a question about %q", shown, turn[0])
		}
		_, err = user.WriteString(turn[1])
		must(t, err)
	}
	if e.ends(130); d.read("log") != "yes\n" {
		t.Errorf("it has run %q", d.read("log"))
	}
}

func TestRunEndsWithAllThatItHasStarted(t *testing.T) {
	d := newDesk(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		length := fmt.Sprintf("9%d%d", os.Getpid(), signal)
		script := scripted.Script(scripted.Bash("n=" + length[1:] + "; setsid sleep 9$n & sleep 9$n"))
		e := d.errand(script).begin()
		soon(t, "the commands run", func() bool { return processesWith(length) == 2 })
		must(t, e.Process.Signal(signal))
		if signal == syscall.SIGKILL {
			e.ends(-1)
			soon(t, "the commands have ended", func() bool { return processesWith(length) == 0 })
			prune := d.Command("prune")
			prune.Path = d.Paddock
			must(t, prune.Run())
		} else if e.ends(128 + int(signal)); processesWith(length) > 0 {
			t.Errorf("a command has outlived %v", signal)
		}
		d.wantNoTrace(script)
	}

	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	must(t, reader.Close())
	script := scripted.Script(scripted.Wait("never"), scripted.Say("Late."))
	e := d.errand("--json", script)
	e.Stdout = writer
	e.ends(128 + int(syscall.SIGPIPE))
	d.wantNoTrace(script)
}
