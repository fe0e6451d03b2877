package relay

import (
	"maps"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// A cache of an hour, a faster speed and a region cost more than the prices that are known.
var cacheControl = object("type scope", fields{"ttl": only(`"5m"`)})

// cached is an object that may also mark the end of what is cached.
func cached(plains string, others fields) shape {
	all := fields{"cache_control": cacheControl}
	maps.Copy(all, others)
	return object(plains, all)
}

var messagesBody = func() shape {
	text := cached("type text", fields{"citations": anything})
	inline := object("type media_type", fields{"data": media})
	image := cached("type", fields{"source": byType(fields{"base64": inline})})
	document := cached("type title context", fields{"citations": object("enabled", nil), "source": byType(fields{
		"base64": inline, "text": object("type media_type data", nil),
		"content": object("type", fields{"content": textOr(list(byType(fields{"text": text, "image": image})))}),
	})})
	found := cached("type source title", fields{"content": list(byType(fields{"text": text})), "citations": object("enabled", nil)})
	result := byType(fields{"text": text, "image": image, "document": document, "search_result": found, "tool_reference": cached("type tool_name", nil)})
	change := cached("type", fields{"tool": byType(fields{"tool_reference": object("type name", nil)})})
	block := byType(fields{
		"tool_addition": change, "tool_removal": change,
		"text": text, "image": image, "document": document, "search_result": found,
		"thinking": cached("type thinking signature", nil), "redacted_thinking": cached("type data", nil),
		"tool_use":    cached("type id name", fields{"input": anything, "caller": byType(fields{"direct": object("type", nil)})}),
		"tool_result": cached("type tool_use_id is_error", fields{"content": textOr(list(result))}),
	})
	tool := cached("type name description strict defer_loading eager_input_streaming", fields{"input_schema": anything, "input_examples": anything})
	amount := object("type value", nil)
	output := object("effort", fields{"format": object("type", fields{"schema": anything}), "task_budget": object("type total remaining", nil)})
	return cached("model max_tokens stream temperature top_p top_k", fields{
		"messages":       list(object("role clear_at", fields{"content": textOr(list(block)), "output_config": output})),
		"system":         textOr(list(byType(fields{"text": text}))),
		"tools":          list(byType(fields{"": tool, "custom": tool})),
		"tool_choice":    object("type name disable_parallel_tool_use", nil),
		"thinking":       object("type budget_tokens display", fields{"block_binding": object("prefix_mismatch_behavior", nil)}),
		"output_config":  output,
		"stop_sequences": list(plain),
		"metadata":       object("user_id", nil),
		"service_tier":   only(`"auto"`, `"standard_only"`),
		"speed":          only(`"standard"`),
		// Not the provider's own compaction, whose tokens are counted apart.
		"context_management": object("", fields{"edits": list(byType(fields{
			"clear_thinking_20251015": object("type", fields{"keep": textOr(amount)}),
			"clear_tool_uses_20250919": object("type", fields{
				"trigger": amount, "keep": amount, "clear_at_least": amount, "exclude_tools": list(plain), "clear_tool_inputs": anything,
			}),
		}))}),
	})
}()

// passedBeta matches the betas that change only how the model reads and answers.
var passedBeta = regexp.MustCompile(`^(claude-code|interleaved-thinking|fine-grained-tool-streaming|context-management|effort|prompt-caching|` +
	`prompt-caching-scope|structured-outputs|token-counting|token-efficient-tools|advanced-tool-use|redact-thinking|task-budgets|` +
	`per-turn-control|thinking-[a-z-]+|mid-conversation-[a-z-]+)-[0-9-]{8,10}$`)

func addMessagesHeaders(to, from http.Header) {
	to.Set("Anthropic-Version", "2023-06-01")
	var betas []string
	for beta := range strings.SplitSeq(strings.Join(from.Values("Anthropic-Beta"), ","), ",") {
		if beta = strings.TrimSpace(beta); passedBeta.MatchString(beta) {
			betas = append(betas, beta)
		}
	}
	if betas != nil {
		to.Set("Anthropic-Beta", strings.Join(betas, ","))
	}
}

func readMessages(m *meter, event gjson.Result) {
	count := func(usage gjson.Result, final bool) {
		m.Input = max(m.Input, usage.Get("input_tokens").Int())
		m.Output = max(m.Output, usage.Get("output_tokens").Int())
		m.CacheRead = max(m.CacheRead, usage.Get("cache_read_input_tokens").Int())
		m.CacheWrite = max(m.CacheWrite, usage.Get("cache_creation_input_tokens").Int())
		m.counted = final && usage.Get("output_tokens").Int() > 0
	}
	switch event.Get("type").Str {
	case "message":
		count(event.Get("usage"), true)
		m.wrote(event.Get("content"))
	case "message_start":
		count(event.Get("message.usage"), false)
	case "content_block_delta":
		delta := event.Get("delta")
		m.wrote(delta.Get("text"), delta.Get("thinking"), delta.Get("partial_json"))
	case "message_delta":
		count(event.Get("usage"), true)
	case "message_stop":
		m.whole, m.over = true, true
	case "error":
		m.fail(event)
	}
}
