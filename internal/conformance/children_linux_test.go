package conformance

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/control"
)

const modelKey = "sk-ant-oat01-0nlyTheModelMaySeeThis"

// childBox is a child sandbox, held as a client of the control API holds one.
type childBox struct {
	api.ChildStarted
	w    *world
	conn *net.UnixConn
}

func (w *world) sandboxDir(name string) string {
	return w.path("~/.local/state/paddock/v1/sandboxes/" + name)
}

func (w *world) callOn(name, method string, params, result any) error {
	return control.Call(w.t.Context(), w.sandboxDir(name), method, params, result)
}

func (w *world) tryChild(parent string, p api.ChildParams) (c *childBox, err error) {
	c = &childBox{w: w}
	if c.conn, err = control.Open(w.t.Context(), w.sandboxDir(parent), api.ChildStart, p, &c.ChildStarted); err == nil {
		w.t.Cleanup(func() { _ = c.conn.Close() })
	}
	return c, err
}

func (w *world) childOf(parent string, p api.ChildParams) *childBox {
	w.t.Helper()
	c, err := w.tryChild(parent, p)
	must(w.t, err)
	return c
}

func (w *world) noChild(p api.ChildParams, texts ...string) {
	w.t.Helper()
	_, err := w.tryChild("box", p)
	w.refused(err, texts...)
	if strings.Contains(err.Error(), modelKey) {
		w.t.Fatalf("the error holds the key: %v", err)
	}
}

func (c *childBox) sh(script string) result {
	c.w.t.Helper()
	return c.w.in(c.Name, script)
}

func (c *childBox) reach(address string) result {
	c.w.t.Helper()
	return c.sh("probe net-talk tcp " + address + " < /dev/null")
}

// ask sends the placeholder to a URL.
func (c *childBox) ask(url string) result {
	c.w.t.Helper()
	return c.sh(`curl -sS -H "Authorization: Bearer ` + c.Placeholders["key"] + `" ` + url)
}

func (c *childBox) end() (ended api.ChildEnded) {
	c.w.t.Helper()
	must(c.w.t, c.conn.CloseWrite())
	must(c.w.t, json.NewDecoder(c.conn).Decode(&ended))
	return ended
}

func keyed(value string) api.CredentialsParams {
	return api.CredentialsParams{Credentials: map[string]api.Credential{"key": {Value: value}}}
}

func TestChildReachesItsModelWithAPlaceholder(t *testing.T) {
	w := newWorld(t, anyShare)
	w.need("curl")
	site, other := w.newSecretSite(nil), w.serveTCP("127.0.0.1", greetClient)
	url := "https://" + site.at("a.test")
	w.up("box", site.flags("", "--network", "none")...).ok()
	c := w.childOf("box", api.ChildParams{Name: "kid", URL: url + "/v1", CredentialsParams: keyed(modelKey)})
	if !strings.HasPrefix(c.Placeholders["key"], "sk-ant-oat01-paddock") {
		t.Fatalf("the placeholder %q has lost the prefix", c.Placeholders["key"])
	}
	c.ask(url).ok().shows("Bearer ***").omits(modelKey)
	site.received("Bearer " + modelKey)
	c.ask("https://" + site.at("b.test")).fails()
	c.reach(other.at("a.test")).omits("hello")
	w.in("box", "curl -sS "+url).fails()

	must(t, w.callOn("kid", api.ModelCredentials, keyed("renewed-"+modelKey), nil))
	w.refused(w.callOn("kid", api.ModelCredentials, keyed("two\nlines"), nil), "more than one line")
	w.refused(w.callOn("box", api.ModelCredentials, keyed(modelKey), nil), "not started with a credential")
	c.ask(url).ok().omits("renewed")
	site.received("Bearer renewed-" + modelKey)

	grandchild := w.childOf("kid", api.ChildParams{Name: "grandkid"})
	grandchild.Placeholders = c.Placeholders
	grandchild.ask(url).fails()
	same := w.childOf("kid", api.ChildParams{Name: "twin", URL: url})
	same.Placeholders = c.Placeholders
	same.ask(url).ok()
	site.received("Bearer " + c.Placeholders["key"])

	c.sh("env; cat /proc/*/environ /proc/*/cmdline; true").ok().omits(modelKey)
	c.end()
	w.hostStatus("grep -rl " + modelKey + " " + w.root).exits(1)
	w.cli("logs", "kid").ok().shows("model:key")
}

