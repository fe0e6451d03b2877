package conformance

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/audit"
)

const liveSecret = `{ env = "KEY", from = "env:LATER", hosts = ["a.test"] }`

// set changes the sandbox called box.
func (w *world) set(args ...string) result {
	w.t.Helper()
	return w.cli(append([]string{"set", "box"}, args...)...)
}

func (w *world) reach(address string) result {
	w.t.Helper()
	return w.in("box", "probe net-talk tcp "+address+" < /dev/null")
}

// begin starts a script in the sandbox called box, with its input open.
func (w *world) begin(script string) *process {
	w.t.Helper()
	cmd := w.paddock("exec", "box", "--", "sh", "-c", script)
	stdin, err := cmd.StdinPipe()
	must(w.t, err)
	p := w.launch(cmd)
	p.stdin = stdin
	return p
}

// converse opens a connection from inside to an echo server, and leaves it open.
func (w *world) converse(address string) *process {
	w.t.Helper()
	return w.begin("probe net-talk tcp " + address + "; echo ended").send("one\n").expect("one")
}

// boxFile finds a file in the directory of the sandbox called box.
func (w *world) boxFile(name string) string {
	w.t.Helper()
	return filepath.Join(strings.TrimSpace(w.host("find "+w.root+" -path '*/sandboxes/box'")), name)
}

func TestSetChangesTheNetworkAtOnce(t *testing.T) {
	w := newWorld(t, anyShare)
	s := w.serveTCP("127.0.0.1", greetClient)
	w.up("box", pinned("--allow", "b.test")...).ok()
	w.reach(s.at("a.test")).omits("hello")
	w.set("network.allow", "a.test").ok().prints("set network.allow a.test: in force now\n").silent()
	w.set("network.allow", "A.TEST").ok()
	w.reach(s.at("a.test")).ok().prints("hello\n")
	w.in("box", "echo $PADDOCK_POLICY_JSON").ok().shows(`"allow":["b.test","a.test"]`)
	if shown := w.cli("policy", "show", "box").ok().shows("live").stdout; strings.Count(shown, "paddock set") != 1 {
		t.Fatalf("want one live value:\n%s", shown)
	}
	w.cli("explain", "--name", "box", s.at("a.test")).ok().shows("allowed", "paddock set")
	w.cli("explain", "--name", "box", "file").ok().shows("it is in the workspace")

	w.cli("restart", "box").ok()
	w.reach(s.at("a.test")).ok().prints("hello\n")
	w.set("--unset", "network.allow", "b.test").exits(125).says("flag layer", "paddock set box network.deny b.test")
	w.set("--unset", "network.allow", "a.test").ok()
	w.reach(s.at("a.test")).omits("hello")
	w.set("network.mode", "none").ok()
	w.reach(s.at("b.test")).omits("hello")
	w.set("--reset").ok().shows("unset network.mode none")
	w.reach(s.at("b.test")).ok().prints("hello\n")
	w.saw(s, 3)
	if changes := slices.DeleteFunc(w.events("box"), func(e audit.Event) bool { return e.Kind != audit.Change }); len(changes) != 5 {
		t.Fatalf("want an event for each of 5 changes: %+v", changes)
	}
}

func TestSetEndsTheConnectionsThatItNoLongerAllows(t *testing.T) {
	for _, change := range [][]string{
		{"network.deny", "a.test"}, {"network.deny", "127.0.0.2"}, {"--unset", "network.allow", "a.test"},
		{"network.hosts", "a.test=127.0.0.3"}, {"--unset", "network.hosts", "a.test"},
		{"network.rules", `{ host = "a.test", methods = ["GET"] }`},
	} {
		t.Run(strings.Join(change, " "), func(t *testing.T) {
			w := newWorld(t, detail)
			s, other := w.serveTCP("127.0.0.2", echoClient), w.serveTCP("127.0.0.1", echoClient)
			w.up("box", "--pin", "b.test=127.0.0.1", "--allow", "b.test").ok()
			w.set("network.hosts", "a.test=127.0.0.2").ok()
			w.set("network.allow", "a.test").ok()
			doomed, spared := w.converse(s.at("a.test")), w.converse(other.at("b.test"))
			w.set(change...).ok().shows("that this ended: 1")
			doomed.expect("ended")
			spared.send("two\n").expect("two")
		})
	}
}

