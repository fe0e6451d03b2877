package model

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/seeded"
	"github.com/paddock/paddock/internal/server/wire"
)

var picture = wire.Media("image", wire.Source{Type: "base64", MediaType: "image/png", Data: "AAAA"})

func TestAConversationWithClaude(t *testing.T) {
	chat := startChat(t)
	m := modelsAt(t, chat.AnthropicURL, "")
	script := scripted.Script(
		scripted.Think("let me see"), scripted.ThinkRedacted(), scripted.Use(scripted.Tokens{Input: 1000, Output: 100, CacheRead: 10_000, CacheWrite: 2000}),
		scripted.Together(scripted.Say("on it"), scripted.Bash("ls"), scripted.Call("bash", nil)),
	)
	request := ask(opus, script)
	var deltas []Delta
	request.System, request.OnDelta = "Be brief.", func(d Delta) { deltas = append(deltas, d) }
	reply, err := m.Stream(t.Context(), request)
	must(t, err)
	// 1000 × $4 + 100 × $20 + 10,000 × $0.20 + 2000 × $5, for each million.
	if reply.Stop != ToolUse || reply.Usage != (Usage{1000, 100, 10_000, 2000}) || reply.Cost != 18_000_000 {
		t.Errorf("got %+v", reply)
	}
	wantIn(t, deltas, "[{0 true let } {0 true me } {0 true see} {2 false on } {2 false it}]")
	ids := scripted.CallIDs(script)
	wantIn(t, encode(reply.Message), `{"role":"assistant","parts":[{"thinking":{"text":"let me see","signature":"`,
		`"}},{"thinking":{"redacted":"cmVkYWN0ZWQ="}},{"block":{"type":"text","text":"on it"}},{"call":{"id":"`+ids[0]+`","name":"bash","input":{"command":"ls"}}},`+
			`{"call":{"id":"`+ids[1]+`","name":"bash","input":{}}}],"model":"claude-opus-5-5"}`)

	answer(t, &request, reply, wire.Text("a <b>"), picture)
	reply, err = m.Stream(t.Context(), request)
	must(t, err)
	seen, _ := chat.Last(script)
	if reply.Message.Text() != scripted.Answer || reply.Stop != EndTurn || seen.Credential != testKey || seen.System != "Be brief." ||
		fmt.Sprint(seen.Results()) != "[a <b> a <b>]" || seen.Messages[2].Images != 1 || strings.Count(seen.Body, "cache_control") != 4 {
		t.Errorf("got %+v\nafter %s", reply, seen.Body)
	}
	wantIn(t, seen.Body, `"thinking":"let me see"`, "redacted_thinking")
	wantIn(t, seen.Header.Get("Anthropic-Beta"), "thinking-binding-controls")

	request.Model.ID, request.NoCalls = "claude-sonnet-5", true
	reply, err = m.Stream(t.Context(), request)
	must(t, err)
	wantIn(t, reply.Message.Text(), scripted.Summary)
	seen, _ = chat.Last(script)
	wantIn(t, seen.Body, "NO let me see", "NO redacted_thinking")
}

func TestEachClaudeIsAskedInItsOwnWay(t *testing.T) {
	chat := startChat(t)
	m := modelsAt(t, chat.AnthropicURL, "")
	for id, want := range map[string][]string{
		opus:               {`"effort":"medium"`, `"adaptive"`, "drop_block", `"role":"system"`, `"max_tokens":128000`},
		"claude-opus-4-6":  {`"effort":"high"`, `"adaptive"`, "NO drop_block", `NO "role":"system"`, `"text":"first\n\nlater"`},
		"claude-opus-4-5":  {`"effort":"high"`, `"budget_tokens":16384`},
		"claude-haiku-4-5": {"NO effort", `"budget_tokens":16384`, `"max_tokens":64000`},
	} {
		request := ask(id, "hello")
		request.System, request.Messages = "first", append(request.Messages, NewMessage(System, wire.Text("later")))
		_, err := m.Stream(t.Context(), request)
		must(t, err)
		wantIn(t, chat.Seen()[len(chat.Seen())-1].Body, want...)
	}
}