func TestChildReachesAModelOnLocalhost(t *testing.T) {
	w := newWorld(t, anyShare)
	w.need("curl")
	seen := make(chan string, 8)
	model := w.serveWeb(func(out http.ResponseWriter, r *http.Request) {
		seen <- r.Header.Get("Authorization")
		_, _ = fmt.Fprintln(out, r.Header.Get("Authorization"))
	})
	other := w.serveTCP("127.0.0.1", greetClient)
	w.up("box", "--network", "none").ok()
	for i, kind := range []struct{ host, key string }{{"localhost", modelKey}, {"127.0.0.1", "sk-1234"}} {
		url := "http://" + model.at(kind.host)
		c := w.childOf("box", api.ChildParams{Name: fmt.Sprint("kid", i), URL: url, CredentialsParams: keyed(kind.key)})
		c.ask(url).ok().omits(modelKey)
		if got := <-seen; got != "Bearer "+kind.key {
			t.Fatalf("the model got %q", got)
		}
		c.reach(other.at("127.0.0.1")).omits("hello")
	}
	w.in("box", "curl -sS http://"+model.at("localhost")).fails()
	w.set("network.deny", "127.0.0.0/8").ok()
	w.in("kid0", "curl -sS http://"+model.at("localhost")).shows("deny rule")
	w.saw(model, 2)
	w.noChild(api.ChildParams{Name: "late", URL: "http://" + model.at("localhost")}, "cannot reach its model", "127.0.0.0/8")
}

func TestChildIsRefusedWhatCannotBeMadeSafe(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write("tool/main.js", "")
	w.write("fixed/main.js", "")
	must(t, os.Symlink(w.write("~/private/note", "private\n"), w.path("planted")))
	model := w.serveWeb(func(out http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(out, r.Header.Get("Authorization"))
	})
	w.up("box", "--deny", "b.test", "--pin", "a.test=127.0.0.1", "--readonly", "fixed", "--hide", w.write("~/hidden/main.js", "")).ok()
	for want, p := range map[string]api.ChildParams{
		"without TLS":         {URL: "http://" + model.at("a.test"), CredentialsParams: keyed(modelKey)},
		"deny rule b.test":    {URL: "https://b.test"},
		"a login or a query":  {URL: "https://a.test/?key=" + modelKey},
		"not an http":         {URL: "a.test"},
		"the sandbox itself":  {URL: "http://0.0.0.0:11434"},
		"no model to go to":   {CredentialsParams: keyed(modelKey)},
		"holds a secret's":    {URL: "https://a.test", CredentialsParams: api.CredentialsParams{Credentials: map[string]api.Credential{"key": {Value: modelKey, Prefix: modelKey}}}},
		"use shared or git":   {Workspace: "direct"},
		"not in a git":        {Workspace: "git"},
		"not an absolute":     {Read: []string{"tool"}},
		"does not exist":      {Read: []string{w.path("~/missing")}},
		"holds the workspace": {Read: []string{w.home}},
		"could have made":     {Read: []string{w.path("planted")}},
		"can change":          {Programs: []string{w.path("tool")}},
		"the policy hides":    {Programs: []string{w.path("~/hidden/main.js")}},
	} {
		p.Name = "kid"
		w.noChild(p, want)
	}
	w.cli("ls", "--all").ok().omits("kid")
	w.up("taken").ok()
	w.cli("stop", "taken").ok()
	w.noChild(api.ChildParams{Name: "taken"}, "not by a child of box")
	w.noChild(api.ChildParams{Name: "box"}, "already running")

	program := w.write("~/program/main.js", "code\n")
	c := w.childOf("box", api.ChildParams{
		Name: "kid", URL: "http://" + model.at("a.test"), CredentialsParams: keyed("ollama"), Programs: []string{filepath.Dir(program), w.path("fixed")},
	})
	c.ask("http://" + model.at("a.test")).ok().shows(c.Placeholders["key"])
	c.sh("cat " + program + " && ! touch " + program).ok().prints("code\n")
	w.in("box", "cat "+program).fails()
}

