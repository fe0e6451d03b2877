package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/lib/environments"

	"github.com/paddock/paddock/internal/scripted"
)

// outpost is a stage whose environment is self_hosted.
type outpost struct {
	*stage
	// workerKey is the environment's, and queue the path of its work.
	workerKey, queue string
}

func (s *stage) outpost() *outpost {
	s.t.Helper()
	o := &outpost{stage: s.in(s.t)}
	o.environment = s.ok("POST", "/v1/environments", `{"name":"outpost","config":{"type":"self_hosted"}}`)["id"].(string)
	o.workerKey = s.ok("POST", "/v1/paddock/keys", `{"role":"worker","environment_id":"`+o.environment+`"}`)["key"].(string)
	o.queue = "/v1/environments/" + o.environment + "/work"
	return o
}

// newest returns the path and the state of the newest work.
func (o *outpost) newest() (path, state string) {
	work := o.ok("GET", o.queue, "")["data"].([]any)[0].(map[string]any)
	return o.queue + "/" + work["id"].(string), work["state"].(string)
}

func (o *outpost) awaitState(path, state string) {
	o.t.Helper()
	soon(o.t, "the work is "+state, func() bool { return o.ok("GET", path, "")["state"] == state })
}

// lapse lets the newest lease run out. A short one from the start would be lost on a busy machine.
func (o *outpost) lapse() {
	o.t.Helper()
	path, _ := o.newest()
	o.ok("POST", path+"/heartbeat?desired_ttl_seconds=1", "")
	o.awaitState(path, "stopped")
}

// skilled returns a session with a skill, whose file says "Tidy up."
func (o *outpost) skilled(tools string) *dialogue {
	o.t.Helper()
	w := o.newWorldOf(o.Key, world{"{workspace}": "default"}, [2]string{"{skill_id}", "POST /v1/skills " + skillBody})
	agent := o.ok("POST", "/v1/agents", fmt.Sprintf(`{"name":"a","model":%q,"tools":[%s],"skills":[{"type":"custom","skill_id":%q}]}`, stageModel, tools, w["{skill_id}"]))
	return o.talkWith(o.params(agent["id"].(string)))
}

// workerResults waits for the end of a turn, and returns the texts of the built-in calls' results.
func (d *dialogue) workerResults() (results []string) {
	d.t.Helper()
	for {
		events := d.until("session.status_idle")
		if results = append(results, events.of("user.tool_result").texts()...); events.last().StopReason.Type != "requires_action" {
			return results
		}
	}
}

// workerProcess is a paddockd worker.
type workerProcess struct {
	*exec.Cmd
	dir  string
	wait func() error
}

// startWorker always names the service, so that nothing goes to the default one.
func (r *rig) startWorker(url, environment, key string, flags ...string) *workerProcess {
	r.t.Helper()
	needSandboxes(r.t)
	dir, err := os.MkdirTemp(r.Dir, "")
	must(r.t, err)
	log, err := os.Create(filepath.Join(dir, "log"))
	must(r.t, err)
	defer log.Close()
	w := &workerProcess{dir: dir, Cmd: r.Command(append([]string{"worker", "--base-url", url, "--environment", environment, "--data", dir + "/data"}, flags...)...)}
	w.Env, w.Stderr, w.wait = append(w.Env, "ANTHROPIC_ENVIRONMENT_KEY="+key), log, sync.OnceValue(w.Wait)
	must(r.t, w.Start())
	r.t.Cleanup(func() {
		_ = w.Process.Signal(syscall.SIGTERM) // it may have ended
		_ = w.Process.Signal(syscall.SIGCONT)
		_ = w.wait()
		if log := w.log(); r.t.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") || strings.Contains(log, key) {
			r.t.Errorf("the worker's log:\n%s", log)
		}
	})
	return w
}

func (o *outpost) worker(flags ...string) *workerProcess {
	return o.startWorker(o.URL, o.environment, o.workerKey, flags...)
}

func (w *workerProcess) log() string {
	log, _ := os.ReadFile(filepath.Join(w.dir, "log")) // startWorker has made it
	return string(log)
}

func (w *workerProcess) path(d *dialogue, name string) string {
	return filepath.Join(w.dir, "data", "sessions", d.id, "workspace", name)
}

func (w *workerProcess) counted(d *dialogue) string {
	data, _ := os.ReadFile(w.path(d, "count")) // one that is missing is empty
	return string(data)
}

// countAndWait notes that it has run, and ends once there is a file "go".
var countAndWait = scripted.Bash("echo ran >>count; until test -e go; do sleep 0.05; done; echo finished")

func (w *workerProcess) awaitCount(d *dialogue) {
	soon(d.t, "the command runs", func() bool { return w.counted(d) != "" })
}

func TestAWorkerRunsToolsInSandboxes(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	newStage(t, "").scenes(map[string]func(*testing.T, *stage){
		"under its policy":            workerKeepsToItsPolicy,
		"for several sessions":        workerServesSeveral,
		"when confirmed":              workerHeedsTheUser,
		"to their end, at its stop":   workerStopsGracefully,
		"with no network by default":  workerIsClosedByDefault,
		"until --shutdown has passed": workerCutsOff,
	})
}

