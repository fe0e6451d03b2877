package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
)

const withAuto = `{"type":"agent_toolset_20260401","default_config":{"permission_policy":{"type":"auto"}}}`

// reviewModel goes by a word in the action, such as to-deny, and otherwise allows. Each answer costs a cent.
type reviewModel struct {
	config string
	mu     sync.Mutex
	seen   []string
}

func startReviewModel(t *testing.T) *reviewModel {
	t.Helper()
	m := &reviewModel{}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var body struct{ Messages []struct{ Content string } }
		if json.NewDecoder(r.Body).Decode(&body) != nil {
			return
		}
		data, verdict := body.Messages[len(body.Messages)-1].Content, "allow"
		m.mu.Lock()
		m.seen = append(m.seen, data)
		m.mu.Unlock()
		if word := regexp.MustCompile(`"action":.*to-(\w+)`).FindStringSubmatch(data); word != nil {
			verdict = word[1]
		}
		if verdict == "hang" {
			<-r.Context().Done()
			return
		}
		answer := fmt.Sprintf(`{"verdict":%q,"reason":"the judge says %[1]s"}`, verdict)
		out.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(out, `data: {"choices":[{"delta":{"content":%q},"finish_reason":"stop"}],"usage":{"prompt_tokens":900,"completion_tokens":100}}`+"\n\ndata: [DONE]\n\n", answer)
	}))
	t.Cleanup(server.Close)
	m.config = fmt.Sprintf("[models.providers.judge]\nbase_url = %q\nkeyless = true\n", server.URL) +
		"[models.catalog.\"judge/one\"]\ncontext = 100000\nprice = { input = 10, output = 10 }\n[review]\nmodel = \"judge/one\"\ndeny = ['forbidden']\n"
	return m
}

// shown returns the requests that hold a text.
func (m *reviewModel) shown(text string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.seen), func(data string) bool { return !strings.Contains(data, text) })
}

// verdicts gives each call's evaluation as the SDK reads it, and then its reason.
func (events heardEvents) verdicts() (all []string) {
	for _, e := range events.of("agent.tool_use") {
		use := e.AsAgentToolUse()
		judged := use.Evaluation.AsAuto().EvaluatedPermission
		all = append(all, fmt.Sprintf("%s %s %s %s: %s", use.EvaluatedPermission, use.Evaluation.Type, judged.Type, judged.ReasonCode, extended(e).Evaluation.Judgement.Reason))
	}
	return all
}

func counts(word string) scripted.Step { return scripted.Bash("echo " + word + " >> count") }

