package model

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestRefusalsAreClassifiedAndHoldNoKey(t *testing.T) {
	for _, test := range []struct {
		status int
		body   string
		fault  Fault
	}{
		{429, `{"error":{"type":"rate_limit_error","message":"slow down, KEY"}}`, RateLimited},
		{429, `{"error":{"code":"insufficient_quota","message":"KEY"}}`, Billing},
		{400, `{"error":{"message":"Your credit balance is too low"}}`, Billing},
		{402, ``, Billing},
		{401, `{"error":{"message":"Incorrect key sk-test-01***89"}}`, Authentication},
		{403, `{"error":"KEY may not"}`, Authentication},
		{400, `{"error":{"message":"prompt is too long: 9 tokens > 8 maximum"}}`, ContextSize},
		{400, `{"error":{"code":"context_length_exceeded","message":"no"}}`, ContextSize},
		{400, `{"object":"error","message":"This model's maximum context length is 8 tokens","code":400}`, ContextSize},
		{413, `<html>`, ContextSize},
		{400, `{"error":{"message":"bad image"}}`, Malformed},
		{404, `404 page not found`, Malformed},
		{529, `{"error":{"type":"overloaded_error"}}`, Overloaded},
		{502, `<html>KEY`, Overloaded},
		{307, ``, Malformed},
		{200, `<html>KEY`, Broken},
	} {
		var posts atomic.Int32
		m := modelsAt(t, listen(t, func(out http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				posts.Add(1)
			}
			out.Header().Set("Retry-After", "7")
			out.Header().Set("Location", "/elsewhere")
			out.WriteHeader(test.status)
			_, _ = fmt.Fprint(out, strings.ReplaceAll(test.body, "KEY", testKey))
		}), "providers.openai.api = 'responses'")
		for _, id := range []string{opus, "openai/m", "vllm/m"} {
			reply, err := m.Stream(t.Context(), ask(id, "hello"))
			failure := wantFault(t, err, test.fault)
			wantIn(t, failure, "NO sk-test")
			if posts.Swap(0) != 1 || reply.Usage.Total() != 0 || test.fault == RateLimited && failure.RetryAfter != 7*time.Second {
				t.Errorf("%s, %+v: got %+v and %#v, or not one request", id, test, reply, failure)
			}
		}
	}
}

func TestErrorsInsideAStream(t *testing.T) {
	for _, test := range []struct {
		id, event string
		fault     Fault
	}{
		{opus, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, Overloaded},
		{opus, `{"type":"error","error":{"type":"rate_limit_error","message":"no"}}`, RateLimited},
		{opus, `{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, Broken},
		{"vllm/m", `{"error":{"code":402,"message":"no"}}`, Billing},
		{"vllm/m", finish("error"), Overloaded},
		{"vllm/m", chunk(`{"content":"half"}`), Broken},
		{"vllm/m", `{"choices":`, Broken},
		{"openai/m", `{"type":"response.failed","response":{"error":{"code":"context_length_exceeded"}}}`, ContextSize},
		{"openai/m", `{"type":"error","code":"rate_limit_exceeded"}`, RateLimited},
	} {
		t.Run(test.event, func(t *testing.T) {
			url, _ := replay(t, test.event)
			_, err := modelsAt(t, url, "providers.openai.api = 'responses'").Stream(t.Context(), ask(test.id, "hello"))
			wantIn(t, wantFault(t, err, test.fault), "NO "+url)
		})
	}
}
