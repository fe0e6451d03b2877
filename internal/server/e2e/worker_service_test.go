package e2e

import (
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/servertest"
)

// oddService gives out one item for each session, whose history has one call. It answers as the SDK says that the hosted one does.
func oddService(t *testing.T, sessions map[string]string) (url string, results, stops chan string) {
	t.Helper()
	queue := make(chan string, len(sessions))
	results, stops = make(chan string, len(sessions)), make(chan string, len(sessions))
	for id := range sessions {
		queue <- id
	}
	mux := http.NewServeMux()
	answer := func(pattern string, body func(*http.Request) string) {
		mux.HandleFunc(pattern, func(out http.ResponseWriter, in *http.Request) {
			out.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(out, body(in))
		})
	}
	answer("GET /v1/environments/env/work/poll", func(*http.Request) string {
		select {
		case id := <-queue:
			return fmt.Sprintf(`{"id":"work%x","data":{"type":"session","id":%[1]q}}`, id)
		default:
			return "null"
		}
	})
	answer("POST /v1/environments/env/work/{id}/{verb}", func(*http.Request) string { return `{"state":"active","lease_extended":true,"ttl_seconds":600}` })
	mux.HandleFunc("POST /v1/environments/env/work/{id}/stop", func(out http.ResponseWriter, in *http.Request) {
		stops <- in.PathValue("id")
		out.WriteHeader(http.StatusNoContent)
	})
	answer("GET /v1/sessions/{id}", func(in *http.Request) string { return sessions[in.PathValue("id")] })
	answer("GET /v1/sessions/{id}/events", func(*http.Request) string {
		return `{"data":[{"id":"call","type":"agent.tool_use","name":"bash","input":{"command":"echo ran"}}]}`
	})
	mux.HandleFunc("GET /v1/sessions/{id}/events/stream", func(out http.ResponseWriter, in *http.Request) {
		out.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(out).Flush()
		<-in.Context().Done()
	})
	answer("POST /v1/sessions/{id}/events", func(in *http.Request) string {
		body, _ := io.ReadAll(in.Body)
		results <- in.PathValue("id") + " " + string(body)
		return "{}"
	})
	answer("GET /v1/skills/{skill}/versions/{version}", func(*http.Request) string { return `{"id":"v","name":"../../stray"}` })
	mux.HandleFunc("GET /v1/skills/{skill}/versions/{version}/content", func(out http.ResponseWriter, _ *http.Request) {
		archive := zip.NewWriter(out)
		for _, name := range []string{"SKILL.md", "../../../stray"} {
			file, _ := archive.Create(name)
			_, _ = io.WriteString(file, "---\nname: odd\ndescription: Odd.\n---\n")
		}
		_ = archive.Close()
	})
	service := httptest.NewServer(mux)
	t.Cleanup(service.Close)
	return service.URL, results, stops
}

func TestTheServiceChoosesNoPathOnAWorker(t *testing.T) {
	t.Parallel()
	r := prepare(t, servertest.Options{})
	url, results, stops := oddService(t, map[string]string{
		"../../stray": `{}`,
		"memory":      fmt.Sprintf(`{"resources":[{"type":"memory_store","mount_path":%q}]}`, r.Dir+"/stray"),
		"skill":       `{"agent":{"skills":[{"type":"custom","skill_id":"odd","version":"latest"}]}}`,
	})
	r.startWorker(url, "env", "an-environments-key")
	soon(t, "each is dealt with", func() bool { return len(results) == 2 && len(stops) == 1 })
	for range 2 {
		session, result, _ := strings.Cut(<-results, " ")
		for _, want := range map[string][]string{"memory": {"mounts none", `"is_error":true`}, "skill": {`"ran`, "the skill odd is missing"}}[session] {
			wantTexts(t, []string{result}, want)
		}
	}
	must(t, filepath.WalkDir(r.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Name() == "stray" {
			t.Errorf("the worker has made %s", path)
		}
		return nil
	}))
}

func TestAWorkerSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	keepOnSQLite(t)
	r := serve(t, servertest.Options{})
	lends := filepath.Join(r.Dir, "lends.toml")
	must(t, os.WriteFile(lends, []byte("[files]\nwrite = ['/srv']\n"), 0o600))
	for flags, want := range map[string]string{
		"":                  "status 401",
		"--policy " + lends: "files.write cannot be set",
		"--policy=":         "--policy takes one file",
		"--network ask":     "nobody to ask",
		"--allow http://a":  "--allow",
		"--sessions 0":      "--sessions",
		"--data " + r.Data:  "holds a server's data",
	} {
		w := r.startWorker(r.URL, "env", "an-unknown-key", strings.Fields(flags)...)
		if err := w.wait(); err == nil || !strings.Contains(w.log(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}
