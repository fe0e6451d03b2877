package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/server/servertest"
)

func TestNoRouteIgnoresWhatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	r := serveWorlds(t)
	w := r.newWorld(r.Key, "default")
	for _, request := range everyRoute {
		method, rest, _ := strings.Cut(w.fill(request), " ")
		path, body, _ := strings.Cut(rest, " ")
		bare, _, _ := strings.Cut(path, "?")
		bad := []string{bare + "?stray=1 " + body}
		switch {
		case body == "" || body == "{}":
			bad = append(bad, path+` {"stray": 1}`)
		case strings.HasPrefix(body, formBoundary):
			bad = append(bad, path+" "+formBoundary+"\r\nContent-Disposition: form-data; name=\"stray\"\r\n\r\n1\r\n"+body)
		default:
			// Into each object, however deep, whose keys are not the client's own.
			for i := range body {
				if body[i] == '{' && !strings.HasSuffix(body[:i], `"metadata": `) {
					bad = append(bad, path+" "+body[:i+1]+`"stray": 1, `+body[i+1:])
				}
			}
		}
		for _, rest := range bad {
			if got := r.try(r.Key, method+" "+rest); got.Status != 400 || !strings.Contains(got.Body, "stray") {
				t.Errorf("%s %s: got %d %s", method, rest, got.Status, got.Body)
			}
		}
	}
}

func TestABodyThatIsTooLargeGetsA413(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{})
	key := r.key("default", "operator")
	send := func(route, rest string) (got servertest.Response) {
		conn, err := net.Dial("tcp", strings.TrimPrefix(r.URL, "http://"))
		must(t, err)
		defer conn.Close()
		go func() { _, _ = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: a\r\nX-Api-Key: %s\r\n%s", route, key, rest) }()
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		body, _ := io.ReadAll(response.Body)
		return servertest.Response{Status: response.StatusCode, Body: string(body)}
	}
	for name := range r.description().routes {
		if strings.Contains(name, " /v1/") {
			wantStatus(t, send(placeholder.ReplaceAllString(name, "a"), "Content-Length: 99999999999\r\n\r\n"), 413, "request_too_large")
		}
	}
	for size, status := range map[int]int{4 << 20: 200, 4<<20 + 1: 413} {
		unannounced := fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n{}%s\r\n0\r\n\r\n", size, strings.Repeat(" ", size-2))
		wantStatus(t, send("POST /v1/paddock/keys", unannounced), status, "")
	}
}

func TestAnIdempotencyKeyTakesEffectOnce(t *testing.T) {
	t.Parallel()
	r := serveWorlds(t)
	w := r.newWorld(r.Key, "default")
	creates := regexp.MustCompile(`^POST \S*/(agents|environments|vaults|credentials|files|skills|versions|sessions|events|resources) `)
	first := map[string]string{}
	for i, request := range everyRoute {
		if !creates.MatchString(request) {
			continue
		}
		var answers [4]servertest.Response
		var sending sync.WaitGroup
		for j := range answers {
			sending.Go(func() { answers[j] = r.try(r.Key, w.fill(request), "Idempotency-Key", fmt.Sprint(i)) })
		}
		sending.Wait()
		first[request] = answers[0].Body
		for _, answer := range answers {
			wantStatus(t, answer, 200, first[request])
		}
	}
	r.Kill()
	r.start()
	for i, request := range everyRoute {
		if first[request] != "" {
			wantStatus(t, r.try(r.Key, w.fill(request), "Idempotency-Key", fmt.Sprint(i)), 200, first[request])
			wantStatus(t, r.try(r.Key, `POST /v1/vaults {"display_name": "a third"}`, "Idempotency-Key", fmt.Sprint(i)), 409, "Idempotency-Key")
		}
	}
	for path, want := range map[string]int{
		"/v1/agents": 5, "/v1/environments": 5, "/v1/vaults": 2, "/v1/vaults/{vault_id}/credentials": 2, "/v1/skills": 2, "/v1/skills/{skill_id}/versions": 3,
		"/v1/sessions": 9, "/v1/sessions/{session_id}/resources": 2, "/v1/sessions/{session_id}/events?types=user.message": 1,
	} {
		if got := r.ok("GET", w.fill(path), "")["data"].([]any); len(got) != want {
			t.Errorf("%s has %d, want %d", path, len(got), want)
		}
	}

	// A failure leaves the key unused, and each workspace has keys of its own.
	wantStatus(t, r.try(r.Key, "POST /v1/vaults {}", "Idempotency-Key", "shared"), 400, "display_name")
	ids := map[string]bool{}
	for _, key := range []string{r.Key, r.key("other", "member")} {
		var vault struct{ ID string }
		must(t, json.Unmarshal([]byte(r.try(key, `POST /v1/vaults {"display_name": "a"}`, "Idempotency-Key", "shared").Body), &vault))
		ids[vault.ID] = true
	}
	if len(ids) != 2 || ids[""] {
		t.Errorf("got %v", ids)
	}
}