func workerKeepsToItsPolicy(t *testing.T, s *stage) {
	var visits atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(out, "visit ", visits.Add(1)) }))
	defer site.Close()
	port := site.URL[strings.LastIndex(site.URL, ":"):]
	shown, hidden := t.TempDir(), t.TempDir()
	o := s.outpost()
	for path, text := range map[string]string{
		shown + "/note": "shown note", hidden + "/note": "hidden note", shown + "/key": "\ufeff" + o.workerKey + "\r\n",
		hidden + "/policy.toml": "[network]\nhosts = {'a.test' = '127.0.0.1', 'b.test' = '127.0.0.1'}\n",
	} {
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
	w := o.worker("--policy", hidden+"/policy.toml", "--allow", "a.test"+port, "--read", shown, "--key-file", shown+"/key")
	d := o.skilled(withBuiltins)
	script := d.play(
		scripted.Bash("curl -sS http://a.test"+port), scripted.Bash("curl -sS http://b.test"+port),
		scripted.Bash("cat "+shown+"/note"), scripted.Bash("cat "+hidden+"/note"),
		scripted.Call("read", scripted.Args{"file_path": "skills/tidy/SKILL.md"}), scripted.Bash("touch skills/tidy/new"),
		scripted.Bash("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline "+shown+"/key | tr '\\0' ' '; echo ran >count"), scripted.Say("Done."))
	results := d.workerResults()
	wantTexts(t, results, "visit 1", "the worker's policy does not allow it", "shown note", "No such file", "Tidy up.", "Read-only", "HOME=")
	if all := strings.Join(results, ""); visits.Load() != 1 || strings.Contains(all, "pdk_") || strings.Contains(all, "pdw_") || strings.Contains(all, "hidden note") || strings.Contains(all, "server's policy") {
		t.Errorf("after %d visits, got %q", visits.Load(), results)
	}
	if _, err := os.Stat(o.sessionDir(d.id)); err == nil || w.counted(d) != "ran\n" {
		t.Error("the tools have not run on the worker alone")
	}
	if body := o.shown(script).Body; !strings.Contains(body, "- skills/tidy/SKILL.md") || regexp.MustCompile("web_fetch|/mnt/session|background|job").MatchString(body) {
		t.Errorf("the model was shown %s", body)
	}
}

func workerIsClosedByDefault(t *testing.T, s *stage) {
	site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(out, "reached") }))
	defer site.Close()
	for want, flags := range map[string][]string{"denied a.test": nil, "reached": {"--network", "open"}} {
		o := s.outpost()
		d := o.talk(withBuiltins)
		d.play(scripted.Bash("curl -sS "+strings.Replace(site.URL, "127.0.0.1", "a.test", 1)), scripted.Say("Done."))
		o.worker(append(flags, "--pin", "a.test=127.0.0.1")...)
		wantTexts(t, d.workerResults(), want)
	}
}

func workerCutsOff(t *testing.T, s *stage) {
	o := s.outpost()
	d := o.talk(withBuiltins)
	d.play(scripted.Bash(`printf 'GIF89a\1\0\1\0\0\0\0;' >dot.gif`), scripted.Call("read", scripted.Args{"file_path": "dot.gif"}), countAndWait, scripted.Say("Done."))
	w := o.worker("--shutdown", "1ms")
	w.awaitCount(d)
	must(t, w.Process.Signal(syscall.SIGTERM))
	must(t, w.wait())
	wantTexts(t, d.workerResults(), "", "", "interrupted: the worker stopped this call")
	wantTexts(t, []string{heardEvents(d.heard).of("user.tool_result")[1].RawJSON()}, `"media_type":"image/gif"`)
}

func workerServesSeveral(t *testing.T, s *stage) {
	o := s.outpost()
	one, other := o.talk(withBuiltins), o.talk(withBuiltins)
	one.play(countAndWait, scripted.Say("Done."))
	other.play(scripted.Bash("ls; echo mine >own"), scripted.Say("Done."))
	w := o.worker("--idle", "500ms")
	w.awaitCount(one)
	wantTexts(t, other.workerResults(), "(no output)")
	o.ok("POST", "/v1/sessions/"+other.id, `{"title":"an event after the turn"}`)
	path, _ := o.newest()
	o.awaitState(path, "stopped")
	other.play(scripted.Bash("ls; cat own"), scripted.Say("Done."))
	if got := other.workerResults(); len(got) != 1 || strings.TrimSpace(got[0]) != "own\nmine" {
		t.Errorf("the next turn got %q", got)
	}
	must(t, os.WriteFile(w.path(one, "go"), nil, 0o600))
	wantTexts(t, one.workerResults(), "finished")
}

