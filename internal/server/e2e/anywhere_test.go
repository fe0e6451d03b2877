package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/oauth/oauthtest"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/wire"
)

func TestEveryRouteIsServedByAnotherReplica(t *testing.T) {
	t.Parallel()
	site := oauthtest.Start(t, oauthtest.Quirks{Code: "a-good-code", Edit: map[string]func(oauthtest.Document){
		"provider": func(d oauthtest.Document) { delete(d, "authorization_response_iss_parameter_supported") },
	}})
	w := newTwins(t, "", map[string]string{"ceiling.toml": strings.Replace(oauthtest.Ceiling(site), "allowlist", "open", 1)})
	w.home.mcpURL = site.MCP
	made, clock := w.home.newWorld(w.home.Key, "default"), regexp.MustCompile(`"duration_seconds":[^,}]+`)
	// One world is enough in this order: what reads, what changes, what archives, and what deletes from the inside out.
	var reading, changing, archiving, deleting []string
	for _, request := range everyRoute {
		switch {
		case strings.HasPrefix(request, "GET") && request != pollsWork:
			reading = append(reading, request)
		case strings.HasSuffix(request, "/archive"):
			archiving = slices.Insert(archiving, 0, request)
		case strings.HasPrefix(request, "DELETE") && !strings.Contains(request, "/resources/"):
			deleting = slices.Insert(deleting, 0, request)
		default:
			changing = append(changing, request)
		}
	}
	for _, request := range reading {
		home, away := w.home.try(w.home.Key, made.fill(request)), w.away.try(w.home.Key, made.fill(request))
		if away.Status != 200 || clock.ReplaceAllString(home.Body, "") != clock.ReplaceAllString(away.Body, "") {
			t.Errorf("%s: the holder answers %d %s\nand the other %d %s", request, home.Status, home.Body, away.Status, away.Body)
		}
	}
	for _, request := range slices.Concat(changing, archiving, deleting) {
		var got servertest.Response
		soon(t, "the session is idle", func() bool {
			got = w.away.try(w.home.Key, made.fill(request))
			return !strings.Contains(got.Body, "the session is running")
		})
		if got.Status != 200 {
			t.Errorf("%s: got %d %s", request, got.Status, got.Body)
		}
	}
	soon(t, "no errand is left", func() bool { return w.count("errands") == 0 })
}

func TestAReplicaServesWhatAnotherHolds(t *testing.T) {
	t.Parallel()
	site, issuer := newAppSite(t), newRotatingIssuer(t)
	repository, files := serveRepository(t)
	files["ceiling.toml"] = strings.Replace(files["ceiling.toml"], "allow = [", fmt.Sprintf("allow = [%q, %q, ", site.Listener.Addr(), issuer.Listener.Addr()), 1)
	w := newTwins(t, "", files)
	for name, scene := range map[string]func(*testing.T, twins){
		"streams and previews": streamsCrossReplicas,
		"files and jobs":       func(t *testing.T, w twins) { filesAreSeenFromAfar(t, w, repository) },
		"resources":            resourcesChangeFromAfar,
		"apps":                 func(t *testing.T, w twins) { appsAreCalledFromAfar(t, w, site) },
		"a refresh token":      issuer.isUsedOnce,
		"keys and repeats":     keysHoldEverywhere,
		"a worker":             workIsLeasedAnywhere,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scene(t, w.in(t))
		})
	}
}

