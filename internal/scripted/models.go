package scripted

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// CallID marks the tool call, and so each request that holds its result.
const CallID = "call_scripted"

type object = map[string]any

func encode(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// shellTool returns the first of names that a request offers, or "" if there is
// none or it has been called. Agents also ask for titles and summaries, with no tools.
func shellTool(body string, names ...string) string {
	for _, name := range names {
		if strings.Contains(body, `"name":"`+name+`"`) && !strings.Contains(body, CallID) {
			return name
		}
	}
	return ""
}

func stream(out http.ResponseWriter, events ...object) {
	out.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if kind, ok := event["type"]; ok {
			_, _ = fmt.Fprintf(out, "event: %s\n", kind)
		}
		_, _ = fmt.Fprintf(out, "data: %s\n\n", encode(event))
	}
}

func (s *Server) anthropic(out http.ResponseWriter, body string) {
	block, delta, reason := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": Answer}, "end_turn"
	if tool := shellTool(body, "Bash", "bash"); tool != "" {
		block, reason = object{"type": "tool_use", "id": CallID, "name": tool, "input": object{}}, "tool_use"
		delta = object{"type": "input_json_delta", "partial_json": encode(object{"command": s.command, "description": "Do the task"})}
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	stream(out,
		object{"type": "message_start", "message": object{
			"id": "msg_" + reason, "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage,
		}},
		object{"type": "content_block_start", "index": 0, "content_block": block},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": usage},
		object{"type": "message_stop"},
	)
}

func (s *Server) openAI(out http.ResponseWriter, body string) {
	item := object{"type": "message", "id": "msg_1", "role": "assistant", "content": []any{object{"type": "output_text", "text": Answer}}}
	if tool := shellTool(body, "exec_command"); tool != "" {
		item = object{"type": "function_call", "call_id": CallID, "name": tool, "arguments": encode(object{"cmd": s.command, "yield_time_ms": 30000})}
	}
	stream(out,
		object{"type": "response.created", "response": object{"id": "resp_1"}},
		object{"type": "response.output_item.done", "output_index": 0, "item": item},
		object{"type": "response.completed", "response": object{
			"id": "resp_1", "usage": object{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2},
		}},
	)
}

func (s *Server) gemini(out http.ResponseWriter, body string) {
	part := object{"text": Answer}
	if tool := shellTool(body, "run_shell_command"); tool != "" {
		part = object{"functionCall": object{"id": CallID, "name": tool, "args": object{"command": s.command}}}
	}
	stream(out, object{"candidates": []any{object{"content": object{"role": "model", "parts": []any{part}}, "finishReason": "STOP"}}})
}
