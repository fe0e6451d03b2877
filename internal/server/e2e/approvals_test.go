package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/wire"
)

const approvalsPath = "/v1/paddock/approvals"

// shout sends back a header in capitals, or it would be masked.
func shout(out http.ResponseWriter, in *http.Request) {
	_, _ = fmt.Fprint(out, "got ", strings.ToUpper(in.Header.Get("X-Key")))
}

// askingStage has a ceiling that allows a.test and b.test, denies c.test by a rule, and leaves out d.test.
// Its environment lists a.test, and asks.
func askingStage(t *testing.T, timeout string, site http.HandlerFunc) (s *stage, port string) {
	t.Helper()
	needSandboxes(t)
	port, files := pinnedSite(t, site)
	files["ceiling.toml"] = "[network]\nallow = ['a.test', 'b.test', 'c.test']\ndeny = ['c.test']\nca_files = ['ca.pem']\n" +
		"hosts = {'a.test' = '127.0.0.1', 'b.test' = '127.0.0.1', 'c.test' = '127.0.0.1', 'd.test' = '127.0.0.1'}\n"
	s = newStage(t, fmt.Sprintf("approval_timeout = %q\n", timeout))
	must(t, s.Stop())
	s.Config, s.Files = s.Config+"[defaults]\npolicy = 'ceiling.toml'\n", files
	s.start()
	s.environment = s.ok("POST", "/v1/environments",
		`{"name":"l","config":{"type":"cloud","networking":{"type":"limited","allowed_hosts":["a.test"],"ask_unlisted":true}}}`)["id"].(string)
	return s, port
}

func listedAt[T any](d *dialogue, path string) []T {
	d.t.Helper()
	var page wire.Page[T]
	response := d.do(d.Key, "GET", path, "")
	wantStatus(d.t, response, 200, "")
	must(d.t, json.Unmarshal([]byte(response.Body), &page))
	return page.Data
}

func (d *dialogue) questions(query string) []wire.NetworkApproval {
	return listedAt[wire.NetworkApproval](d, approvalsPath+"?session_id="+d.id+query)
}

// question waits for one, and returns its path.
func (d *dialogue) question() string {
	d.t.Helper()
	var waiting []wire.NetworkApproval
	soon(d.t, "the session asks", func() bool {
		waiting = d.questions("&statuses=waiting")
		return len(waiting) > 0
	})
	return approvalsPath + "/" + waiting[0].ID
}