func workerHeedsTheUser(t *testing.T, s *stage) {
	o := s.outpost()
	w, d := o.worker(), o.talk(withAsking)
	d.play(scripted.Bash("echo denied >>count"), scripted.Bash("echo allowed >>count; sleep 600"))
	d.send(userDenies(d.idle("requires_action").last().StopReason.EventIDs[0], "No."))
	d.send(userAllows(d.idle("requires_action").last().StopReason.EventIDs[0]))
	w.awaitCount(d)
	d.send(userInterrupt())
	wantTexts(t, d.workerResults(), "interrupted")

	// The worker is free again, and what a stopped reply has called is never run.
	d.play(scripted.StopFor("refusal"), scripted.Call("write", scripted.Args{"file_path": "count", "content": "refused"}))
	if call := d.idle("refusal").of("agent.tool_use").last(); call.EvaluatedPermission != "deny" {
		t.Errorf("got %s", call.RawJSON())
	}
	d.play(scripted.Call("read", scripted.Args{"file_path": "count"}), scripted.Say("Done."))
	if got := d.workerResults(); len(got) != 1 || got[0] != "allowed\n" {
		t.Errorf("got %q", got)
	}
}

func workerStopsGracefully(t *testing.T, s *stage) {
	o := s.outpost()
	d := o.talk(withBuiltins)
	d.play(countAndWait, scripted.Say("Done."))
	w := o.worker("--shutdown", "5m")
	w.awaitCount(d)
	must(t, w.Process.Signal(syscall.SIGTERM))
	soon(t, "it has heard", func() bool { return strings.Contains(w.log(), `"stopping"`) })
	path, _ := o.newest()
	must(t, os.WriteFile(w.path(d, "go"), nil, 0o600))
	wantTexts(t, d.workerResults(), "finished")
	must(t, w.wait())
	wantInJSON(t, o.ok("GET", path, ""), `"state":"stopped"`)
}

func TestTheSDKsOwnWorkerServesAnEnvironment(t *testing.T) {
	t.Parallel()
	o, dir := newStage(t, "").outpost(), t.TempDir()
	d := o.skilled(withAsking)
	d.play(scripted.Call("read", scripted.Args{"file_path": "skills/tidy/SKILL.md"}), scripted.Bash("echo ran >>count; echo done"), scripted.Say("Done."))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ran := make(chan error, 1)
	go func() {
		ran <- environments.NewEnvironmentWorker(*o.Client("unused"), environments.EnvironmentWorkerOptions{
			EnvironmentID: o.environment, EnvironmentKey: o.workerKey, Workdir: dir, Logger: slog.New(slog.DiscardHandler),
		}).Run(ctx)
	}()
	wantTexts(t, d.until("user.tool_result").of("user.tool_result").texts(), "Tidy up.")
	d.send(userAllows(d.idle("requires_action").last().StopReason.EventIDs[0]))
	wantTexts(t, d.workerResults(), "done")
	stop()
	must(t, <-ran)
	count, _ := os.ReadFile(dir + "/count")
	if _, state := o.newest(); string(count) != "ran\n" || state != "stopped" {
		t.Errorf("got %q, and work that is %s", count, state)
	}
}

func TestNoToolRunsTwiceWhenAWorkerIsLost(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	next := scripted.Bash("echo next >>count; echo finished")
	t.Run("killed, with its server", func(t *testing.T) {
		t.Parallel()
		o := newStage(t, "").outpost()
		d := o.talk(withBuiltins)
		d.play(countAndWait, next, scripted.Say("Done."))
		first := o.worker()
		first.awaitCount(d)
		must(t, first.Process.Kill())
		o.Kill()
		o.start()
		d.listen()
		o.lapse()
		second := o.worker()
		wantTexts(t, d.workerResults(), "it was not run again", "finished")
		if first.counted(d) != "ran\n" || second.counted(d) != "next\n" {
			t.Errorf("the workers ran %q and %q", first.counted(d), second.counted(d))
		}
	})
	t.Run("frozen", func(t *testing.T) {
		t.Parallel()
		o := newStage(t, "").outpost()
		d := o.talk(withBuiltins)
		d.play(countAndWait, next, scripted.Say("Done."))
		first := o.worker()
		first.awaitCount(d)
		must(t, first.Process.Signal(syscall.SIGSTOP))
		o.lapse()
		second := o.worker()
		wantTexts(t, d.workerResults(), "it was not run again", "finished")
		must(t, first.Process.Signal(syscall.SIGCONT))
		soon(t, "the first worker gives up", func() bool { return strings.Contains(first.log(), "given back") })
		if first.counted(d) != "ran\n" || second.counted(d) != "next\n" {
			t.Errorf("the workers ran %q and %q", first.counted(d), second.counted(d))
		}
	})
}

func TestAWorkerOutlastsARestartOfItsServer(t *testing.T) {
	t.Parallel()
	o := newStage(t, "worker_lease = \"10m\"\n").outpost()
	d := o.talk(withBuiltins)
	d.play(countAndWait, scripted.Say("Done."))
	w := o.worker()
	w.awaitCount(d)
	o.Kill()
	must(t, os.WriteFile(w.path(d, "go"), nil, 0o600))
	o.start()
	d.listen()
	wantTexts(t, d.workerResults(), "finished")
	d.play(scripted.Bash("cat count"), scripted.Say("Done."))
	if got := d.workerResults(); len(got) != 1 || strings.TrimSpace(got[0]) != "ran" {
		t.Errorf("got %q", got)
	}
}