func TestChildHasThePolicyInForce(t *testing.T) {
	w := newWorld(t, detail)
	w.need("curl")
	site, s := w.newSecretSite(nil), w.serveTCP("127.0.0.1", greetClient)
	w.write("~/notes/a.txt", "a\n")
	w.write("vars", "FROM_FILE=first\n")
	source := w.write("~/key", secretValue)
	port := unusedPort()
	w.up("box", site.flags(secretFrom("file:"+source), "--network", "allowlist", "--read", "~/notes/*.txt", "--env-file", "vars", "--publish", port)...).ok()
	w.write("~/site.toml", "network.allow = ['b.test']\nfiles.read = ['~/notes']\n")
	w.write("~/notes/b.txt", "b\n")
	w.write("~/key", "another-value")
	w.in("box", "echo FROM_FILE=second > vars; echo mine > ~/file; echo mine > /tmp/file").ok()

	c, sibling := w.childOf("box", api.ChildParams{Name: "kid"}), w.childOf("box", api.ChildParams{Name: "sibling"})
	c.sh("cat ~/notes/*; echo $FROM_FILE $PADDOCK_NAME").ok().prints("a\nfirst kid\n")
	c.reach(s.at("b.test")).omits("hello")
	c.reach(s.at("a.test")).ok().prints("hello\n")
	c.sh(curlWithKey + "$URL").ok().omits(secretValue)
	site.received("Bearer " + secretValue)
	var status api.SandboxStatus
	if must(t, w.callOn("kid", api.Status, nil, &status)); len(status.Published) > 0 {
		t.Fatalf("the child publishes %v", status.Published)
	}
	c.sh("! test -e ~/file && ! test -e /tmp/file && echo kid | tee ~/file " + c.Dir + "/file").ok()
	sibling.sh("! test -e ~/file && ! test -e " + c.Dir + "/file").ok()
	w.in("box", "cat ~/file; ! test -e "+c.Dir).ok().prints("mine\n")
	c.end()
	w.childOf("box", api.ChildParams{Name: "kid"}).sh("cat ~/file " + c.Dir + "/file").ok().prints("kid\nkid\n")
}

func TestChildrenFollowTheirParent(t *testing.T) {
	w := newWorld(t, detail)
	w.need("curl")
	site, echo, greet := w.newSecretSite(nil), w.serveTCP("127.0.0.1", echoClient), w.serveTCP("127.0.0.1", greetClient)
	w.up("box", site.flags("", "--network", "allowlist", "--allow", "a.test,b.test")...).ok()
	c := w.childOf("box", api.ChildParams{Name: "kid", URL: "http://" + greet.at("b.test")})
	grandchild := w.childOf("kid", api.ChildParams{Name: "grandkid"})

	w.setenv("LATER", secretValue)
	w.set("secrets", liveSecret).ok()
	placeholder := strings.TrimSpace(grandchild.sh("echo $KEY; " + curlWithKey + "$URL > /dev/null").ok().stdout)
	site.received("Bearer " + secretValue)
	w.set("--unset", "secrets", "KEY").ok()
	grandchild.sh("test -z $KEY && KEY=" + placeholder + " && " + curlWithKey + "$URL").ok()
	site.received("Bearer " + placeholder)

	for _, change := range [][]string{{"network.allow", "c.test"}, {"network.mode", "open"}, {"network.host_ports", greet.port}, {"files.read", "/var"}, {"secrets", liveSecret}} {
		w.cli(append([]string{"set", "kid"}, change...)...).exits(125).says("is a child of box")
	}
	w.cli("set", "kid", "network.deny", "a.test").ok()
	grandchild.reach(greet.at("a.test")).omits("hello")
	w.reach(greet.at("a.test")).ok().prints("hello\n")
	w.cli("set", "kid", "--reset").ok()

	cmd := w.paddock("exec", "grandkid", "--", "sh", "-c", "probe net-talk tcp "+echo.at("a.test")+"; echo ended")
	stdin, err := cmd.StdinPipe()
	must(t, err)
	talk := w.launch(cmd)
	talk.stdin = stdin
	talk.send("one\n").expect("one")
	w.set("network.mode", "none").ok().shows("that this ended: 1")
	talk.expect("ended")
	c.reach(greet.at("a.test")).omits("hello")
	c.reach(greet.at("b.test")).ok().prints("hello\n")
	w.set("network.deny", "b.test").ok()
	c.reach(greet.at("b.test")).omits("hello")
}

func TestApprovalStaysWithTheChild(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.serveTCP("127.0.0.1", greetClient)
	w.up("box", pinned()...).ok()
	c, sibling := w.childOf("box", api.ChildParams{Name: "kid"}), w.childOf("box", api.ChildParams{Name: "sibling"})
	c.reach(s.at("a.test")).omits("hello")
	var questions []approval.Question
	if must(t, w.callOn("kid", api.Questions, nil, &questions)); len(questions) != 1 || questions[0].Sandbox != "kid" {
		t.Fatalf("got the questions %+v", questions)
	}
	w.refused(w.callOn("kid", api.Answer, api.AnswerParams{ID: questions[0].ID, Answer: approval.Always}, nil), "stays with that child")
	c.reach(s.at("a.test")).ok().prints("hello\n")
	sibling.reach(s.at("a.test")).omits("hello")
	w.childOf("kid", api.ChildParams{Name: "grandkid"}).reach(s.at("a.test")).omits("hello")
	w.cli("restart", "box").ok()
	w.reach(s.at("a.test")).omits("hello")
}

