package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
)

// openLines opens the stream of a world's session.
func (r *rig) openLines(key string, w world) *bufio.Reader {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	r.t.Cleanup(cancel)
	response, err := r.Open(ctx, key, "GET", w.fill("/v1/sessions/{session_id}/events/stream"), "")
	if must(r.t, err); response.StatusCode != 200 {
		r.t.Fatalf("got %s", response.Status)
	}
	return bufio.NewReader(response.Body)
}

// linesUntil reads a stream up to an event of a type.
func (r *rig) linesUntil(lines *bufio.Reader, event string) (all string) {
	r.t.Helper()
	for !strings.HasSuffix(all, "event: "+event+"\n") {
		line, err := lines.ReadString('\n')
		if all += line; err != nil {
			r.t.Fatalf("got %v before %s, after\n%s", err, event, all)
		}
	}
	return all
}

// runInWorld has the world's session run a command, and returns its stream after an event of a type, and what came before.
func (r *rig) runInWorld(w world, command, event string) (*bufio.Reader, string) {
	r.t.Helper()
	r.ok("POST", w.fill("/v1/sessions/{session_id}"), `{"agent": {"tools": [{"type": "agent_toolset_20260401"}]}}`)
	lines := r.openLines(r.Key, w)
	r.ok("POST", w.fill("/v1/sessions/{session_id}/events"),
		fmt.Sprintf(`{"events": [{"type": "user.message", "content": [{"type": "text", "text": %q}]}]}`, scripted.Script(scripted.Bash(command))))
	return lines, r.linesUntil(lines, event)
}

func TestRevokingAKeyEndsItsStreams(t *testing.T) {
	t.Parallel()
	r := serveWorlds(t)
	w := r.newWorld(r.Key, "default")
	byCommand, byRoute := r.key("default", "read-only"), r.ok("POST", "/v1/paddock/keys", "{}")
	kept, ended := r.openLines(r.Key, w), []*bufio.Reader{r.openLines(byCommand, w), r.openLines(byRoute["key"].(string), w)}
	wantStatus(t, r.do("", "GET", "/metrics", ""), 200, "paddockd_http_streams 3")
	_, err := r.Run("keys", "revoke", byCommand)
	must(t, err)
	r.ok("POST", fmt.Sprintf("/v1/paddock/keys/%s/revoke", byRoute["id"]), "")
	for _, lines := range ended {
		_, err := io.ReadAll(lines)
		must(t, err)
	}
	wantStatus(t, r.do("", "GET", "/metrics", ""), 200, "paddockd_http_streams 1")
	r.ok("POST", w.fill("/v1/sessions/{session_id}"), `{"title": "still heard"}`)
	r.linesUntil(kept, "session.updated")
}

func TestAStopLetsACallEndAndThenEndsTheStreams(t *testing.T) {
	t.Parallel()
	r := serveWorlds(t)
	r.Config = "limits.shutdown = '100s'\n" + r.Config
	must(t, r.Stop())
	r.start()
	w := r.newWorld(r.Key, "default")
	lines, _ := r.runInWorld(w, "touch began; until test -e go; do sleep 0.05; done; echo settled-$((6*7))", "agent.tool_use")
	workspace := filepath.Join(r.sessionDir(w["{session_id}"]), "workspace")
	soon(t, "the command has begun", func() bool { _, err := os.Stat(workspace + "/began"); return err == nil })
	stopped := make(chan error, 1)
	go func() { stopped <- r.Stop() }()
	soon(t, "the server is stopping", func() bool { return r.do("", "GET", "/health", "").Status == 503 })
	wantStatus(t, r.do(r.Key, "POST", "/v1/vaults", `{"display_name": "late"}`), 503, "stopping")
	must(t, os.WriteFile(workspace+"/go", nil, 0o600))
	if rest, err := io.ReadAll(lines); err != nil || !strings.Contains(string(rest), "settled-42") {
		t.Errorf("got %v after\n%s", err, rest)
	}
	must(t, <-stopped)
}

func TestABackupOfAServedDirectoryServesElsewhere(t *testing.T) {
	t.Parallel()
	keepOnSQLite(t)
	r := serveWorlds(t)
	w := r.newWorld(r.Key, "default")
	r.runInWorld(w, "echo kept-$((6*7)) >note; ln -s note link; echo home-$((6*7)) >~/note", "session.status_idle")
	archive := filepath.Join(r.Dir, "backup.tar.gz")
	_, err := r.Run("backup", archive)
	must(t, err)
	r.wantRefusal("exists", "backup", archive)
	r.wantRefusal("in the data directory", "backup", filepath.Join(r.Data, "backup.tar.gz"))
	r.wantRefusal("another paddockd is using it", "restore", archive, "--replace")
	later := "/v1/vaults/" + r.ok("POST", "/v1/vaults", `{"display_name": "later"}`)["id"].(string)

	copied := prepare(t, r.Options)
	_, err = copied.Run("restore", archive)
	must(t, err)
	copied.Key = r.Key
	copied.start()
	wantStatus(t, copied.do(r.Key, "GET", later, ""), 404, "")
	for _, path := range []string{"/v1/files/{file_id}/content", "/v1/skills/{skill_id}/versions/{version}/content", "/v1/vaults/{vault_id}/credentials", "/v1/sessions/{session_id}/events"} {
		wantStatus(t, copied.do(r.Key, "GET", w.fill(path), ""), 200, r.do(r.Key, "GET", w.fill(path), "").Body)
	}
	// It fails if the token cannot be decrypted.
	copied.ok("POST", w.fill("/v1/vaults/{vault_id}/credentials/{credential_id}/mcp_oauth_validate"), "")

	must(t, r.Stop())
	r.wantRefusal("--replace", "restore", archive)
	_, err = r.Run("restore", archive, "--replace")
	must(t, err)
	r.start()
	wantStatus(t, r.do(r.Key, "GET", later, ""), 404, "")
	for _, server := range []*rig{r, copied} {
		if _, events := server.runInWorld(w, "cat link ~/note /mnt/session/uploads/*", "session.status_idle"); !strings.Contains(events, `kept-42\nhome-42\nof-default`) {
			t.Errorf("got %s", events)
		}
	}
}

func TestAnUnfinishedRestoreIsNotServed(t *testing.T) {
	t.Parallel()
	keepOnSQLite(t)
	r := prepare(t, servertest.Options{})
	key, archive := r.key("default", "member"), filepath.Join(r.Dir, "backup.tar.gz")
	_, err := r.Run("backup", archive)
	must(t, err)
	must(t, os.Rename(filepath.Join(r.Data, "paddockd.db"), filepath.Join(r.Data, "restoring")))
	r.wantRefusal("has not finished", "serve", "--listen", "127.0.0.1:0")
	_, err = r.Run("restore", archive, "--replace")
	must(t, err)
	r.start()
	wantStatus(t, r.do(key, "GET", "/v1/paddock/me", ""), 200, "")
}
