package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/wire"
)

// operatorRoutes cross workspaces on purpose, so they are tried here and not with everyRoute.
var operatorRoutes = []string{
	"GET /v1/paddock/workspaces",
	"GET /v1/paddock/workspaces/{workspace}",
	`POST /v1/paddock/workspaces {"name": "fresh"}`,
}

func decoded[T any](t *testing.T, response servertest.Response) (value T) {
	t.Helper()
	wantStatus(t, response, 200, "")
	must(t, json.Unmarshal([]byte(response.Body), &value))
	return value
}

func TestOnlyAnOperatorSeesAndMakesWorkspaces(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{})
	operator, tenant, revoked := r.key("default", "operator"), r.key("lab", "admin"), r.key("default", "operator")
	_, err := r.Run("keys", "revoke", revoked)
	must(t, err)
	outpost := r.ok("POST", "/v1/environments", `{"name": "a", "config": {"type": "self_hosted"}}`)["id"].(string)
	worker := r.ok("POST", "/v1/paddock/keys", `{"role": "worker", "environment_id": "`+outpost+`"}`)["key"].(string)
	// r.Key is the server's first.
	refusals := map[string]int{"": 401, revoked: 401, r.Key: 403, tenant: 403, worker: 403, r.key("default", "member"): 403}
	api := r.description()
	for _, request := range operatorRoutes {
		filled := world{"{workspace}": "lab"}.fill(request)
		for key, status := range refusals {
			wantStatus(t, r.try(key, filled), status, "")
		}
		method, rest, _ := strings.Cut(filled, " ")
		path, body, _ := strings.Cut(rest, " ")
		wantStatus(t, r.do(operator, method, path+"?stray=1", body), 400, "stray")
		wantStatus(t, r.do(operator, method, path, `{"stray": 1}`), 400, "stray")
		response := r.try(operator, filled)
		wantStatus(t, response, 200, `"type":"workspace"`)
		api.check(t, api.routeOf(t, request), filled, response)
	}
	wantStatus(t, r.try(tenant, "GET /v1/paddock/workspaces/nowhere"), 403, "an operator")
	wantStatus(t, r.try(operator, "GET /v1/paddock/workspaces/nowhere"), 404, "")

	// No request makes an operator, and the admin beside one cannot lock it out.
	for _, key := range []string{r.Key, operator} {
		wantStatus(t, r.try(key, `POST /v1/paddock/keys {"role": "operator"}`), 403, "role: only paddockd keys create")
	}
	revoke := "POST /v1/paddock/keys/" + decoded[wire.APIKey](t, r.try(operator, "GET /v1/paddock/me")).ID + "/revoke"
	wantStatus(t, r.try(r.Key, revoke), 403, "an operator")
	wantStatus(t, r.try(operator, "GET /v1/paddock/me"), 200, `"role":"operator"`)
	wantStatus(t, r.try(operator, revoke), 200, "")
	wantStatus(t, r.try(operator, operatorRoutes[0]), 401, "revoked")
}

func TestAnOperatorEntersNoWorkspaceThatExists(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{})
	operator := r.key("ops", "operator")
	const create = "POST /v1/paddock/workspaces "
	made := decoded[wire.NewWorkspace](t, r.try(operator, create+`{"name": "lab"}`, "Idempotency-Key", "once"))
	tenant := made.FirstKey.Key
	wantStatus(t, r.try(tenant, "GET /v1/paddock/me"), 200, `"workspace":"lab","name":"first","role":"admin"`)
	wantStatus(t, r.try(operator, create+`{"name": "lab"}`, "Idempotency-Key", "once"), 409, "shown only once")
	for name, status := range map[string]int{"lab": 409, "default": 409, "": 400, "Lab": 400, "../up": 400, strings.Repeat("a", 64): 400} {
		wantStatus(t, r.try(operator, create+`{"name": "`+name+`"}`), status, `"message":"name: `)
	}
	if keys := decoded[wire.Page[wire.APIKey]](t, r.try(tenant, "GET /v1/paddock/keys")); len(keys.Data) != 1 {
		t.Errorf("got %v", keys)
	}

	environment := "GET /v1/environments/" + decoded[wire.Environment](t, r.try(tenant, `POST /v1/environments {"name": "a"}`)).ID
	wantStatus(t, r.try(operator, environment), 404, "")
	wantStatus(t, r.try(operator, environment, "Anthropic-Workspace-Id", "lab"), 403, "")
	wantStatus(t, r.try(operator, "POST /v1/paddock/keys/"+made.FirstKey.ID+"/revoke"), 404, "")
	wantStatus(t, r.try(tenant, environment), 200, "")

	var names []string
	for page := new(""); page != nil && len(names) < 9; {
		got := decoded[wire.Page[wire.Workspace]](t, r.try(operator, "GET /v1/paddock/workspaces?limit=2&page="+*page))
		for _, workspace := range got.Data {
			names = append(names, workspace.Name)
		}
		page = got.NextPage
	}
	if !slices.Equal(names, []string{"lab", "ops", "default"}) {
		t.Errorf("got %v", names)
	}
	r.Kill()
	r.wantNoCopy(tenant)
}