func TestChildNeverOutlivesItsParentOrItsClient(t *testing.T) {
	for name, end := range map[string]func(*world, *childBox){
		"client gone":    func(_ *world, c *childBox) { _ = c.conn.Close() },
		"child stopped":  func(w *world, _ *childBox) { w.cli("stop", "kid").ok() },
		"parent stopped": func(w *world, _ *childBox) { w.cli("stop", "box").ok() },
		"parent killed":  func(w *world, _ *childBox) { must(w.t, syscall.Kill(w.listed("box").PID, syscall.SIGKILL)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, detail)
			w.up("box").ok()
			c := w.childOf("box", api.ChildParams{Name: "kid"})
			w.childOf("kid", api.ChildParams{Name: "grandkid"})
			marker := filepath.Base(w.root) + "-sleeper"
			w.in("grandkid", "setsid sh -c 'sleep 1000; : "+marker+"' > /dev/null 2>&1 &").ok()
			eventually(t, "the sleeper runs", func() bool { return len(marked(marker)) > 0 })
			end(w, c)
			eventually(t, "the sleeper has gone", func() bool { return len(marked(marker)) == 0 })
			eventually(t, "the children have ended", func() bool { return w.listed("kid").State != "running" && w.listed("kid").State != "starting" })
			if name == "parent killed" {
				w.cli("prune").ok()
				return
			}
			w.cli("ls").ok().omits("kid")
			w.cli("logs", "grandkid").ok().shows("parent sandbox has ended")
			if strings.HasPrefix(name, "c") {
				w.in("box", "true").ok()
			}
		})
	}
}

func TestChildIsLentNoLoginAndKeepsItsParentsGuards(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write("~/.tool/login.json", `{"token":"a-real-login"}`)
	must(t, os.Symlink(w.write("dotfiles/settings.json", "{}"), w.path("~/.tool/settings.json")))
	w.up("box", "--policy", w.write("~/tool.toml", "home.copy = [{ path = '~/.tool/login.json' }, { path = '~/.tool/settings.json' }]")).ok()
	w.in("box", "cat ~/.tool/login.json").ok().shows("a-real-login")
	c := w.childOf("box", api.ChildParams{Name: "kid"})
	c.sh("cat ~/.tool/login.json").fails()
	c.sh("echo x > dotfiles/other && ! echo x > dotfiles/settings.json").ok()
	w.holds("dotfiles/settings.json", "{}")
}

func TestChildrenStartAtOnceWhileTheirParentIsNarrowed(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.serveTCP("127.0.0.1", greetClient)
	w.up("box", toSite("--pin", "b.test=127.0.0.1", "--allow", "b.test")...).ok()
	errs := make([]error, 6)
	var starting sync.WaitGroup
	for i := range errs {
		starting.Go(func() { _, errs[i] = w.tryChild("box", api.ChildParams{Name: fmt.Sprint("kid", i)}) })
	}
	must(t, w.callOn("box", api.Set, api.SetParams{Action: api.ActionSet, Key: "network.deny", Value: "a.test"}, nil))
	starting.Wait()
	must(t, errors.Join(errs...))
	for i := range errs {
		talk := "probe net-talk tcp %s < /dev/null; "
		w.in(fmt.Sprint("kid", i), fmt.Sprintf(talk+talk, s.at("a.test"), s.at("b.test"))).ok().prints("hello\n")
	}
	w.saw(s, int64(len(errs)))
}

func TestPausingAParentPausesItsChildren(t *testing.T) {
	w := newWorld(t, hostSide)
	w.up("box").ok()
	w.childOf("box", api.ChildParams{Name: "kid"}).sh("while :; do echo >> ticks; sleep 0.01; done > /dev/null 2>&1 & until test -s ticks; do :; done").ok()
	ticks := func() string { return w.host("sleep 0.2; wc -l < ticks") }
	pause, err := control.Open(t.Context(), w.sandboxDir("box"), api.Pause, nil, nil)
	must(t, err)
	before := ticks()
	if after := ticks(); after != before {
		t.Fatalf("the child went on from %s to %s", before, after)
	}
	must(t, pause.Close())
	eventually(t, "the child goes on", func() bool { return ticks() != before })
}