func streamsCrossReplicas(t *testing.T, w twins) {
	d := w.home.talk()
	far, plain := w.afar(d), w.afar(d)
	far.listen("agent.message", "agent.thinking")
	plain.listen()
	d.play(scripted.Think("let me see"), scripted.Pause(d.id), scripted.Say("one two three"))
	events := far.until("event_delta")
	d.model.Open(d.id)
	events = append(events, far.idle("end_turn")...)
	events.wantOrder(t, "message status_running model_request_start event_start event_start event_delta event_delta event_delta thinking message model_request_end usage status_idle")
	var previews anthropic.BetaManagedAgentsEventAccumulator
	for _, e := range events[:8] {
		previews.Accumulate(e)
	}
	if got := previews.AgentMessageText(events[9].ID); got != "one two three" {
		t.Errorf("the preview is %q, of\n%s", got, events)
	}
	plain.idle("end_turn").wantOrder(t, "message status_running model_request_start thinking message model_request_end usage status_idle")

	// Both take sends at once, and a stream moves between them.
	var sending sync.WaitGroup
	for _, through := range []*dialogue{d, far, d, far, d, far} {
		sending.Go(func() {
			if _, err := through.try(userText(scripted.Script())); err != nil {
				t.Error(err)
			}
		})
	}
	sending.Wait()
	soon(t, "the session is idle", func() bool { return d.session().Status == "idle" })
	for turn, all := 0, len(d.history()); len(plain.heard) < all; turn++ {
		plain.stage = []*stage{w.home, w.away}[turn%2]
		plain.listen()
		plain.until("session.status_idle")
	}
	plain.wantHeardAll()
	w.home.ok("DELETE", "/v1/sessions/"+d.id, "")
	if far.until("session.deleted"); far.stream.Next() {
		t.Errorf("the stream goes on with %s", far.stream.Current().RawJSON())
	}
}

func filesAreSeenFromAfar(t *testing.T, w twins, repository string) {
	d := w.home.talkWithResources(fmt.Sprintf(`{"type":"github_repository","url":%q}`, repository))
	far, at := w.afar(d), "/v1/paddock/sessions/"+d.id+"/"
	w.wantSame(at+"workspace", 200, "unstarted")
	d.play(scripted.Bash(`echo more >>shop/README.md; head -c 3500000 /dev/urandom >big; sha256sum big; echo odd >$'\xff'; : >empty`),
		scripted.Call("bash", scripted.Args{"background": true, "command": "echo early; until [ -e go ]; do sleep 0.05; done; echo late >unsaved; echo late; sleep 1000"}))
	sum := d.idle("end_turn").toolTexts()[0][:64]
	look := func(state, job string) {
		t.Helper()
		if got := fmt.Sprintf("%x", sha256.Sum256([]byte(far.look("workspace/content?path=/workspace/big").Body))); got != sum {
			t.Errorf("the download's digest is %s, want %s", got, sum)
		}
		w.wantSame(at+"workspace", 200, state)
		w.wantSame(at+"workspace/entries", 200, "/workspace/big")
		w.wantSame(at+"workspace/content?path=/workspace/empty", 200, "")
		w.wantSame(at+`workspace/content?path=/workspace/%5Cxff`, 200, "odd")
		w.wantSame(at+"workspace/text?path=/workspace/unsaved", 200, "late")
		w.wantSame(at+"workspace/changes", 200, `"modified"`)
		w.wantSame(at+"workspace/diff?path=/workspace/shop/README.md", 200, `\n # Shop\n+more\n`)
		w.wantSame(at+"jobs", 200, job)
		w.wantSame(at+"jobs/job-2", 200, `early\nlate`)
		w.wantSame(at+"workspace/content?path=/workspace/none", 404, "none")
		w.wantSame(at+"workspace/text?path=/etc/passwd", 400, "must lie in")
		w.wantSame(at+"workspace/text?path=%FF", 400, "path")
		w.wantSame(at+"jobs?limit=0", 400, "limit")
	}
	// What the job writes after the turn is only on the holder's disk.
	writeBeside(t, d.file("big"), "go")
	soon(t, "the job has written", func() bool { return strings.Contains(far.look("jobs/job-2").Body, `early\nlate`) })
	look("live", `"state":"running"`)
	wantStatus(t, w.away.do(w.away.key("stranger", "admin"), "GET", at+"workspace/entries", ""), 404, d.id)

	// A download that is given up leaves nothing behind.
	response, err := w.away.Open(t.Context(), w.away.Key, "GET", at+"workspace/content?path=/workspace/big", "")
	must(t, err)
	_, err = io.CopyN(io.Discard, response.Body, 10)
	must(t, err)
	must(t, response.Body.Close())
	soon(t, "no errand is left", func() bool { return w.count("errands WHERE session_id = $1", d.id) == 0 })

	w.away.ok("POST", "/v1/sessions/"+d.id+"/archive", "")
	soon(t, "nobody holds it", func() bool { return w.count("holds WHERE session_id = $1 AND holder IS NOT NULL", d.id) == 0 })
	look("parked", `"state":"interrupted"`)
	w.home.ok("DELETE", "/v1/sessions/"+d.id, "")
	w.wantSame(at+"workspace/entries", 404, d.id)
	soon(t, "no replica has its files", func() bool { return d.file("big") == "" && far.file("big") == "" })
}

