package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/scripted"
)

// outsideWorld is what lies beyond a sandbox: a site under two names, of which the policy allows
// one, and a directory that the server's user can write to.
type outsideWorld struct {
	port, hidden string
	visits       sync.Map
}

func TestEachHarnessCompletesASession(t *testing.T) {
	t.Parallel()
	w := &outsideWorld{hidden: t.TempDir()}
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { w.visits.Store(r.URL.Path, true) }))
	t.Cleanup(site.Close)
	address, err := url.Parse(site.URL)
	must(t, err)
	w.port = address.Port()
	s := newHarnessStage(t, "", fmt.Sprintf("allow = [\"open.test:%s\"]\n[network.hosts]\n\"open.test\" = \"127.0.0.1\"\n\"closed.test\" = \"127.0.0.1\"\n", w.port))
	for _, h := range []outsideHarness{claudeCode, codex, openCode, piAgent, anyACP} {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			d := s.in(t).talkIn(h, withAsking)
			d.listen(anthropic.BetaManagedAgentsDeltaTypeAgentMessage)
			first := callsAndConfirms(t, d, h)
			keepsToThePolicy(t, d, h, w)
			stopsAtAnInterrupt(t, d, h, first)
			d.wantWhole()
		})
	}
}

func callsAndConfirms(t *testing.T, d *dialogue, h outsideHarness) (script string) {
	script = d.play(scripted.Use(scripted.Tokens{Input: 700, Output: 30}),
		h.shell("echo ran >>count; echo made >/mnt/session/outputs/made.txt; echo $((6*7))"), h.shell("echo denied >>count"))
	call := d.asked()
	if call.Name != "bash" || !strings.Contains(fmt.Sprint(call.Input), "echo ran") || d.counted() != "" {
		t.Fatalf("it asks about %s, and has already run %q", call.RawJSON(), d.counted())
	}
	d.send(userAllows(call.ID))
	denial := userAllows(d.asked().ID)
	denial.OfUserToolConfirmation.Result = "deny"
	d.send(denial)
	last := d.idle("end_turn")
	all := heardEvents(d.heard)
	results := all.of("agent.tool_result")
	wantTexts(t, results.texts(), "42", "denied")
	if d.counted() != "ran\n" || results[0].IsError || !strings.Contains(results[0].RawJSON(), `"state":"success"`) || !results.last().IsError {
		t.Errorf("it has run %q, in\n%s", d.counted(), all)
	}
	// An ACP agent may end its turn at a denial.
	if h.name != "acp" {
		wantTexts(t, last.of("agent.message").texts(), scripted.Answer)
		if previews := last.of("event_start"); len(previews) != 1 || previews[0].Event.ID != last.of("agent.message")[0].ID {
			t.Errorf("the answer has no preview of its own, in\n%s", last)
		}
	}
	var counted int64
	for _, end := range all.of("span.model_request_end") {
		counted += end.ModelUsage.InputTokens
	}
	if used := d.session().Usage.InputTokens; used != counted || used < 701 {
		t.Errorf("the session has used %d tokens, and its requests %d", used, counted)
	}
	if files := d.ok("GET", "/v1/files?scope_id="+d.id, ""); !strings.Contains(fmt.Sprint(files), "made.txt") {
		t.Errorf("the outputs are %v", files)
	}
	if request := d.shown(script); request.Credential != realKey || !strings.Contains(request.Body, "/mnt/session/outputs") {
		t.Errorf("the provider has got the key %q, and\n%.2000s", request.Credential, request.Body)
	}
	return script
}

func keepsToThePolicy(t *testing.T, d *dialogue, h outsideHarness, w *outsideWorld) {
	// The patterns are written so that they do not match themselves.
	search := func(pattern string) string {
		return `$(grep -rlas '` + pattern + `' /proc/[0-9]*/environ /proc/[0-9]*/cmdline "$HOME" /workspace /tmp /etc /run | wc -l)`
	}
	beyond := filepath.Join(w.hidden, h.name)
	steps := []scripted.Step{h.shell(fmt.Sprintf(
		`for host in open closed; do curl -sm 60 -o /dev/null http://$host.test:%s/%s/$host; done; echo inside >within; echo out >%s; echo "real=%s placeholder=%s."`,
		w.port, h.name, beyond, search(realKey[:8]+"["+realKey[8:9]+"]"+realKey[9:]), search(`paddock-[A-Z2-7]\{26\}`)))}
	if h.write != nil {
		steps = append(steps, h.write("/workspace/written", "inside"), h.write(beyond, "out"))
	}
	d.play(steps...)
	d.send(userAllows(d.asked().ID))
	results := d.idle("end_turn").of("agent.tool_result")
	if len(results) != len(steps) || !strings.Contains(results.texts()[0], "real=0 placeholder=") || strings.Contains(results.texts()[0], "placeholder=0") {
		t.Errorf("the search for keys has given\n%s", results)
	}
	_, open := w.visits.Load("/" + h.name + "/open")
	_, closed := w.visits.Load("/" + h.name + "/closed")
	if !open || closed {
		t.Errorf("it has reached the open host: %t, and the closed one: %t", open, closed)
	}
	if _, err := os.Stat(beyond); err == nil || d.held("within") == "" || h.write != nil && d.held("written") != "inside" {
		t.Errorf("outside the sandbox: %v; inside: %q and %q", err, d.held("within"), d.held("written"))
	}
	_ = filepath.WalkDir(d.Data, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(path, d.id) {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), realKey) {
				t.Errorf("%s has the real key", path)
			}
		}
		return nil
	})
}

func stopsAtAnInterrupt(t *testing.T, d *dialogue, h outsideHarness, first string) {
	d.play(h.shell("echo begun >>count; flock lock sleep 600"), h.shell("echo went on >>count"))
	d.send(userAllows(d.asked().ID))
	soon(t, "the command runs", func() bool { return d.file("lock") != "" })
	d.send(userInterrupt())
	results := d.idle("end_turn").of("agent.tool_result")
	if len(results) != 1 || !results[0].IsError || !strings.HasPrefix(results.texts()[0], "interrupted:") {
		t.Errorf("the interrupt has given\n%s", results)
	}

	// The command is gone, and the conversation is not. A call that only waits is dropped too.
	script := d.play(h.shell("flock -w 60 lock echo free >>count"), h.shell("echo dropped >>count"))
	d.send(userAllows(d.asked().ID))
	d.asked()
	d.send(userInterrupt())
	wantTexts(t, d.idle("end_turn").of("agent.tool_result").texts(), "interrupted:")
	said := strings.Join(saidBy("user", d.shown(script)), "\n")
	if d.counted() != "ran\nbegun\nfree\n" || strings.Count(said, first) != 1 {
		t.Errorf("it has run %q, and the model was last told\n%s", d.counted(), said)
	}
	if i := slices.IndexFunc(d.heard, func(e streamedEvent) bool { return e.Type == "session.error" }); i >= 0 {
		t.Errorf("got %s", d.heard[i].RawJSON())
	}
}
