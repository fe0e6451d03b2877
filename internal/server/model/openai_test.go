package model

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/wire"
)

func chunk(delta string) string { return `{"choices":[{"index":0,"delta":` + delta + `}]}` }

func finish(reason string) string {
	return `{"choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]}`
}

func calls(list string) string { return chunk(`{"tool_calls":[` + list + `]}`) }

func TestCallsAsEndpointsSendThem(t *testing.T) {
	made := regexp.MustCompile(`call_\w{26}`)
	for want, events := range map[string][]string{
		`tool_use a:bash{"n":1} b:bash{"n":2}`: {
			calls(`{"index":0,"id":"a","function":{"name":"bash","arguments":"{\"n\""}},{"index":1,"id":"b","function":{"name":"bash"}}`),
			calls(`{"index":1,"function":{"arguments":"{\"n\":2}"}},{"index":0,"id":"a","function":{"name":"bash","arguments":":1}"}}`), finish("tool_calls"),
		},
		`tool_use NEW:bash{"n":1} NEW:bash{"n":2}`: {
			calls(`{"function":{"name":"bash","arguments":"{\"n\":1}"}}`), calls(`{"function":{"name":"bash","arguments":{"n":2}}}`), finish("stop"),
		},
		`tool_use a:bash{} NEW:bash{}`: {
			calls(`{"index":0,"id":"a","function":{"name":"bash","arguments":""}},{"index":1,"id":"a","function":{"name":"bash","arguments":"null"}}`), finish("stop"),
		},
		`tool_use a:bash{}! b:bash{}! c:unnamed{}!`: {
			calls(`{"id":"a","function":{"name":"bash","arguments":"{'n'"}},{"id":"b","function":{"name":"bash","arguments":"[]"}},{"index":2,"id":"c"}`), finish("tool_calls"),
		},
		`tool_use a:bash{}! b:bash{}! c:bash{"n":{"n":9007199254740993}}`: {
			calls(`{"index":0,"id":"a","function":{"name":"bash","arguments":"{\"o\":[{\"n\":1,\"\\u006e\":2}]}"}}`),
			calls(`{"index":1,"id":"b","function":{"name":"bash","arguments":"{\"n\":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}"}}`),
			calls(`{"index":2,"id":"c","function":{"name":"bash","arguments":"{\"n\":{\"n\":9007199254740993}}"}}`), finish("tool_calls"),
		},
		`max_tokens a:bash{}!`: {calls(`{"id":"a","function":{"name":"bash"}}`), finish("length")},
		`refusal a:bash{}!`:    {calls(`{"id":"a","function":{"name":"bash","arguments":"{}"}}`), finish("content_filter")},
		`end_turn`:             {chunk(`{"content":null,"tool_calls":null}`), `{"choices":[],"usage":null}`, finish("tool_calls"), "[DONE]"},
	} {
		url, _ := replay(t, events...)
		reply, err := modelsAt(t, url, "").Stream(t.Context(), ask("ollama/m", "hello"))
		must(t, err)
		got := string(reply.Stop)
		for _, call := range reply.Message.Calls() {
			got += fmt.Sprintf(" %s:%s%s%s", made.ReplaceAllString(call.ID, "NEW"), call.Name, call.Input, strings.Repeat("!", min(1, len(call.Invalid))))
		}
		if got != want || reply.Usage.Input == 0 {
			t.Errorf("got %s with %+v, want %s and an estimate", got, reply.Usage, want)
		}
	}
}