func (d *dialogue) wantHosts(want ...string) {
	d.t.Helper()
	var got []string
	for _, use := range listedAt[wire.HostUse](d, "/v1/paddock/sessions/"+d.id+"/hosts") {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(use.Target, use.Result, use.Count, use.Source, use.DecidedBy, use.Rule)), " "))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		d.t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestAPersonDecidesOnAnUnlistedHost(t *testing.T) {
	t.Parallel()
	var reached atomic.Int64
	hanging := make(chan struct{})
	s, port := askingStage(t, "10m", func(out http.ResponseWriter, in *http.Request) {
		if in.URL.Path == "/hang" {
			close(hanging)
			<-in.Context().Done()
			return
		} else if !strings.HasPrefix(in.Host, "a.test") {
			reached.Add(1)
		}
		shout(out, in)
	})
	vault := s.ok("POST", "/v1/vaults", `{"display_name":"v"}`)["id"].(string)
	s.ok("POST", "/v1/vaults/"+vault+"/credentials",
		`{"auth":{"type":"environment_variable","secret_name":"KEY","secret_value":"real-value","networking":{"type":"limited","allowed_hosts":["b.test"]}}}`)
	params := s.params(s.agent(withBuiltins))
	params.VaultIDs = []string{vault}
	d, a, b := s.talkWith(params), "a.test"+port, "b.test"+port
	curl := func(target string) string { return `curl -sS -H "X-Key: $KEY" https://` + target }
	answered := func(answer string, step scripted.Step, want string) string {
		t.Helper()
		before := reached.Load()
		d.play(step)
		question := d.question()
		wantStatus(t, s.do(s.key("default", "read-only"), "POST", question, `{"answer":"session"}`), 403, "")
		wantStatus(t, s.do(s.Key, "POST", question, `{"answer":"always"}`), 400, "answer: must be")
		if reached.Load() != before {
			t.Error("the host was reached before an answer")
		}
		s.ok("POST", question, `{"answer":"`+answer+`"}`)
		wantStatus(t, s.do(s.Key, "POST", question, `{"answer":"session"}`), 409, "already has the answer")
		wantTexts(t, d.idle("end_turn").toolTexts(), want)
		return question
	}

	// Nobody is asked about what is listed, or about what the ceiling refuses.
	own, err := url.Parse(s.URL)
	must(t, err)
	const byCeiling = "the server's policy does not allow it"
	wantTexts(t, d.shell(curl(a), curl("c.test"+port), curl("d.test"+port), "curl -sS http://b.test:"+own.Port()).toolTexts(), "got PADDOCK", byCeiling, byCeiling, byCeiling)
	if asked := d.questions(""); len(asked) != 0 || reached.Load() != 0 {
		t.Fatalf("asked %v, and reached %d", asked, reached.Load())
	}

	wantInJSON(t, s.ok("GET", answered("once", scripted.Bash(curl(b)), "got REAL-VALUE"), ""), `"secrets":["KEY"]`, `"host":"b.test"`, `"answered_by":"`)
	fetched := answered("once", scripted.Call("web_fetch", scripted.Args{"url": "https://" + b}), "got")
	wantInJSON(t, s.ok("GET", fetched, ""), `"secrets":["KEY"]`, `"source":"web_fetch"`)
	denial := answered("deny", scripted.Bash(curl(b)), "a person has denied it")
	wantTexts(t, d.shell(curl(b)).toolTexts(), "a person has denied it")
	s.ok("POST", denial+"/withdraw", "")
	grant := answered("session", scripted.Bash(curl(b)), "got REAL-VALUE")

	must(t, s.Stop())
	s.start()
	d.listen()
	wantTexts(t, d.shell(curl(b), curl(b)+" -X TRACE").toolTexts(), "got REAL-VALUE", "got PADDOCK")
	d.wantHosts(a+" reached 1 sandbox environment allowed_hosts a.test", "c.test"+port+" denied 1 sandbox server_policy", "d.test"+port+" denied 1 sandbox server_policy",
		"b.test:"+own.Port()+" denied 1 sandbox server_policy", b+" reached 4 sandbox approval", b+" reached 1 web_fetch approval", b+" denied 2 sandbox approval deny")
	uses := listedAt[wire.SecretUse](d, "/v1/paddock/sessions/"+d.id+"/secrets")
	if len(uses) != 2 || uses[0].Name != "KEY" || uses[0].Target != b || uses[0].Result != "sent" || uses[0].Count != 3 || uses[1].Result != "withheld" {
		t.Errorf("got %+v", uses)
	}
	s.wantNoCopy("real-value")

	// A grant is one session's, and withdrawing it ends what rests on it.
	other := s.talkWith(params)
	other.play(scripted.Bash(curl(b)))
	other.question()
	d.play(scripted.Bash(curl(b + "/hang")))
	<-hanging
	s.ok("POST", grant+"/withdraw", "")
	wantTexts(t, d.idle("end_turn").toolTexts(), "curl: (")
	s.ok("DELETE", "/v1/sessions/"+other.id, "")
	if left := other.questions(""); len(left) != 0 || reached.Load() != 5 {
		t.Errorf("%v are left, and %d requests have arrived", left, reached.Load())
	}
	for _, e := range d.history() {
		if strings.Contains(e.RawJSON(), "appr_") {
			t.Errorf("an SDK's client gets %s", e.RawJSON())
		}
	}
}

func TestSilenceDeniesAConnection(t *testing.T) {
	t.Parallel()
	var reached atomic.Int64
	s, port := askingStage(t, "1s", func(out http.ResponseWriter, in *http.Request) {
		reached.Add(1)
		shout(out, in)
	})
	s.environment = s.limitedTo("a.test")
	d, curl := s.talk(withBuiltins), "curl -sS https://b.test"+port
	wantTexts(t, d.shell(curl).toolTexts(), "allowed_hosts does not name it")
	if asked := d.questions(""); len(asked) != 0 {
		t.Fatalf("a session that has not opted in has asked %v", asked)
	}

	wantStatus(t, s.do(s.Key, "POST", "/v1/sessions/"+d.id, `{"metadata":{"paddock_ask_unlisted":"yes"}}`), 400, "metadata.paddock_ask_unlisted")
	s.ok("POST", "/v1/sessions/"+d.id, `{"metadata":{"paddock_ask_unlisted":"true"}}`)
	wantTexts(t, d.shell(curl, curl).toolTexts(), "nobody has answered", "nobody has answered")
	asked := d.questions("&statuses=unanswered")
	if len(asked) != 1 || len(d.questions("&statuses=waiting")) != 0 || reached.Load() != 0 {
		t.Fatalf("asked %v, and reached %d", asked, reached.Load())
	}
	s.ok("POST", approvalsPath+"/"+asked[0].ID, `{"answer":"once"}`)
	wantTexts(t, d.shell(curl, curl).toolTexts(), "got", "nobody has answered")
	b := "b.test" + port
	d.wantHosts(b+" denied 1 sandbox environment allowed_hosts", b+" denied 3 sandbox approval unanswered", b+" reached 1 sandbox approval")
}