func TestAnyTranscriptIsTakenAndOnlyGrows(t *testing.T) {
	chat := startChat(t)
	m := modelsAt(t, chat.AnthropicURL, "")
	sent := func(r *rapid.T, request Request) string {
		if _, err := m.Stream(t.Context(), request); err != nil {
			r.Fatal(err)
		}
		seen := chat.Seen()
		var body struct{ Messages json.RawMessage }
		_ = json.Unmarshal([]byte(seen[len(seen)-1].Body), &body)
		return strings.ReplaceAll(strings.TrimSuffix(string(body.Messages), "]"), `,"cache_control":{"type":"ephemeral"}`, "")
	}
	seeded.Check(t, func(r *rapid.T) {
		request := Request{Model: wire.ModelConfig{ID: opus}}
		var said, open []string
		text := func() wire.Block {
			if rapid.Bool().Draw(r, "blank") {
				return wire.Text(" \n")
			}
			said = append(said, fmt.Sprintf("(%d)", len(said)))
			return wire.Text(said[len(said)-1])
		}
		tell := func() {
			for _, role := range rapid.SliceOfN(rapid.SampledFrom([]Role{User, System}), 0, 2).Draw(r, "roles") {
				request.Messages = append(request.Messages, NewMessage(role, text()))
			}
		}
		before := ""
		for round := range rapid.IntRange(1, 3).Draw(r, "rounds") {
			for _, id := range rapid.Permutation(open).Draw(r, "order") {
				tell()
				result := Result{CallID: id, Content: []wire.Block{text()}, IsError: rapid.Bool().Draw(r, "failed")}
				request.Messages = append(request.Messages, Message{Role: User, Parts: []Part{{Result: &result}}})
			}
			tell()
			now := sent(r, request)
			for _, word := range said {
				if strings.Count(now, word) != 1 || !strings.HasPrefix(now, before) {
					r.Fatalf("%s is lost or doubled, or this:\n%s\ndoes not start with:\n%s", word, now, before)
				}
			}
			reply := NewMessage(Assistant, text())
			open = nil
			for call := range rapid.IntRange(0, 2).Draw(r, "calls") {
				open = append(open, fmt.Sprintf("c%d_%d", round, call))
				reply.Parts = append(reply.Parts, Part{Call: &Call{ID: open[call], Name: "bash", Input: json.RawMessage("{}")}})
			}
			if open != nil || !blank(*reply.Parts[0].Block) {
				before = now
			}
			request.Messages = append(request.Messages, reply)
		}
	})
}

// The other tests rely on these refusals.
func TestTheScriptedModelRefusesWhatAnthropicDoes(t *testing.T) {
	chat := startChat(t)
	const call, mark = `{"type":"tool_use","id":"a","name":"bash","input":{}}`, `{"type":"text","text":"x","cache_control":{}}`
	const result, text = `{"type":"tool_result","tool_use_id":"a"}`, `{"type":"text","text":"x"}`
	for turns, want := range map[[2]string]string{
		{call, result}: "", {call, text}: "no tool_result", {call, text + "," + result}: "no tool_result", {text, result}: "has no tool_use",
		{text, `{"type":"text","text":""}`}: "is empty", {`{"type":"thinking","thinking":"x","signature":"y"}`, text}: "changed",
		{text, strings.Repeat(mark+",", 4) + mark}: "at most 4",
	} {
		body := fmt.Sprintf(`{"model":"m","max_tokens":1,"stream":true,"messages":[{"role":"user","content":"x"},{"role":"assistant","content":[%s]},{"role":"user","content":[%s]}]}`, turns[0], turns[1])
		response, err := http.Post(chat.AnthropicURL+"/v1/messages", "application/json", strings.NewReader(body))
		must(t, err)
		must(t, response.Body.Close())
		if refused := chat.Seen()[len(chat.Seen())-1].Refused; !strings.Contains(refused, want) || (response.StatusCode == http.StatusOK) != (want == "") {
			t.Errorf("%s: got %d %q, want %q", turns, response.StatusCode, refused, want)
		}
	}
}

func TestAReplyThatDoesNotEndIsStillPaidFor(t *testing.T) {
	chat := startChat(t)
	for _, id := range []string{opus, "vllm/scripted"} {
		const price = "[catalog.'vllm/scripted']\nprice = {input = 1, output = 1}\n"
		m := modelsAt(t, chat.AnthropicURL, price)
		paid := func(ctx context.Context, request Request, fault Fault) {
			reply, err := m.Stream(ctx, request)
			if reply.Cost == 0 || reply.Message.Parts != nil {
				t.Errorf("%s, %s: got %+v", id, fault, reply)
			}
			_ = wantFault(t, err, fault)
		}
		request := ask(id, scripted.Script(scripted.BreakOnce()))
		paid(t.Context(), request, Broken)
		_, err := m.Stream(t.Context(), request)
		must(t, err)

		ctx, cancel := context.WithCancel(t.Context())
		request = ask(id, scripted.Script(scripted.Pause("never")))
		request.OnDelta = func(Delta) { cancel() }
		paid(ctx, request, Cancelled)
		cancel()

		_, err = modelsAt(t, chat.AnthropicURL, "stall = '200ms'").Stream(t.Context(), request)
		wantIn(t, wantFault(t, err, Broken), "nothing has come for 200ms")
	}
}
