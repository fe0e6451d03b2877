package relay

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// Each case is sent twice: with a piece that passes, and with one in its place that must not.
func TestOnlyWhatIsListedReachesTheProvider(t *testing.T) {
	t.Parallel()
	const (
		inline   = `{"type":"base64","media_type":"image/png","data":"AA=="}`
		picture  = `"data:image/png;base64,AA=="`
		function = `{"type":"function","name":"f","parameters":{"type":"mcp","file_id":1}}`
	)
	for path, cases := range map[string][]struct{ frame, good, bad, blamed string }{
		messagesPath: {
			{`"tools":[%s]`, `{"name":"web_search","input_schema":{"type":"object"}}`, `{"type":"web_search_20250305","name":"web_search"}`, "tools[0].type"},
			{`"tools":[{},%s]`, `{"type":"custom"}`, `{"type":"custom","type":"web_fetch_20250910"}`, "tools[1].type: comes twice"},
			{`"tools":[%s]`, `{"type":null}`, `{"type":null,"type":"web_fetch_20250910"}`, "comes twice"},
			{`"tools":[%s]`, `{}`, `{"Type":"code_execution_20250825"}`, "tools[0].Type"},
			{`"tools":[%s]`, `{}`, `{"\u0074ype":"custom"}`, "u0074ype"},
			{`"tools":[%s]`, `{}`, `{"type":["web_search_20250305"]}`, "tools[0].type"},
			{`"tools":%s`, `[]`, `{"0":{"type":"web_search_20250305"}}`, "tools: must be a list"},
			{`"tools":[],%s`, `"stream":false`, `"tools":[]`, "tools: comes twice"},
			{`%s:[]`, `"tools"`, `"toolſ"`, "toolſ"},
			{`%s:[]`, `"tools"`, `"mcp_servers"`, "mcp_servers"},
			{`%s:"claude-other"`, `"system"`, `"container"`, "container"},
			{`%s:"claude-other"`, `"system"`, `"model"`, "model: comes twice"},
			{`%s:"claude-other"`, `"system"`, `"MODEL"`, "MODEL"},
			{`"messages":[{"content":[{"type":"tool_addition","tool":{"type":%s}}]}]`, `"tool_reference"`, `"tool_definition"`, "tool.type"},
			{`"speed":%s`, `"standard"`, `"fast"`, "speed"},
			{`"cache_control":{"type":"ephemeral","ttl":%s}`, `"5m"`, `"1h"`, "cache_control.ttl"},
			{`"system":"%s"`, "é", "\xff", "UTF-8"},
			{`"system":""%s`, "", `}{"model":"claude-other"`, "not JSON"},
			{`"messages":[{"content":[{"type":"image","source":%s}]}]`, inline, `{"type":"url","url":"https://a.test"}`, "messages[0].content[0].source.type"},
			{`"messages":[{"content":[{"type":"tool_result","content":[{"type":"document","source":%s}]}]}]`, inline, `{"type":"file","file_id":"f"}`, "content[0].content[0].source"},
			{`"messages":[{"content":[{"type":"document","source":{"type":"content","content":[{"type":"image","source":%s}]}}]}]`, inline, `{"type":"base64","url":"u"}`, "source.url"},
			{`"messages":[{"content":[{"type":%s,"input":{"url":"https://a.test"}}]}]`, `"tool_use"`, `"server_tool_use"`, "server_tool_use"},
		},
		chatPath: {
			{`%s:{}`, `"stream_options"`, `"web_search_options"`, "web_search_options"},
			{`%s:[]`, `"stop"`, `"plugins"`, "plugins"},
			{`%s:["other"]`, `"stop"`, `"models"`, "models"},
			{`"n":%s`, "1", "8", "n: may only be 1"},
			{`"store":%s`, "false", `"true"`, "store"},
			{`"tools":[{"type":%s}]`, `"function"`, `"openrouter:web_search"`, "tools[0].type"},
			{`"chat_template_kwargs":{%s:true}`, `"enable_thinking"`, `"chat_template"`, "chat_template_kwargs.chat_template"},
			{`"messages":[{"content":[{"type":"image_url","image_url":{"url":%s}}]}]`, picture, `"http://a.test/data:image/png;base64,"`, "image_url.url"},
			{`"messages":[{"content":[{"type":"image_url","image_url":%s}]}]`, `{"url":` + picture + `}`, `"http://a.test"`, "must be an object"},
			{`"messages":[{"content":[{"type":"file","file":{"file_data":%s}}]}]`, picture, `"https://a.test/a.pdf"`, "file.file_data"},
		},
		responsesPath: {
			{`"tools":[%s]`, function, `{"type":"mcp","server_url":"https://a.test"}`, "tools[0].type"},
			{`"tools":[{"type":"namespace","tools":[%s]}]`, function, `{"type":"web_search"}`, "tools[0].tools[0].type"},
			{`"input":[{"type":"additional_tools","tools":[%s]}]`, function, `{"type":"file_search"}`, "input[0].tools[0].type"},
			{`"tools":[{"type":"tool_search","execution":%s}]`, `"client"`, `"server"`, "tools[0].execution"},
			{`"tools":[{"type":"tool_search"%s}]`, `,"execution":"client"`, ``, "needs execution"},
			{`"tool_choice":%s`, `"auto"`, `{"type":"web_search_preview"}`, "tool_choice.type"},
			{`%s:"resp_1"`, `"instructions"`, `"previous_response_id"`, "previous_response_id"},
			{`%s:"conv_1"`, `"instructions"`, `"conversation"`, "conversation"},
			{`"background":%s`, "false", "true", "background"},
			{`"service_tier":%s`, `"auto"`, `"priority"`, "service_tier"},
			{`"input":[%s]`, `{"id":"msg_1","role":"user","content":"hi"}`, `{"id":"msg_1"}`, "input[0]: needs content"},
			{`"input":[%s]`, `{"type":"reasoning","id":"rs_1","encrypted_content":"x"}`, `{"type":"reasoning","id":"rs_1","summary":[]}`, "needs encrypted_content"},
			{`"input":[{"type":"function_call_output","output":[{"type":"input_image",%s}]}]`, `"image_url":` + picture, `"file_id":"f"`, "output[0].file_id"},
			{`"input":[{"content":[{"type":"input_file",%s}]}]`, `"file_data":` + picture, `"file_url":"https://a.test"`, "file_url"},
		},
	} {
		r := newRig(t, path, answering(200, `{}`))
		for _, c := range cases {
			before := len(r.seen())
			if got := r.post(path, asking(fmt.Sprintf(c.frame, c.bad))); got.status != 400 || !strings.Contains(got.body, c.blamed) || len(r.seen()) != before {
				t.Errorf("%s with %s: got %d %s, want a 400 that names %s", c.frame, c.bad, got.status, got.body, c.blamed)
			}
			good := fmt.Sprintf(c.frame, c.good)
			if got := r.post(path, asking(good)); got.status != 200 || !strings.Contains(r.seen()[len(r.seen())-1].body, good) {
				t.Errorf("%s: got %d %s, want it passed on as it is", good, got.status, got.body)
			}
		}
	}
}

