package model

import (
	"slices"
	"strings"
)

func (a *attempt) chatBody(e *exchange) object {
	body := object{"model": e.name, "messages": a.chatMessages(e), "stream_options": object{"include_usage": true}}
	if len(e.Tools) > 0 {
		var tools []object
		for _, tool := range e.Tools {
			tools = append(tools, object{"type": "function", "function": object{"name": shortName(tool.Name), "description": tool.Description, "parameters": tool.Schema}})
		}
		if body["tools"] = tools; e.NoCalls {
			body["tool_choice"] = "none"
		}
	}
	if limit := "max_tokens"; e.info.limited || e.MostOutput > 0 {
		if a.provider.name == openAIName {
			limit = "max_completion_tokens"
		}
		body[limit] = e.mostOutput()
	}
	router := a.provider.name == openRouterName
	if effort := e.effort(); effort != "" && router {
		body["reasoning"] = object{"effort": effort}
	} else if effort != "" {
		body["reasoning_effort"] = effort
	}
	if router && strings.HasPrefix(e.name, "anthropic/") {
		body["cache_control"] = cacheMark
	}
	return body
}

func (a *attempt) chatMessages(e *exchange) (messages []object) {
	rounds := e.rounds()
	// Many chat templates take only one system message, at the start.
	if system := e.wholeSystem(rounds); system != "" {
		messages = append(messages, object{"role": "system", "content": system})
	}
	for _, r := range rounds {
		var user []content
		for _, result := range r.results {
			var texts []string
			for _, c := range a.resultContents(result) {
				if c.image == "" && c.file == "" {
					texts = append(texts, c.text)
					continue
				}
				// A tool's message can hold only text.
				texts = append(texts, "[An attachment follows.]")
				user = append(user, content{text: "Attached to the result of " + result.CallID + ":"}, c)
			}
			messages = append(messages, object{"role": "tool", "tool_call_id": result.CallID, "content": strings.Join(texts, "\n")})
		}
		if user = slices.Concat(user, a.contents(r.user)); user != nil {
			messages = append(messages, object{"role": "user", "content": chatContent(user)})
		}
		if r.reply != nil {
			messages = append(messages, chatReply(r.reply))
		}
	}
	return messages
}

func chatContent(all []content) any {
	var parts []object
	for _, c := range all {
		switch {
		case c.image != "":
			parts = append(parts, object{"type": "image_url", "image_url": object{"url": c.image}})
		case c.file != "":
			parts = append(parts, object{"type": "file", "file": object{"filename": c.name, "file_data": c.file}})
		case len(all) == 1:
			return c.text
		default:
			parts = append(parts, object{"type": "text", "text": c.text})
		}
	}
	return parts
}

func chatReply(parts []Part) object {
	message := object{"role": "assistant", "content": Message{Parts: parts}.Text()}
	var calls []object
	for _, part := range parts {
		switch call, thinking := part.Call, part.Thinking; {
		case call != nil:
			sent := object{"id": call.ID, "type": "function", "function": object{"name": shortName(call.Name), "arguments": string(call.Input)}}
			if call.Extra != nil {
				sent["extra_content"] = call.Extra
			}
			calls = append(calls, sent)
			message["tool_calls"] = calls
		case thinking == nil:
		case thinking.Details != nil:
			message["reasoning_details"] = thinking.Details
		case thinking.Field != "":
			message[thinking.Field] = thinking.Text
		}
	}
	return message
}
