package relay

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Each item must hold its own content. One that has only an ID stands for something in the operator's account.
var responsesBody = func() shape {
	text := object("type text", nil)
	parts := textOr(list(byType(fields{
		"input_text": text, "refusal": object("type refusal", nil),
		"output_text": object("type text", fields{"annotations": anything, "logprobs": anything}),
		"input_image": object("type detail", fields{"image_url": dataURL}),
		"input_file":  object("type filename detail", fields{"file_data": dataURL}),
	})))
	function := object("type name description strict defer_loading", fields{"parameters": anything, "output_schema": anything})
	custom := object("type name description defer_loading", fields{"format": object("type syntax definition", nil)})
	tools := list(byType(fields{
		"function": function, "custom": custom,
		"namespace":   object("type name description", fields{"tools": list(byType(fields{"function": function, "custom": custom}))}),
		"tool_search": needing(object("type description", fields{"parameters": anything, "execution": only(`"client"`)}), "execution"),
	}))
	message := needing(object("type id role status phase encrypted_content", fields{"content": parts}), "content")
	output := needing(object("type id call_id name namespace status", fields{"output": parts}), "output")
	item := byType(fields{
		"": message, "message": message, "function_call_output": output, "custom_tool_call_output": output,
		"function_call":      needing(object("type id call_id name namespace arguments status encrypted_content", fields{"encrypted_function_args": list(plain)}), "arguments"),
		"custom_tool_call":   needing(object("type id call_id name namespace input status encrypted_content", nil), "input"),
		"tool_search_call":   needing(object("type id call_id execution status encrypted_content", fields{"arguments": anything}), "arguments"),
		"tool_search_output": needing(object("type id call_id execution status", fields{"tools": tools}), "tools"),
		"additional_tools":   needing(object("type id role", fields{"tools": tools}), "tools"),
		"agent_message": needing(object("type id author recipient", fields{
			"content": list(byType(fields{"input_text": text, "encrypted_content": object("type encrypted_content", nil)})),
		}), "content"),
		"reasoning": needing(object("type id status encrypted_content format signature", fields{"summary": list(text), "content": list(text)}),
			"encrypted_content", "content"),
	})
	return object(`model instructions stream max_output_tokens temperature top_p parallel_tool_calls truncation user safety_identifier
		prompt_cache_key prompt_cache_retention`, fields{
		"input":          textOr(list(item)),
		"tools":          tools,
		"tool_choice":    textOr(byType(fields{"function": object("type name", nil), "custom": object("type name", nil)})),
		"reasoning":      object("effort summary context", nil),
		"text":           object("verbosity", fields{"format": object("type name description strict", fields{"schema": anything})}),
		"include":        list(only(`"reasoning.encrypted_content"`)),
		"stream_options": object("include_obfuscation", nil),
		"store":          only("false"),
		"background":     only("false"),
		"service_tier":   usualTier,

		"client_metadata": anything,
	})
}()

// settleResponses keeps the provider from storing the conversation, as it would unasked.
func settleResponses(gjson.Result) map[string]string { return map[string]string{"store": "false"} }

func readResponses(m *meter, event gjson.Result) {
	kind, response := event.Get("type").Str, event.Get("response")
	if kind == "" {
		response = event // it is not streamed
		m.wrote(event.Get("output"))
	}
	usage := response.Get("usage")
	m.count(usage.Get("input_tokens"), usage.Get("output_tokens"), usage.Get("input_tokens_details"))
	switch {
	case kind == "error":
		m.fail(event)
	case kind == "response.failed" || response.Get("error").Type != gjson.Null:
		m.fail(response.Get("error"))
	case kind == "response.completed" || kind == "response.incomplete":
		m.whole, m.over = true, true
	case strings.HasSuffix(kind, ".delta"):
		m.wrote(event.Get("delta"))
	}
}