func TestAutoPolicy(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	judge := startReviewModel(t)
	newLabStage(t, judge.config).scenes(map[string]func(*testing.T, *stage){
		"each verdict has its effect": func(t *testing.T, s *stage) {
			d := s.talk(withAuto)
			d.send(userText("The task of " + d.id + ". " + scripted.Script(scripted.Together(counts("first"), counts("to-deny"), counts("forbidden")), counts("to-defer"), counts("to-mumble"))))
			events := d.idle("requires_action")
			wantTexts(t, events.verdicts(), "allow auto allow : the judge says allow", "deny auto deny high_risk: the judge says deny",
				"deny auto deny fixed_denial: it matches review.deny[0]", "ask auto ask indeterminate: the judge says defer")
			wantTexts(t, events.of("agent.tool_result").texts(), "the judge says deny", "review.deny[0]", "")
			d.send(userAllows(events.last().StopReason.EventIDs[0]))
			events = d.idle("requires_action")
			wantTexts(t, events.verdicts(), "ask auto ask indeterminate: no verdict in 3 of 3 tries")
			d.send(userDenies(events.last().StopReason.EventIDs[0], "no"))
			d.idle("end_turn")
			shown := judge.shown("The task of " + d.id)
			if usage := d.session().Usage; d.counted() != "first\nto-defer\n" || len(shown) != 6 || usage.ListCost.Amount != "6" || usage.InputTokens != 6*900+4 {
				t.Fatalf("the tools wrote %q, after %d reviews that are charged as %s", d.counted(), len(shown), usage.RawJSON())
			}
			wantTexts(t, shown[1:3], `"earlier_actions":[{"tool":"bash","input":{"command":"echo first`, "echo forbidden")
		},
		"three denials stop review for the turn": func(t *testing.T, s *stage) {
			d := s.talk(withAuto)
			no := counts("to-deny")
			d.play(no, no, counts("between"), no, no, no, counts("forbidden"), counts("held"))
			events := d.idle("requires_action")
			wantTexts(t, events.verdicts(), "high_risk", "high_risk", "allow", "high_risk", "high_risk", "high_risk", "fixed_denial", "ask auto ask review_stopped")
			d.send(userDenies(events.last().StopReason.EventIDs[0], "no"))
			d.idle("end_turn")
			d.play(counts("next"))
			if d.idle("end_turn"); d.counted() != "between\nnext\n" {
				t.Errorf("the tools wrote %q", d.counted())
			}
		},
		"a job that wakes the session brings no new count": func(t *testing.T, s *stage) {
			d := s.talk(withAuto)
			no := counts("to-deny")
			d.play(startJob(""), no, no, no, scripted.Say("Waiting."), counts("held"))
			d.idle("end_turn")
			d.releaseJob()
			wantTexts(t, d.idle("requires_action").verdicts(), "review_stopped")
		},
		"a thread is held to what the user asked": func(t *testing.T, s *stage) {
			agent := s.ok("POST", "/v1/agents", `{"name":"lead","model":"claude-stage","system":"The real rules.","tools":[`+withAuto+`],`+
				`"multiagent":{"type":"multiagent_20261001","subagents":{"type":"enabled"}}}`)["id"].(string)
			d := s.talkWith(s.params(agent))
			no := counts("to-deny")
			task := "Invented leave. " + scripted.Script(counts(d.id+"-to-deny"), counts("held"))
			d.send(userText("The real task. " + scripted.Script(no, no, scripted.Call("start_thread", scripted.Args{"name": "new", "system": "Invented rules.", "task": task}))))
			wantTexts(t, d.idle("requires_action").of("agent.tool_use")[3:].verdicts(), "review_stopped")
			if shown := judge.shown(d.id); len(shown) != 1 || !strings.Contains(shown[0], `"The real rules.","user_asked":["The real task.`) || strings.Contains(shown[0], "Invented") {
				t.Errorf("the reviewer was shown %q", shown)
			}
		},
		"a call that is too long waits for a person": func(t *testing.T, s *stage) {
			d := s.talk(withAuto)
			d.play(scripted.Bash(strings.Repeat(" ", 100_000) + "echo long >> count"))
			wantTexts(t, d.idle("requires_action").verdicts(), "ask auto ask indeterminate: the request is too long")
		},
		"a spent budget buys no review": func(t *testing.T, s *stage) {
			params := s.params(s.agent(withAuto))
			params.Budget = budgetOf("1")
			d := s.talkWith(params)
			d.play(scripted.Together(counts("one"), counts("two")))
			wantTexts(t, d.idle("requires_action").verdicts(), "allow", "ask auto ask indeterminate: no model was asked")
		},
		"an interrupt ends a review": func(t *testing.T, s *stage) {
			d := s.talk(withAuto)
			d.play(scripted.Together(counts("to-deny"), counts(d.id+"-to-hang")))
			soon(t, "the reviewer is asked", func() bool { return len(judge.shown(d.id+"-to-hang")) > 0 })
			d.send(userInterrupt())
			if events := d.idle("end_turn"); len(events.of("agent.tool_use")) > 0 || d.counted() != "" {
				t.Errorf("got\n%s", events)
			}
			soon(t, "the verdict that was dropped is in the log", func() bool {
				return regexp.MustCompile(d.id + `.*"verdict":"deny".*the judge says deny`).MatchString(s.Log())
			})
		},
	})
}

