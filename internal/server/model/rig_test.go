package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	opus    = "claude-opus-5-5"
	testKey = "sk-test-0123456789"
)

var bash = wire.Tool{Name: "bash", Description: "Runs a command.", Schema: json.RawMessage(`{"type":"object"}`)}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, text string, env map[string]string) (*Models, error) {
	t.Helper()
	var config Config
	must(t, toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&config))
	return New(config, t.TempDir(), func(name string) string { return env[name] })
}

// modelsAt puts every provider at one address, so that no test can reach a real one.
func modelsAt(t *testing.T, url, config string) *Models {
	t.Helper()
	env := map[string]string{}
	for name := range builtIn {
		env[strings.ToUpper(name)+"_BASE_URL"], env[strings.ToUpper(name)+"_API_KEY"] = url+"/v1", testKey
	}
	env["ANTHROPIC_BASE_URL"] = url
	m, err := load(t, config, env)
	must(t, err)
	return m
}

func startChat(t *testing.T) *scripted.Chat {
	t.Helper()
	chat, err := scripted.StartChat()
	must(t, err)
	t.Cleanup(func() { _ = chat.Close() })
	return chat
}

func listen(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// replay answers each POST with the same events, and passes on its body.
func replay(t *testing.T, events ...string) (url string, bodies chan string) {
	bodies = make(chan string, 10)
	return listen(t, func(out http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			http.NotFound(out, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		out.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			var tag wire.Tagged
			if _ = json.Unmarshal([]byte(event), &tag); tag.Type != "" {
				_, _ = fmt.Fprintf(out, "event: %s\n", tag.Type)
			}
			_, _ = fmt.Fprintf(out, "data: %s\n\n", event)
		}
	}), bodies
}

func ask(id, text string) Request {
	return Request{Model: wire.ModelConfig{ID: id}, Tools: []wire.Tool{bash}, Messages: []Message{NewMessage(User, wire.Text(text))}}
}

// answer adds a reply as it comes back from the store, and a result for each of its calls.
func answer(t *testing.T, request *Request, reply Reply, content ...wire.Block) {
	t.Helper()
	var stored Message
	must(t, json.Unmarshal([]byte(encode(reply.Message)), &stored))
	request.Messages = append(request.Messages, stored)
	for _, call := range stored.Calls() {
		request.Messages = append(request.Messages, Message{Role: User, Parts: []Part{{Result: &Result{CallID: call.ID, Content: content}}}})
	}
}

func encode(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func wantIn(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text, absent := strings.CutPrefix(part, "NO "); strings.Contains(fmt.Sprint(got), text) == absent {
			t.Errorf("want %s in:\n%v", part, got)
		}
	}
}

func wantFault(t *testing.T, err error, fault Fault) *Error {
	t.Helper()
	failure, _ := errors.AsType[*Error](err)
	if failure == nil || failure.Fault != fault {
		t.Fatalf("got %#v, want %s", err, fault)
	}
	return failure
}
