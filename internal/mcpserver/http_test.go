package mcpserver

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestIdleSessionEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{})
		endpoint := s.endpoint()
		post := func(session, body string) *httptest.ResponseRecorder {
			r := httptest.NewRequest(http.MethodPost, Path, strings.NewReader(body))
			r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session}}
			out := httptest.NewRecorder()
			endpoint.ServeHTTP(out, r)
			return out
		}
		const hello = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`
		session := post("", hello).Header().Get("Mcp-Session-Id")
		for _, step := range []struct {
			pause time.Duration
			want  int
		}{{idleLimit - time.Second, http.StatusOK}, {idleLimit - time.Second, http.StatusOK}, {idleLimit + time.Second, http.StatusNotFound}} {
			time.Sleep(step.pause) // on the test's own clock
			if got := post(session, `{"jsonrpc":"2.0","id":2,"method":"ping"}`); got.Code != step.want {
				t.Fatalf("after %s, a ping got %d %s, want %d", step.pause, got.Code, got.Body, step.want)
			}
		}
		if left := slices.Collect(s.mcp.Sessions()); len(left) > 0 {
			t.Errorf("%d sessions are left", len(left))
		}
	})
}

func TestOnlyLoopbackIsLoopback(t *testing.T) {
	for host, want := range map[string]bool{
		"127.0.0.1": true, "127.0.0.2": true, "::1": true, "localhost": true,
		"": false, "0.0.0.0": false, "::": false, "10.0.0.1": false, "localhost.test": false, "127.0.0.1.test": false,
	} {
		if isLoopback(host) != want {
			t.Errorf("isLoopback(%q) is %t", host, !want)
		}
	}
}