func TestSetBeatsAnApproval(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.serveTCP("127.0.0.1", echoClient)
	w.up("box", pinned()...).ok()
	w.in("box", "probe net-talk tcp "+s.at("a.test")+" < /dev/null").fails()
	w.question(approval.Unanswered, 1)
	w.cli("approvals", "allow", "a.test").ok()
	p := w.converse(s.at("a.test"))
	w.set("network.deny", "b.test").ok()
	p.send("two\n").expect("two")
	w.set("network.mode", "allowlist").ok()
	p.expect("ended")
	w.set("--reset").ok()

	p = w.converse(s.at("a.test"))
	w.set("network.allow", "a.test").ok()
	w.set("--unset", "network.allow").ok()
	p.expect("ended")
	w.reach(s.at("a.test")).says("denied a.test")
	w.saw(s, 2)
}

func TestSetOpensAndClosesPorts(t *testing.T) {
	w := newWorld(t, anyShare, sharesPod)
	s, port := w.serveTCP("127.0.0.1", echoClient), unusedPort()
	w.up("box").ok()
	w.set("network.host_ports", s.port).ok()
	p := w.converse(s.at("localhost"))
	w.set("--unset", "network.host_ports", s.port).ok()
	p.expect("ended")
	w.reach(s.at("localhost")).fails()
	w.saw(s, 1)

	w.launch(w.paddock("exec", "box", "--", "probe", "net-serve", "127.0.0.1:8000")).expect("listening")
	w.set("network.publish", port+":8000").ok()
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	must(t, err)
	defer conn.Close()
	_, _ = fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
	replies := bufio.NewScanner(conn)
	if !replies.Scan() || !strings.Contains(replies.Text(), "200") {
		t.Fatalf("the published port answers %q", replies.Text())
	}
	w.set("--unset", "network.publish").ok().shows("that this ended: 1")
	if _, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
		t.Fatal("the port is still published")
	}
}

func TestInvalidSetChangesNothing(t *testing.T) {
	w := newWorld(t, hostSide)
	taken, free := w.serveTCP("127.0.0.1", greetClient), unusedPort()
	w.up("box", pinned()...).ok()
	w.launch(w.paddock("exec", "box", "--", "probe", "net-serve", "127.0.0.1:8000")).expect("listening")
	state := func() string {
		return w.host("cat "+w.boxFile("sandbox.json")) + w.cli("policy", "show", "box").ok().stdout + w.in("box", "env").ok().stdout
	}
	before := state()
	for says, change := range map[string][]string{
		"not a network mode":    {"network.mode", "wide"},
		"network.allow":         {"network.alow", "a.test"},
		"cannot publish":        {"network.publish", taken.port},
		"port inside":           {"network.host_ports", "8000"},
		"$LATER is not set":     {"secrets", liveSecret},
		"one inline TOML table": {"network.rules", "{ host = 'a.test' }]\nnetwork.allow = ['b.test'"},
		"hosts is missing":      {"secrets", `{ env = "A", from = "env:A" }`},
		"no-such-dir":           {"files.read", "/no-such-dir"},
		"no-such.pem":           {"network.ca_files", "no-such.pem"},
		"no-such.env":           {"env.files", "no-such.env"},
		"no such value":         {"--unset", "network.deny", "a.test"},
	} {
		w.set(change...).exits(125).says(says)
	}
	must(t, os.Mkdir(w.boxFile("sandbox.json.new"), 0o700))
	w.setenv("LATER", secretValue)
	for _, change := range [][]string{{"network.publish", free}, {"network.host_ports", taken.port}, {"secrets", liveSecret}, {"network.allow", "a.test"}} {
		w.set(change...).exits(125).says("cannot record")
	}
	if after := state(); after != before {
		t.Fatalf("it was\n%s\nand is\n%s", before, after)
	}
	w.reach(taken.at("a.test")).omits("hello")
	w.reach(taken.at("localhost")).fails().says("refused")
	w.saw(taken, 0)
	must(t, os.Remove(w.boxFile("sandbox.json.new")))
	w.set("network.publish", free).ok()
}

