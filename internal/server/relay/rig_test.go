package relay

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/server/model"
)

const (
	realKey = "sk-real/0123456789abcdef"

	messagesPath, chatPath, responsesPath = "/v1/messages", "/v1/chat/completions", "/v1/responses"
)

type passed struct {
	path, body string
	header     http.Header
}

// rig is a relay to a provider on loopback. A token costs a thousand units.
type rig struct {
	*Relay
	t        *testing.T
	outcomes chan Outcome

	mu      sync.Mutex
	passed  []passed
	refusal error
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newRig's model is the one that is served at a path, and is named claude-m there.
func newRig(t *testing.T, path string, provider http.HandlerFunc) *rig {
	t.Helper()
	r := &rig{t: t, outcomes: make(chan Outcome, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		r.passed = append(r.passed, passed{request.URL.RequestURI(), string(body), request.Header})
		r.mu.Unlock()
		provider(w, request)
	}))
	t.Cleanup(server.Close)
	env := map[string]string{"ANTHROPIC_BASE_URL": server.URL, "ANTHROPIC_API_KEY": realKey, "OPENAI_BASE_URL": server.URL + "/v1", "OPENAI_API_KEY": realKey}
	id := "openai/claude-m"
	if path == messagesPath {
		id = "claude-m"
	}
	price := &model.PriceConfig{Input: new(1.0), Output: new(1.0), CacheRead: new(1.0), CacheWrite: new(1.0)}
	models, err := model.New(model.Config{Catalog: map[string]model.CatalogConfig{id: {Price: price}}}, t.TempDir(), func(name string) string { return env[name] })
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r.Relay, err = Start(listener, Options{Models: models, Model: id, Begin: func(context.Context) (func(Outcome), error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return func(o Outcome) { r.outcomes <- o }, r.refusal
	}})
	must(t, err)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) seen() []passed {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.passed
}

// open sends a request with the placeholder. header is names and values in turn.
func (r *rig) open(ctx context.Context, method, path, body string, header ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.BaseURL()+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+r.Key())
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
}

type answered struct {
	status int
	header http.Header
	body   string
	// cut is set if the answer has not ended in order.
	cut bool
}

func (r *rig) post(path, body string, header ...string) answered {
	r.t.Helper()
	response, err := r.open(r.t.Context(), http.MethodPost, path, body, header...)
	must(r.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return answered{response.StatusCode, response.Header, string(data), err != nil}
}

// asking returns a body for the session's model, with more fields.
func asking(fields string) string { return `{"model":"claude-m",` + fields + `}` }

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// answering gives a stream if the text is one, and otherwise JSON.
func answering(status int, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); strings.HasPrefix(text, "data:") {
			w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		}
		w.Header().Set("Openai-Organization", realKey)
		w.Header().Set("Retry-After", "7")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, text)
		_ = http.NewResponseController(w).Flush()
	}
}