func resourcesChangeFromAfar(t *testing.T, w twins) {
	d := w.home.talk(withBuiltins)
	const list = "cat /mnt/session/uploads/*"
	wantTexts(t, d.shell(list).toolTexts(), "No such file")
	resources := "/v1/sessions/" + d.id + "/resources"
	added := w.away.ok("POST", resources, `{"type":"file","file_id":"`+w.away.uploadFile("a.txt", "from afar").ID+`","mount_path":"given.txt"}`)["id"].(string)
	wantTexts(t, d.shell(list).toolTexts(), "from afar")
	if w.away.ok("DELETE", resources+"/"+added, ""); d.file("given.txt") != "" {
		t.Error("the holder still has a file that was taken from the session")
	}
	wantTexts(t, d.shell(list).toolTexts(), "No such file")
}

func appsAreCalledFromAfar(t *testing.T, w twins, site *appSite) {
	d := w.home.talkWith(w.home.params(w.home.agentWith(site.equipment("/mcp"))))
	near, _ := d.showApp("mcp__board__show")
	far := shownApp{w.afar(d), near.path}
	wantStatus(t, far.call("refresh"), 200, `"input":{"n":1}`)
	wantStatus(t, far.call("think"), 403, "not for apps")
	wantStatus(t, far.do(far.Key, "POST", far.path+"/calls", `{"name":"refresh","other":1}`), 400, "other")
	wantStatus(t, far.do(far.key("default", "read-only"), "POST", far.path+"/calls", `{"name":"refresh"}`), 403, "role")
	for _, app := range []shownApp{far, near, far} {
		wantStatus(t, app.call("refresh", "Idempotency-Key", "an app's"), 200, `"status":"done"`)
	}
	asked := far.ask("guarded")
	var answering sync.WaitGroup
	for _, app := range []shownApp{far, near, far, near} {
		answering.Go(func() { app.answer(asked, "allow") })
	}
	answering.Wait()
	site.want(t, "show ui://board/page refresh refresh guarded", 1)

	// The holder's call ends when its client goes.
	ctx, giveUp := context.WithCancel(t.Context())
	answering.Go(func() { _, _ = far.Do(ctx, far.Key, "POST", far.path+"/calls", `{"name":"hang"}`) })
	soon(t, "the call is made", func() bool { heard, _ := site.asked(); return strings.HasSuffix(heard, "hang") })
	giveUp()
	answering.Wait()
	soon(t, "the call has ended", func() bool { return strings.HasSuffix(far.record(), "hang:failed") })
}

// rotatingIssuer is an MCP server and its token endpoint, which replaces the refresh token each time.
type rotatingIssuer struct {
	*httptest.Server
	refusals, exchanges atomic.Int64
}

func newRotatingIssuer(t *testing.T) *rotatingIssuer {
	i, again := new(rotatingIssuer), make(chan struct{})
	tools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return mcp.NewServer(&mcp.Implementation{Name: "test"}, nil) }, &mcp.StreamableHTTPOptions{Stateless: true})
	i.Server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		switch {
		case in.URL.Path != "/token" && in.Header.Get("Authorization") == "Bearer renewed-token":
			tools.ServeHTTP(out, in)
		case in.URL.Path != "/token":
			i.refusals.Add(1)
			out.WriteHeader(http.StatusUnauthorized)
		case i.exchanges.Add(1) == 1:
			// It is slow, so that a second use has time to come.
			select {
			case <-again:
			case <-time.After(2 * time.Second):
			}
			_, _ = fmt.Fprint(out, `{"access_token":"renewed-token","refresh_token":"second-refresh-token"}`)
		default:
			http.Error(out, "invalid_grant", http.StatusBadRequest)
			select {
			case again <- struct{}{}:
			default:
			}
		}
	}))
	t.Cleanup(i.Close)
	return i
}