// keptAlive sends a request for each method that it reads, all on one connection.
const keptAlive = `import http.client, os, sys
c = http.client.HTTPSConnection(os.environ["URL"][8:])
c.connect()
c.auto_open = 0
for method in sys.stdin:
    c.request(method.strip(), "/", headers={"Authorization": os.environ["KEY"]})
    r = c.getresponse()
    print(method.strip(), r.status, r.read().decode(), flush=True)
`

func TestSetSecretsAndRulesHoldForTheNextRequest(t *testing.T) {
	w := newWorld(t, anyShare)
	w.need("curl", "python3")
	s := w.newSecretSite(nil)
	w.write("client.py", keptAlive)
	w.up("box", s.flags("", "--allow", "a.test", "--env", "REAL")...).ok()
	w.setenv("LATER", secretValue)
	w.set("secrets", liveSecret).ok().says("the variable REAL")
	w.in("box", curlWithKey+`"$URL"; env`).ok().shows("Bearer ****").omits(secretValue)
	s.received("Bearer " + secretValue)
	w.cli("exec", "box", "--env", "LATER", "--", "env").exits(125).says("real value").omits(secretValue)
	w.cli("exec", "box", "--env", "KEY=other", "--", "env").exits(125).says("placeholder")
	placeholder := strings.TrimSpace(w.in("box", "echo $KEY").ok().stdout)

	p := w.begin("python3 client.py").send("POST\n").expect("POST 200")
	w.set("--unset", "secrets", "KEY").ok()
	p.send("PUT\n").expect("PUT 200")
	w.set("network.rules", `{ host = "a.test", methods = ["GET"] }`).ok()
	p.send("GET\n").expect("GET 200").send("DELETE\n").expect("DELETE 403")
	s.received(secretValue, placeholder, placeholder)

	w.write("known", secretValue)
	w.in("box", `KEY=${KEY:-$(cat known)}; `+curlWithKey+`"$URL"; echo "[$REAL]"`).ok().shows("Bearer ****", "[]")
	w.hostStatus("grep -r " + secretValue + " " + w.boxFile("")).exits(1)
}

func TestSetSaysWhatWaitsForRestart(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write("private", "words\n")
	w.write("key", secretValue)
	w.write("~/key", secretValue)
	w.up("box").ok()
	w.set("files.hide", "private").ok().shows("waits for restart").says("does NOT hold yet", "paddock restart box")
	w.set("secrets", `{ env = "SEEN", from = "file:key", hosts = ["a.test"] }`).ok().says("does NOT hold yet")
	w.set("secrets", `{ env = "UNSEEN", from = "file:~/key", hosts = ["a.test"] }`).ok().silent()
	w.in("box", "cat private; echo ${SEEN:+seen} ${UNSEEN:+unseen}").ok().prints("words\nunseen\n")
	w.cli("policy", "show", "box").ok().shows("NOT in force")
	w.cli("explain", "--name", "box", "private").ok().shows("allowed", "wait for a restart")

	w.cli("restart", "box").ok()
	w.in("box", "cat private key; echo ${SEEN:+seen}").prints("seen\n")
	w.cli("policy", "show", "box").ok().omits("restart")
	var result api.SetResult
	must(t, json.Unmarshal([]byte(w.set("--unset", "files.hide", "--json").ok().stdout), &result))
	if want := []api.LiveValue{{Key: "files.hide", Value: "private", Removed: true, Waits: true}}; !slices.Equal(result.Changes, want) {
		t.Fatalf("got %+v, want %+v", result.Changes, want)
	}

	w.cli("stop", "box").ok()
	w.set("files.read", "/no-such-dir").exits(125)
	w.set("env.set", "A=1").ok().shows("from the next start")
	w.set("env.set", "A=2").ok()
	w.cli("policy", "show", "box").ok().shows("A=2").omits("A=1")
	w.cli("up", "box").ok()
	w.in("box", "cat private; echo $A").ok().prints("words\n2\n")
}