func TestOnlyTheSessionsRequestsForAReplyPass(t *testing.T) {
	t.Parallel()
	r, good := newRig(t, messagesPath, answering(200, `{}`)), asking(`"system":""`)
	for _, c := range []struct {
		path, body string
		header     []string
		status     int
	}{
		{messagesPath, good, []string{"Authorization", ""}, 401},
		{messagesPath, good, []string{"Authorization", "", "X-Api-Key", newRig(t, messagesPath, nil).Key()}, 401},
		{messagesPath, good, []string{"Content-Encoding", "gzip"}, 415},
		{messagesPath, `{"model":"claude-other"}`, nil, 400},
		{messagesPath, `{}`, nil, 400},
		{messagesPath, `[` + good + `]`, nil, 400},
		{messagesPath, asking(`"system":"` + strings.Repeat("a", mostBody) + `"`), nil, 413},
		{chatPath, asking(`"n":1`), nil, 400},
		{"/v1/files", good, nil, 404},
		{"/v1/messages/batches", good, nil, 404},
		{"/v1/messages/../files", good, nil, 404},
		{"/v1/messages%2Fcount_tokens", good, nil, 404},
	} {
		if got := r.post(c.path, c.body, c.header...); got.status != c.status {
			t.Errorf("%s %.50s %q: got %d %s, want %d", c.path, c.body, c.header, got.status, got.body, c.status)
		}
	}
	response, err := r.open(t.Context(), http.MethodDelete, messagesPath, good)
	must(t, err)
	must(t, response.Body.Close())
	r.mu.Lock()
	r.refusal = errors.New("the budget is spent")
	r.mu.Unlock()
	if got := r.post(messagesPath, good); got.status != 400 || !strings.Contains(got.body, "the budget is spent") || len(r.seen()) > 0 {
		t.Fatalf("got %d %s, and the provider has seen %v", got.status, got.body, r.seen())
	}

	// Counting is free, so it needs no budget.
	got := r.post(messagesPath+"/count_tokens?beta=true&key=1", good, "Authorization", "", "X-Api-Key", r.Key(),
		"Anthropic-Beta", "files-api-2025-04-14, effort-2025-11-24", "Anthropic-Workspace-Id", "another", "Cookie", "a=b")
	if got.status != 200 || len(r.outcomes) > 0 {
		t.Fatalf("got %d %s, and %d outcomes", got.status, got.body, len(r.outcomes))
	}
	seen := r.seen()[0]
	if all := fmt.Sprint(seen); seen.path != messagesPath+"/count_tokens" || seen.header.Get("X-Api-Key") != realKey || seen.header.Get("Anthropic-Beta") != "effort-2025-11-24" ||
		strings.Contains(all, r.Key()) || strings.Contains(all, "another") || strings.Contains(all, "Cookie") {
		t.Errorf("the provider has got %s", all)
	}
}

func TestProviderIsAskedToCountAndNotToStore(t *testing.T) {
	t.Parallel()
	r := newRig(t, chatPath, answering(200, `{}`))
	r.post(chatPath, asking(`"stream":true,"stream_options":{"include_usage":false}`))
	r.post(responsesPath, asking(`"store":null`))
	seen := r.seen()
	if len(seen) != 2 || strings.Contains(seen[0].body, "false") || !strings.Contains(seen[0].body, `"stream_options":{"include_usage":true}`) ||
		seen[1].body != asking(`"store":false`) || seen[1].path != responsesPath || seen[1].header.Get("Authorization") != "Bearer "+realKey {
		t.Errorf("the provider has got %v", seen)
	}
}