func TestAWorkspaceShowsItsLimitsAndNotItsCeilingsRules(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{
		Config: "[runtimes]\nallow = [\"acp\"]\n[workspaces.lab]\npolicy = \"lab.toml\"\nconcurrency = 3\nstorage_mib = 2\nspending_cap_usd = 5\n",
		Files:  map[string]string{"lab.toml": "[network]\nallow = [\"git.corp.example:443\"]\n[env.set]\nOURS = \"the-operators-own\"\n[limits]\ndisk = \"1GiB\"\n"},
	})
	admin, operator := r.key("lab", "admin"), r.key("default", "operator")
	wantStatus(t, r.try(admin, "POST /v1/files "+uploadBody), 200, "")
	own, seen := r.try(admin, "GET /v1/paddock/workspace"), r.try(operator, "GET /v1/paddock/workspaces/lab")
	wantStatus(t, own, 200, `"network_mode":"allowlist","hosts":null`)
	wantStatus(t, own, 200, `"disk_bytes":1073741824`)
	wantStatus(t, own, 200, `"concurrency":3,"storage_bytes":2097152,"spending_cap_usd":5`)
	wantStatus(t, seen, 200, `"allow":["git.corp.example:443"]`)
	if strings.Contains(own.Body, "corp.example") || strings.Contains(own.Body+seen.Body, "the-operators-own") || strings.Contains(own.Body+seen.Body, r.Dir) {
		t.Errorf("got %s\nand %s", own.Body, seen.Body)
	}
	other := decoded[wire.Workspace](t, r.try(r.Key, "GET /v1/paddock/workspace"))
	if decoded[wire.Workspace](t, own).Usage.StorageBytes == 0 || other.Usage.StorageBytes != 0 || other.Ceiling.NetworkMode != "open" || other.Limits.SpendingCapUSD != nil {
		t.Errorf("got %s\nand %+v", own.Body, other)
	}
	wantStatus(t, r.try(r.key("lab", "member"), "GET /v1/paddock/workspace"), 403, "an admin")

	var offered []string
	for _, runtime := range r.ok("GET", "/v1/paddock/agent_options", "")["runtimes"].([]any) {
		offered = append(offered, runtime.(map[string]any)["type"].(string))
	}
	if !slices.Equal(offered, []string{"builtin", "acp"}) {
		t.Errorf("got %v", offered)
	}
}

func TestAWorkspaceShowsWhatItHasSpent(t *testing.T) {
	t.Parallel()
	s := newStage(t, "")
	d := s.talk()
	d.play(scripted.Use(scripted.Tokens{Input: 5000, Output: 1}))
	d.idle("end_turn")
	used := decoded[wire.Workspace](t, s.try(s.Key, "GET /v1/paddock/workspace")).Usage
	if len(used.Days) != 31 || used.Sessions != 1 || used.BusySessions != 0 {
		t.Fatalf("got %+v", used)
	}
	// Midnight may have passed since, and with it the month.
	today, spent := used.Days[30], used.Days[29].USD+used.Days[30].USD
	if spent < 0.05 || spent > 0.1 || used.MonthUSD != spent && !strings.HasSuffix(today.Day, "-01") {
		t.Errorf("got %+v", used)
	}
	if other := decoded[wire.Workspace](t, s.try(s.key("other", "admin"), "GET /v1/paddock/workspace")).Usage; other.MonthUSD != 0 || other.Sessions != 0 {
		t.Errorf("another workspace has %+v", other)
	}
}
