package relay

import "github.com/tidwall/gjson"

var chatBody = func() shape {
	part := byType(fields{
		"text": cached("type text", nil), "refusal": object("type refusal", nil),
		"image_url": cached("type", fields{"image_url": object("detail", fields{"url": dataURL})}),
		"file":      cached("type", fields{"file": object("filename", fields{"file_data": dataURL})}),
	})
	signature := object("", fields{"google": object("thought_signature", nil)})
	call := object("id index type", fields{"function": object("name arguments", nil), "custom": object("name input", nil), "extra_content": signature})
	tool := byType(fields{
		"function": cached("type", fields{"function": object("name description strict", fields{"parameters": anything})}),
		"custom":   cached("type", fields{"custom": object("name description", fields{"format": anything})}),
	})
	return cached(`model stream max_tokens max_completion_tokens temperature top_p top_k min_p seed frequency_penalty presence_penalty repetition_penalty
		parallel_tool_calls reasoning_effort verbosity user safety_identifier prompt_cache_key prompt_cache_retention enable_thinking`, fields{
		"messages": list(cached("role name tool_call_id refusal reasoning reasoning_content reasoning_text", fields{
			"content": textOr(list(part)), "tool_calls": list(call), "reasoning_details": list(object("type id index format text summary data signature", nil)),
		})),
		"tools":           list(tool),
		"tool_choice":     textOr(byType(fields{"function": object("type", fields{"function": object("name", nil)})})),
		"response_format": object("type", fields{"json_schema": object("name description strict", fields{"schema": anything})}),
		"stream_options":  object("include_usage include_obfuscation", nil),
		"stop":            textOr(list(plain)),
		"reasoning":       object("effort max_tokens enabled exclude summary", nil),
		"thinking":        object("type budget_tokens clear_thinking", nil),
		"usage":           object("include", nil),
		"n":               only("1"),
		"store":           only("false"),
		"service_tier":    usualTier,

		"chat_template_kwargs": object("enable_thinking preserve_thinking", nil),
	})
}()

// usualTier is the one that the prices are for.
var usualTier = only(`"auto"`, `"default"`)

// settleChat asks for the count, which a stream otherwise lacks.
func settleChat(body gjson.Result) map[string]string {
	if body.Get("stream").Bool() {
		return map[string]string{"stream": "true", "stream_options": `{"include_usage":true}`}
	}
	return nil
}

func readChat(m *meter, event gjson.Result) {
	usage := event.Get("usage")
	m.count(usage.Get("prompt_tokens"), usage.Get("completion_tokens"), usage.Get("prompt_tokens_details"))
	if event.Get("error").Type != gjson.Null {
		m.fail(event)
	}
	for _, choice := range event.Get("choices").Array() {
		delta := choice.Get("delta")
		m.wrote(choice.Get("message"), delta.Get("content"), delta.Get("refusal"), delta.Get("reasoning"), delta.Get("reasoning_content"))
		for _, call := range delta.Get("tool_calls").Array() {
			m.wrote(call.Get("function.arguments"), call.Get("custom.input"))
		}
		switch choice.Get("finish_reason").Str {
		case "":
		case "error", "abort":
			m.fail(event)
		default:
			m.whole = true
		}
	}
}
