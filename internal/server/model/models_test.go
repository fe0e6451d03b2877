package model

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/model/credential"
)

func TestWhichModelsCanBeUsed(t *testing.T) {
	url := listen(t, func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(out, `{"data":[{"id":"org/big","max_model_len":32000},{"id":"small:latest"},{"id":"banned"}]}`)
	})
	m, err := load(t, `allow = ["claude-*", "vllm/org/*", "vllm/small*", "vllm/declared", "ollama/*", "mine/*"]
		providers.mine = {base_url = "`+url+`", key_variable = "MINE"}
		catalog."vllm/declared" = {context = 8000, price = {input = 0, output = 0}}
		catalog."claude-next" = {}`,
		map[string]string{"VLLM_BASE_URL": url, "ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": "token"})
	must(t, err)
	for id, want := range map[string]string{
		opus: "<nil>", "claude-next": "<nil>", "vllm/org/big": "<nil>", "vllm/small": "<nil>", "vllm/declared": "<nil>",
		"claude-opus-9": "[models.catalog]", "claude-nxet": "the nearest is claude-next", "vllm/org/other": "does not list it", "vllm/banned": "models.allow", "gpt-5": "PROVIDER/MODEL",
		"anthropic/" + opus: "no prefix", "vllm/": "PROVIDER/MODEL", "vllm/org/a b": "PROVIDER/MODEL", "ollama/m": "OLLAMA_BASE_URL",
		"mine/org/big": "paddockd auth set mine, or start paddockd with MINE",
	} {
		wantIn(t, m.Check(t.Context(), id), want)
	}
	for id, want := range map[string]string{opus: "<nil>", "vllm/declared": "<nil>", "vllm/small": "has no price", "claude-next": "has no price"} {
		wantIn(t, m.Priced(id), want)
	}
	var listed string
	for _, info := range m.List(t.Context()) {
		listed += fmt.Sprintf("%s=%d ", info.ID, info.Context)
	}
	wantIn(t, listed, opus+"=1000000", "vllm/declared=8000 vllm/org/big=32000 vllm/small:latest=128000", "NO banned", "NO mine")
	wantIn(t, modelsAt(t, url, "allow = []").Check(t.Context(), opus), "models.allow")
}

func TestABadConfigIsNamed(t *testing.T) {
	for config, want := range map[string]string{
		`stall = "soon"`:                                     "models.stall",
		`providers.mine = {}`:                                "models.providers.mine: base_url is required",
		`providers.Mine.base_url = "http://a.test"`:          "lower-case",
		`providers.mine.base_url = "http://u:SECRET@a.test"`: "without a user",
		`providers.openai.base_url = "http://b.test"`:        "OPENAI_BASE_URL differ",
		`providers.openai.base_url = "HTTP://A.test:80/"`:    "<nil>",
		`providers.openai.key_variable = "sk-SECRET"`:        "name of a variable",
		`providers.anthropic.api = "chat"`:                   "api is",
		`catalog."gpt-5" = {}`:                               "PROVIDER/MODEL",
		`catalog."openai/m".price.input = 1`:                 "both input and output",
		`catalog."openai/m".price = {input=1, output=nan}`:   "from 0 to",
		`catalog."openai/m" = {context=10, max_output=10}`:   "the greater",
	} {
		_, err := load(t, config, map[string]string{"OPENAI_BASE_URL": "http://a.test"})
		wantIn(t, err, want, "NO SECRET")
	}
}

func TestCosts(t *testing.T) {
	m := modelsAt(t, "http://a.test", `catalog."openai/m".price = {input = 0.0001, output = 10000}`)
	for _, test := range []struct {
		id    string
		usage Usage
		want  Cost
	}{
		{"claude-haiku-5-5", Usage{Input: 100_000}, Cent}, {"claude-haiku-5-5", Usage{Input: 100_000, CacheRead: 1}, 5*Cent + 50},
		{"openai/m", Usage{Input: 1}, 1}, {"openai/m", Usage{Input: -5, Output: 1 << 62}, 100_000_000 * Cent},
	} {
		if got := m.catalog[test.id].price.cost(test.usage.bounded()); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestAKeyGoesOnlyWhereItIsMeantTo(t *testing.T) {
	chat := startChat(t)
	for _, name := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID"} {
		t.Setenv(name, "for-the-sdk")
	}
	env := map[string]string{"ANTHROPIC_BASE_URL": chat.AnthropicURL + "/", "VLLM_BASE_URL": chat.URL, "OPENAI_API_KEY": "openai's"}
	m, err := load(t, "allow_commands = true", env)
	must(t, err)
	// sent is the credential that the model has got, or why it has got no request.
	sent := func(id, prompt string) string {
		before := len(chat.Seen())
		if _, err := m.Stream(t.Context(), ask(id, prompt)); len(chat.Seen()) == before {
			return wantFault(t, err, Authentication).Message
		}
		seen := chat.Seen()[len(chat.Seen())-1]
		wantIn(t, seen.Header, "NO for-the-sdk")
		return "<" + seen.Credential + ">"
	}
	wantIn(t, sent("vllm/scripted", "hello"), "<>")
	wantIn(t, sent(opus, "hello"), "no credential")
	must(t, m.Store("anthropic", "https://api.anthropic.com", "stored"))
	wantIn(t, sent(opus, "hello"), "another base URL")
	env["ANTHROPIC_API_KEY"] = "$literal"
	wantIn(t, sent(opus, "hello"), "<$literal>")
	must(t, m.Store("anthropic", chat.AnthropicURL, "stored"))
	wantIn(t, sent(opus, "hello"), "<stored>")
	must(t, m.Store("anthropic", chat.AnthropicURL, "$UNSET"))
	wantIn(t, sent(opus, "hello"), "unset")

	must(t, m.Store("anthropic", chat.AnthropicURL, credential.Value(fmt.Sprintf("!echo >>%q; wc -l <%[1]q", filepath.Join(t.TempDir(), "runs")))))
	wantIn(t, sent(opus, "hello")+sent(opus, "hello"), "<1><1>")
	wantIn(t, sent(opus, scripted.Script(scripted.FailOnce(scripted.Failure{Status: 401}))), "<2>")
	wantIn(t, sent(opus, scripted.Script(scripted.Refuse(401))), "<3>")
	m.values.AllowCommands = false
	wantIn(t, sent(opus, "hello"), "allow_commands")
}
