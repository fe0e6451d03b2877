package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

func TestAChangeIsAcknowledgedOnceTheHolderHasIt(t *testing.T) {
	t.Parallel()
	heard, hanging, cut := make(chan string, 16), make(chan struct{}), make(chan struct{})
	port, files := pinnedSite(t, func(_ http.ResponseWriter, in *http.Request) {
		if in.URL.Path != "/hang" {
			heard <- in.Header.Get("X-Key")
			return
		}
		close(hanging)
		<-in.Context().Done()
		close(cut)
	})
	w := newTwins(t, "approval_timeout = '10m'\n", files)
	w.home.environment = w.away.ok("POST", "/v1/environments",
		`{"name":"l","config":{"type":"cloud","networking":{"type":"limited","allowed_hosts":["a.test"],"ask_unlisted":true}}}`)["id"].(string)
	params := w.home.params(w.home.agent(withBuiltins))
	params.VaultIDs = []string{w.away.ok("POST", "/v1/vaults", `{"display_name":"v"}`)["id"].(string)}
	credential := "/v1/vaults/" + params.VaultIDs[0] + "/credentials"
	credential += "/" + w.away.ok("POST", credential,
		`{"auth":{"type":"environment_variable","secret_name":"KEY","secret_value":"first-value","networking":{"type":"limited","allowed_hosts":["a.test"]}}}`)["id"].(string)
	d := w.home.talkWith(params)
	far := w.afar(d)
	acknowledged := func(request string) {
		t.Helper()
		thaw := w.freeze(w.home)
		answered := w.begin(request)
		w.wantWaiting(answered)
		thaw()
		wantStatus(t, <-answered, 200, "")
	}

	// All of this is within one command, so that no later call reads the store again.
	mark := "stays-" + d.id
	d.play(scripted.Bash(fmt.Sprintf(`touch here; for n in 1 2 3; do until [ -e go$n ]; do sleep 0.05; done; curl -sS -H "X-Key: $KEY" https://a.test%s; done
		curl -sS https://b.test%[1]s/hang; exec -a %s sleep 1000`, port, mark)))
	soon(t, "the command runs", func() bool { return d.file("here") != "" })
	use := func(n string) string {
		writeBeside(t, d.file("here"), "go"+n)
		return <-heard
	}
	first := use("1")
	acknowledged("POST " + credential + ` {"auth":{"type":"environment_variable","secret_value":"second-value"}}`)
	second := use("2")
	acknowledged("DELETE " + credential)
	if third := use("3"); first != "first-value" || second != "second-value" || strings.HasSuffix(third, "-value") {
		t.Errorf("the site got %q, %q and %q", first, second, third)
	}

	question := far.question()
	wantStatus(t, far.do(far.Key, "GET", "/v1/paddock/waiting", ""), 200, d.id)
	far.ok("POST", question, `{"answer":"session"}`)
	<-hanging
	wantStatus(t, far.look("hosts"), 200, "b.test")
	wantStatus(t, far.look("secrets"), 200, `"name":"KEY"`)
	select {
	case <-cut:
		t.Fatal("the connection has ended by itself")
	default:
	}
	acknowledged("POST " + question + "/withdraw")
	<-cut

	soon(t, "the last command runs", func() bool { return processesWith(mark+"\x00") == 1 })
	if acknowledged("DELETE /v1/sessions/" + d.id); processesWith(mark) > 0 || d.file("here") != "" {
		t.Errorf("a deleted session has %d processes, and the file %q", processesWith(mark), d.file("here"))
	}
}

func TestRequestsAndStreamsOutliveLostSignalsAndTheHolder(t *testing.T) {
	t.Parallel()
	site := newAppSite(t)
	w := newTwins(t, "stream_ping = '10m'\n", map[string]string{"ceiling.toml": site.ceiling()})
	d, deleted := w.home.talk(withBuiltins), w.home.talk()
	far, farDeleted := w.afar(d), w.afar(deleted)
	far.listen()
	farDeleted.listen()
	// The replica with the streams hears nothing of this.
	thaw := w.freeze(w.away)
	const listeners = "pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN %'"
	if ended := w.count("(SELECT pg_terminate_backend(pid, 100000) FROM " + listeners + ") AS ended"); ended != 2 {
		t.Fatalf("%d connections have listened", ended)
	}
	d.shell("echo saved >note")
	w.home.ok("DELETE", "/v1/sessions/"+deleted.id, "")
	thaw()
	far.idle("end_turn")
	far.wantHeardAll()
	farDeleted.until("session.deleted")

	// A reading goes on without the holder, a change holds without it, and a call that it may have made is not made again.
	near, _ := w.home.talkWith(w.home.params(w.home.agentWith(site.equipment("/mcp")))).showApp("mcp__board__show")
	app, vault := shownApp{w.afar(near.dialogue), near.path}, w.away.ok("POST", "/v1/vaults", `{"display_name":"v"}`)["id"].(string)
	calling := w.begin("POST " + app.path + `/calls {"name":"hang"}`)
	soon(t, "the call is made", func() bool { heard, _ := site.asked(); return strings.HasSuffix(heard, "hang") })
	w.freeze(w.home)
	reading, changing := w.begin("GET /v1/paddock/sessions/"+d.id+"/workspace/text?path=/workspace/note"), w.begin("DELETE /v1/vaults/"+vault)
	w.wantWaiting(reading)
	w.wantWaiting(changing)
	w.killHome()
	wantStatus(t, <-reading, 200, "saved")
	wantStatus(t, <-changing, 200, vault)
	wantStatus(t, <-calling, 503, "may have had its effect")
	wantStatus(t, app.call("refresh"), 200, `"status":"done"`)
	site.want(t, "show ui://board/page hang refresh", 2)
}