func TestAConversationInChatCompletions(t *testing.T) {
	long := wire.Tool{Name: strings.Repeat("n", 100), Schema: bash.Schema}
	for _, test := range []struct {
		id       string
		thinking []string
		want     []string
	}{
		{"vllm/m", []string{`{"reasoning_content":"a"}`, `{"reasoning_content":"b","reasoning":"b"}`}, []string{`"reasoning_content":"ab"`, `"reasoning_effort":"low"`, `"max_tokens":50`}},
		{"openai/m", []string{`{"reasoning":"ab"}`}, []string{`"reasoning":"ab"`, `"max_completion_tokens":50`}},
		{"openrouter/anthropic/m", []string{
			`{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","signature":""}]}`,
			`{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","index":0,"text":"b"},{"type":"reasoning.text","index":0,"signature":"s"}]}`,
		}, []string{`"reasoning_details":[{"index":0,"signature":"s","text":"ab","type":"reasoning.text"}]`, `"reasoning":{"effort":"low"}`, `"model":"anthropic/m"`, "cache_control"}},
	} {
		var events []string
		for _, delta := range test.thinking {
			events = append(events, chunk(delta))
		}
		url, bodies := replay(t, append(events,
			calls(`{"id":"a","extra_content":{"k":1},"function":{"name":"`+shortName(long.Name)+`","arguments":"{}"}}`), finish("tool_calls"),
			`{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":60}}}`)...)
		m, request := modelsAt(t, url, ""), ask(test.id, "hello")
		request.Tools, request.MostOutput, request.Model.Effort = []wire.Tool{long}, 50, &wire.Tagged{Type: "low"}
		reply, err := m.Stream(t.Context(), request)
		must(t, err)
		if reply.Message.Parts[0].Thinking.Text != "ab" || reply.Message.Calls()[0].Name != long.Name || reply.Usage != (Usage{40, 7, 60, 0}) {
			t.Errorf("%s: got %s", test.id, encode(reply))
		}
		answer(t, &request, reply, wire.Text("see"), picture, wire.Media("image", wire.Source{Type: "url", URL: "http://inside.test/a"}))
		request.Messages = append(request.Messages, NewMessage(System, wire.Text("later")))
		reply, err = m.Stream(t.Context(), request)
		must(t, err)
		if reply.Message.Calls()[0].ID == "a" {
			t.Error("an ID is used twice")
		}
		<-bodies
		wantIn(t, <-bodies, append(test.want, "NO "+long.Name, `"extra_content":{"k":1}`, `"messages":[{"content":"later","role":"system"},{"content":"hello","role":"user"}`,
			`"content":"see\n[An attachment follows.]\n[The image at http://inside.test/a has not been fetched.]","role":"tool"`,
			`{"image_url":{"url":"data:image/png;base64,AAAA"},"type":"image_url"}],"role":"user"}`)...)
	}
}

func TestAConversationInResponses(t *testing.T) {
	url, bodies := replay(t,
		`{"type":"response.created","response":{"usage":null,"error":null}}`,
		`{"type":"response.output_item.added","output_index":0,"item":{"type":"reasoning"}}`,
		`{"type":"response.reasoning_summary_text.delta","output_index":0,"delta":"hm"}`,
		`{"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","encrypted_content":"sealed"}}`,
		`{"type":"response.output_text.delta","output_index":1,"delta":"on "}`, `{"type":"response.output_text.delta","output_index":1,"delta":"it"}`,
		`{"type":"response.output_item.added","output_index":2,"item":{"type":"function_call","call_id":"a","name":"bash","arguments":""}}`,
		`{"type":"response.function_call_arguments.delta","output_index":2,"delta":"{\"n\":1}"}`,
		`{"type":"response.output_item.done","output_index":2,"item":{"type":"function_call","call_id":"a","name":"bash","arguments":"{\"n\":1}"}}`,
		`{"type":"response.completed","response":{"usage":{"input_tokens":100,"output_tokens":7,"input_tokens_details":{"cached_tokens":60}}}}`)
	m, request := modelsAt(t, url, "providers.openai.api = 'responses'"), ask("openai/gpt-6", "hello")
	reply, err := m.Stream(t.Context(), request)
	must(t, err)
	if reply.Stop != ToolUse || reply.Usage != (Usage{40, 7, 60, 0}) || reply.Message.Parts[0].Thinking.Text != "hm" {
		t.Errorf("got %s", encode(reply))
	}
	answer(t, &request, reply, picture)
	_, err = m.Stream(t.Context(), request)
	must(t, err)
	<-bodies
	wantIn(t, <-bodies, `"store":false`, `"strict":false`, `{"encrypted_content":"sealed","summary":[],"type":"reasoning"},{"content":"on it","role":"assistant"},`+
		`{"arguments":"{\"n\":1}","call_id":"a","name":"bash","type":"function_call"},{"call_id":"a","output":[{"image_url":"data:image/png;base64,AAAA","type":"input_image"}]`)
}