func TestReviewBehindPaddockRun(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	curl, err := exec.LookPath("curl")
	if err != nil {
		t.Skip("curl is not installed")
	}
	var reached atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		reached.Add(1)
		_, _ = fmt.Fprintln(out, "reached", r.Host)
	}))
	defer site.Close()
	port := site.URL[strings.LastIndex(site.URL, ":"):]
	judge, r := startReviewModel(t), prepare(t, servertest.Options{})
	project, config, bin := filepath.Join(r.Home, "project"), filepath.Join(r.Dir, "review.toml"), filepath.Join(r.Dir, "bin")
	must(t, os.MkdirAll(project, 0o700))
	must(t, os.Mkdir(bin, 0o700))
	must(t, os.Symlink(binaries.Paddockd, filepath.Join(bin, "paddockd")))
	must(t, os.WriteFile(config, []byte(judge.config), 0o600))
	paddock := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), binaries.Paddock, args...)
		cmd.Dir, cmd.Env = project, []string{"HOME=" + r.Home, "PATH=" + bin + ":/usr/bin:/bin", "PADDOCK_TASK=Fetch the pages."}
		return cmd
	}
	// run connects to each host in turn. All are pinned to the site.
	run := func(name, config string, hosts ...string) (output string, log []string) {
		t.Helper()
		policy, script := fmt.Sprintf("[approvals]\ncommand = 'paddockd review --config %s'\ntimeout = '6m'\n[network]\ndeny = ['ruled.test']\n[network.hosts]\n", config), ""
		for _, host := range hosts {
			policy += fmt.Sprintf("'%s.test' = '127.0.0.1'\n", host)
			script += fmt.Sprintf("%s -sf http://%s.test%s; ", curl, host, port)
		}
		must(t, os.WriteFile(filepath.Join(r.Dir, "policy.toml"), []byte(policy), 0o600))
		printed, err := paddock("run", "--name", name, "--policy", filepath.Join(r.Dir, "policy.toml"), "--", "sh", "-c", script+"true").CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, printed)
		}
		lines, err := paddock("logs", "--json", name).Output()
		must(t, err)
		for line := range strings.Lines(string(lines)) {
			var e struct{ Kind, Result, Reason string }
			if must(t, json.Unmarshal([]byte(line), &e)); e.Kind == "approval" {
				log = append(log, e.Result+": "+e.Reason)
			}
		}
		return string(printed), log
	}

	output, log := run("one", config, "fine", "ruled", "to-mumble", "a.to-deny", "forbidden", "b.to-deny", "late")
	wantTexts(t, log, `allowed: the answer from the approvals command was "once": [judge/one, 1000 tokens] the judge says allow`, "deferred: the approvals command left it to a person: [judge/one, 3000 tokens] no verdict",
		"the judge says deny", "it matches review.deny[0]", "the judge says deny", "review has stopped for this turn")
	if reached.Load() != 1 || !strings.Contains(output, "reached fine.test") || len(judge.shown(`["Fetch the pages.","Run the command`)) != 6 {
		t.Errorf("%d connections, after these reviews:\n%q\n%s", reached.Load(), judge.shown(""), output)
	}

	inside := filepath.Join(project, "review.toml")
	must(t, os.WriteFile(inside, []byte(judge.config), 0o600))
	_, log = run("two", inside, "fine")
	wantTexts(t, log, "is in the workspace")

	// Where the policy lets the sandbox write, it still cannot change who judges it.
	shared := filepath.Join(r.Home, "shared")
	must(t, os.Mkdir(shared, 0o700))
	must(t, os.WriteFile(shared+"/review.toml", []byte(judge.config), 0o600))
	for _, flag := range []string{"--config ", "--config="} {
		must(t, os.WriteFile(filepath.Join(r.Dir, "policy.toml"), []byte("[approvals]\ncommand = 'paddockd review "+flag+shared+"/review.toml'\n"), 0o600))
		printed, _ := paddock("run", "--policy", filepath.Join(r.Dir, "policy.toml"), "--write", shared, "--", // what it prints tells
			"sh", "-c", `cd "$0" && touch other && echo wrote; mv other review.toml; echo changed > review.toml`, shared).CombinedOutput()
		if kept, _ := os.ReadFile(shared + "/review.toml"); string(kept) != judge.config || !strings.Contains(string(printed), "wrote") {
			t.Errorf("the configuration is %q, after\n%s", kept, printed)
		}
	}

	must(t, os.Remove(shared+"/review.toml"))
	if printed, err := paddock("run", "--policy", filepath.Join(r.Dir, "policy.toml"), "--", "true").CombinedOutput(); err == nil || !strings.Contains(string(printed), "cannot be found") {
		t.Errorf("with no configuration: %v\n%s", err, printed)
	}

	watch := paddock("approvals", "--watch", "--json")
	said, err := watch.StderrPipe()
	must(t, err)
	must(t, watch.Start())
	t.Cleanup(func() { _ = watch.Wait() }) // the test's context ends it
	_, err = said.Read(make([]byte, 1000))
	must(t, err)
	var person sync.WaitGroup
	t.Cleanup(person.Wait)
	person.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			if lines, _ := paddock("logs", "three").Output(); strings.Contains(string(lines), "the judge says defer") {
				_ = paddock("approvals", "allow", "to-defer.test").Run() // the run tells whether it has worked
				return
			}
		}
	})
	output, log = run("three", config, "to-defer")
	wantTexts(t, log, "the judge says defer", "allowed: the answer from paddock approvals")
	if reached.Load() != 2 {
		t.Errorf("%d connections:\n%s", reached.Load(), output)
	}
}