func (i *rotatingIssuer) isUsedOnce(t *testing.T, w twins) {
	vault := "/v1/vaults/" + w.home.ok("POST", "/v1/vaults", `{"display_name":"v"}`)["id"].(string)
	id := w.home.ok("POST", vault+"/credentials", fmt.Sprintf(`{"auth":{"type":"mcp_oauth","mcp_server_url":"%s/mcp","access_token":"stale-token",
		"refresh":{"client_id":"app","refresh_token":"first-refresh-token","token_endpoint":"%[1]s/token","token_endpoint_auth":{"type":"none"}}}}`, i.URL))["id"].(string)
	var both sync.WaitGroup
	for _, s := range []*stage{w.home, w.away} {
		both.Go(func() {
			wantStatus(t, s.do(s.Key, "POST", vault+"/credentials/"+id+"/mcp_oauth_validate", ""), 200, `"status":"valid"`)
		})
	}
	if both.Wait(); i.exchanges.Load() != 1 || i.refusals.Load() == 0 {
		t.Errorf("the refresh token was used %d times, after %d refusals", i.exchanges.Load(), i.refusals.Load())
	}
}

func keysHoldEverywhere(t *testing.T, w twins) {
	var ids [6]string
	var repeating sync.WaitGroup
	for i := range ids {
		s := []*stage{w.home, w.away}[i%2]
		repeating.Go(func() {
			ids[i] = idIn(t, s.do(s.Key, "POST", "/v1/vaults", `{"display_name":"once"}`, "Idempotency-Key", "once"))
		})
	}
	if repeating.Wait(); len(slices.Compact(ids[:])) != 1 {
		t.Errorf("one request has made %v", ids)
	}

	made, d := w.home.ok("POST", "/v1/paddock/keys", "{}"), w.home.talk()
	browser := w.home.visitor().signIn(made["key"].(string))
	moved := w.away.visitor("Cookie", browser.cookie.Name+"="+browser.cookie.Value, "X-Paddock-Proof", browser.proof)
	stream := moved.open("GET /v1/sessions/" + d.id + "/events/stream")
	defer stream.Body.Close()
	wantStatus(t, moved.send("GET /v1/paddock/me"), 200, made["id"].(string))
	w.home.ok("POST", "/v1/paddock/keys/"+made["id"].(string)+"/revoke", "")
	wantStatus(t, moved.send("GET /v1/paddock/me"), 401, "")
	wantStatus(t, w.away.do(made["key"].(string), "GET", "/v1/paddock/me", ""), 401, "revoked")
	if _, err := io.Copy(io.Discard, stream.Body); err != nil || stream.StatusCode != 200 {
		t.Errorf("the stream, with the status %d, has not ended with its key: %v", stream.StatusCode, err)
	}
}

func workIsLeasedAnywhere(t *testing.T, w twins) {
	near := w.home.outpost()
	d, call := near.waiting(scripted.Say("Done."))
	far := *near
	far.stage = w.away
	path, token := far.take("")
	wantStatus(t, near.do(near.workerKey, "GET", near.queue+"/poll?reclaim_older_than_ms=600000", ""), 200, "null")
	wantStatus(t, near.do(near.workerKey, "POST", path+"/ack", ""), 200, "starting")
	const first = "/heartbeat?expected_last_heartbeat=" + wire.NoHeartbeat
	wantStatus(t, far.do(token, "POST", path+first, ""), 200, "active")
	wantStatus(t, near.do(token, "POST", path+first, ""), 412, "another worker")
	wantStatus(t, far.do(token, "POST", "/v1/sessions/"+d.id+"/events", toolResult(call)), 200, "by hand")
	wantTexts(t, d.workerResults(), "by hand")
}