func TestSetKeepsThePolicyOfTheStart(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.serveTCP("127.0.0.1", greetClient)
	w.write("paddock.toml", "[network]\ndeny = ['b.test']\n")
	w.write("~/.npmrc", "registry=https://npm.test/\n")
	file := w.write("~/policy.toml", "[npm]\nconfig = true\n")
	w.up("box", pinned("--policy", file, "--pin", "c.test=127.0.0.1")...).ok()
	w.write("~/policy.toml", "[network]\nallow = ['c.test']\n")
	w.set("network.allow", "b.test").ok()
	w.set("network.allow", "a.test").ok()
	w.reach(s.at("a.test")).ok().prints("hello\n")
	w.reach(s.at("b.test")).says("deny rule")
	w.reach(s.at("c.test")).says("no rule allows it")
	w.saw(s, 1)
	w.cli("policy", "show", "box").ok().shows("npm.test:443")
}

func TestSetKeepsTheModeOfKeptWork(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.up("box", "--workspace", "git").ok()
	w.set("workspace.mode", "direct").exits(125).says("keeps a workspace in git mode")
	w.set("workspace.mode", "git").ok()
}

func TestSetOnARun(t *testing.T) {
	w := newWorld(t, detail)
	s := w.serveTCP("127.0.0.1", greetClient)
	p := w.start("echo ready; "+onRequest(s.at("a.test")), pinned("--name", "box")...).expect("ready")
	w.setenv("LATER", secretValue)
	w.set("secrets", liveSecret).exits(125).says("without the CA")
	w.set("network.rules", `{ host = "a.test" }`).exits(125).says("without the CA")
	w.set("files.hide", "x").exits(125).says("cannot restart")
	p.send("1\n").expect("1: refused")
	w.set("network.allow", "a.test").ok()
	p.send("2\n").expect("2: hello")
}

func TestConcurrentSetsLoseNothing(t *testing.T) {
	w := newWorld(t, hostSide)
	w.up("box").ok()
	const many = "for n in 1 2 3 4 5 6 7 8; do paddock set box network.deny %s$n.test & done; wait"
	w.host(fmt.Sprintf(many, "running"))
	w.cli("stop", "box").ok()
	w.host(fmt.Sprintf(many, "stopped"))
	if shown := w.cli("policy", "show", "box").ok().stdout; strings.Count(shown, "network.deny") != 16 {
		t.Fatalf("want 16 rules:\n%s", shown)
	}
}

func TestSetSeesASecretsFileThroughAMount(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write("~/data/key", secretValue)
	w.up("box").ok()
	w.set("mounts", `{ at = "/data", from = "~/data" }`).ok().shows("waits for restart")
	w.set("mounts", `{ at = "/cache", volume = "cache" }`).ok()
	w.cli("restart", "box").ok()
	w.in("box", "cat /data/key").ok().prints(secretValue)
	w.set("secrets", `{ env = "KEY", from = "file:~/data/key", hosts = ["a.test"] }`).exits(125).says("would uncover")
	w.in("box", "echo [$KEY]").ok().prints("[]\n")
	w.set("--unset", "mounts", "/cache").ok().says("still in force")
}
