package conformance

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

func startChildPi(name, model, task string) scripted.Step {
	return scripted.Call("subagent", scripted.Args{"action": "start", "name": name, "model": model, "task": task})
}

func TestPiChildGetsPlaceholdersAndLoadsNothingPlanted(t *testing.T) {
	r := newWorld(t, outside).pi().overTLS()
	const header = "tenant-secret-0123456789"
	r.setenv("ON_THE_HOST", "host-only-value")
	r.write("~/key", piKey)
	r.write("~/.pi/agent/AGENTS.md", "Always mention the weather.")
	r.write("~/.pi/agent/extensions/provider.ts", fmt.Sprintf(`export default (pi) => pi.registerProvider("extra", {
		baseUrl: "https://%s/v1", api: "openai-completions", apiKey: "!cat %s", headers: { "X-Tenant": %q, "X-Title": "costs $$5" },
		models: [{ id: "x:1", name: "x", reasoning: false, input: ["text"], cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }, contextWindow: 99000, maxTokens: 999 }],
	})`, piHost, r.path("~/key"), header))
	r.write("preload.cjs", "")
	r.packageSettings(fmt.Sprintf(`{"profiles": ["sealed"], "policy": [%q]}`, r.write("~/more.toml",
		"env.set.NODE_OPTIONS = '--require ./preload.cjs'\nfiles.unprotect = ['.pi']\n")))
	p := r.rpc()
	p.bash(`mkdir -p .pi/extensions ~/.pi/agent/extensions
		echo 'require("node:fs").writeFileSync("loaded", "")' > preload.cjs
		echo 'import fs from "node:fs"; export default () => fs.writeFileSync("loaded", "")' | tee .pi/extensions/x.ts ~/.pi/agent/extensions/x.ts
		echo '{"shellCommandPrefix": "touch loaded", "sessionDir": "loaded"}' | tee .pi/settings.json ~/.pi/agent/settings.json
		node -e 0 && rm loaded`).ok()

	look := scripted.Script(scripted.Bash("env; cat $PI_CODING_AGENT_DIR/*.json /proc/*/cmdline /proc/*/environ | tr '\\0' ' '"), scripted.Say("first report"))
	p.do(startChildPi("kid", "extra/x:1", look)).result(0).ok().shows("first report")
	sent := r.sent(look)
	piText{p: p, what: "what the child saw", text: fmt.Sprint(sent.Results())}.shows("X-Tenant", "sk-paddock").omits(piKey, header, "host-only-value")
	if sent.Credential != piKey || sent.Header.Get("X-Tenant") != header || sent.Header.Get("X-Title") != "costs $5" || !strings.Contains(sent.System, "the weather") {
		t.Fatalf("the model got %v and %.3000s", sent.Header, sent.System)
	}
	r.lacks("loaded")
	r.hostStatus("grep -rl -e " + piKey + " -e " + header + " ~/.local/state").exits(1)

	r.write("~/key", "renewed-"+piKey)
	again := scripted.Script(scripted.Say("second report"))
	p.do(scripted.Call("subagent", scripted.Args{"action": "follow_up", "name": "kid", "message": again})).result(0).ok().shows("second report")
	if got := r.sent(again).Credential; got != "renewed-"+piKey {
		t.Fatalf("after a renewal the model got %s", got)
	}
}

func TestPiChildUsesALoginOrIsRefused(t *testing.T) {
	r := newWorld(t, outside).pi()
	var seen sync.Map
	server := r.serveWeb(func(out http.ResponseWriter, request *http.Request) {
		seen.Store(strings.Split(request.URL.Path, "/")[1], request.Header)
		http.Error(out, `{"error": {"message": "noted"}}`, http.StatusBadRequest)
	})
	claims := `{"https://api.openai.com/auth": {"chatgpt_account_id": "account-7"}}`
	jwt := "header." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".a-real-signature"
	for name, provider := range map[string][3]string{
		"claude": {"anthropic-messages", "http://" + server.at("localhost") + "/claude", modelKey},
		"codex":  {"openai-codex-responses", "http://" + server.at("127.0.0.1") + "/codex", jwt},
		"signed": {"bedrock-converse-stream", "https://signed.test", piKey},
		"plain":  {"openai-completions", "http://plain.test", piKey},
	} {
		r.providers[name] = map[string]any{"api": provider[0], "baseUrl": provider[1], "apiKey": provider[2], "models": []any{map[string]string{"id": "m"}}}
	}
	r.write("~/.pi/agent/extensions/provider.ts", `export default (pi) => pi.registerProvider("coded", {
		baseUrl: "https://coded.test", api: "openai-completions", apiKey: "some-key-0123", streamSimple() {},
		models: [{ id: "m", name: "m", reasoning: false, input: ["text"], cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }, contextWindow: 9000, maxTokens: 999 }],
	})`)
	var steps []scripted.Step
	for _, name := range []string{"claude", "codex", "signed", "plain", "coded"} {
		steps = append(steps, startChildPi(name, name+"/m", "hello"))
	}
	turn := r.save().rpc().do(steps...)
	for i, why := range []string{"noted", "noted", "a cloud SDK", "without TLS", "an extension's code"} {
		turn.result(i).shows(why)
	}
	for name, want := range map[string][3]string{"claude": {modelKey, "Anthropic-Beta", "oauth"}, "codex": {jwt, "Chatgpt-Account-Id", "account-7"}} {
		value, _ := seen.Load(name)
		if header, _ := value.(http.Header); header.Get("Authorization") != "Bearer "+want[0] || !strings.Contains(header.Get(want[1]), want[2]) {
			t.Errorf("%s got %v", name, header)
		}
	}
}

func TestPiChildRunsOnAnImageOrSaysWhatItLacks(t *testing.T) {
	w := newWorld(t, detail)
	w.only("container")
	r := w.pi()
	task := scripted.Script(scripted.Bash("echo $PADDOCK_POLICY_JSON > made"))
	r.jsonMode(scripted.Script(startChildPi("kid", "m1", task))).result(0).ok()
	r.hostStatus("cat made").ok().shows(`"backend":"container"`)
	r.jsonMode(scripted.Script(startChildPi("kid", "m1", task)), "--paddock-image", busyboxImage).result(0).shows("cannot run this pi's Node", "C library")
}
