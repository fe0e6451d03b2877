package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/objects/objectstest"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/store/pgtest"
)

// survey describes all that a directory holds.
func survey(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			if found[path] = fmt.Sprint(info.Mode(), info.ModTime()); info.Mode().IsRegular() {
				data, _ := os.ReadFile(path)
				found[path] += fmt.Sprint(sha256.Sum256(data))
			}
		}
		return err
	}))
	return found
}

func TestAnInstallationMovesToPostgreSQLWhole(t *testing.T) {
	t.Parallel()
	installation := servertest.NewInstallation(t)
	keepOnSQLite(t)
	old := serveWorlds(t)
	tenant := old.key("lab", "admin")
	worlds := map[string]world{old.Key: old.newWorld(old.Key, "default"), tenant: old.newWorld(tenant, "lab")}
	w := worlds[old.Key]
	old.runInWorld(w, "echo kept-$((6*7)) >note; ln -s note link; echo home-$((6*7)) >~/note; echo out >/mnt/session/outputs/out", "session.status_idle")
	const once = `{"display_name": "once"}`
	made := old.do(old.Key, "POST", "/v1/vaults", once, "Idempotency-Key", "odd \xff")
	paths := []string{
		"/v1/agents", "/v1/environments", "/v1/files", "/v1/files/{file_id}/content", "/v1/skills/{skill_id}/versions/{version}/content", "/v1/vaults?limit=1",
		"/v1/vaults/{vault_id}/credentials", "/v1/sessions/{session_id}/events", "/v1/sessions/{session_id}/resources", "/v1/paddock/keys",
	}
	answers := map[string]string{}
	for key, w := range worlds {
		for _, path := range paths {
			answers[key+path] = old.do(key, "GET", w.fill(path), "").Body
		}
	}

	options := old.Options
	options.Installation = installation
	moving := prepare(t, options)
	moving.Data = old.Data
	moving.wantRefusal("another paddockd is using it", "migrate")
	old.Kill() // which leaves the last commits in the log
	old.wantRefusal("no database is named", "migrate")
	old.wantRefusal("name that in vault.key_file", "migrate", "--database", installation.Database)
	moving.wantRefusal("own key is in "+old.Data, "migrate")
	key, err := os.ReadFile(filepath.Join(old.Data, "master.key"))
	must(t, err)
	installation.MasterKey += string(key)

	blobs, _ := filepath.Glob(old.Data + "/blobs/lab/*")
	must(t, os.Rename(blobs[0], blobs[0]+".away"))
	moving.wantRefusal("cannot move a file of the workspace lab", "migrate")
	must(t, os.WriteFile(blobs[0], []byte("cut"), 0o600))
	moving.wantRefusal("bytes that the database knows of", "migrate")
	must(t, os.Rename(blobs[0]+".away", blobs[0]))

	before := survey(t, old.Data)
	_, err = moving.Run("migrate")
	must(t, err)
	moving.wantRefusal("the database is not empty", "migrate")
	if !maps.Equal(before, survey(t, old.Data)) {
		t.Error("the data directory has changed")
	}

	moved := prepare(t, options)
	moved.Key = old.Key
	if moved.start(); moved.Key != old.Key {
		t.Fatal("it has made a first key")
	}
	for key, w := range worlds {
		for _, path := range paths {
			wantStatus(t, moved.do(key, "GET", w.fill(path), ""), 200, answers[key+path])
		}
	}
	wantStatus(t, moved.do(old.Key, "POST", "/v1/vaults", once, "Idempotency-Key", "odd \xff"), 200, made.Body)
	newest := moved.ok("POST", "/v1/vaults", `{"display_name": "newest"}`)["id"].(string)
	wantStatus(t, moved.do(old.Key, "GET", "/v1/vaults?limit=1", ""), 200, newest)
	// It fails if the token cannot be decrypted.
	moved.ok("POST", w.fill("/v1/vaults/{vault_id}/credentials/{credential_id}/mcp_oauth_validate"), "")

	// The old directory still serves by itself, also after a replica has used it.
	moving.start()
	must(t, moving.Stop())
	old.start()
	wantStatus(t, old.do(old.Key, "GET", "/v1/vaults/"+newest, ""), 404, "")
	for _, server := range []*rig{moved, old} {
		if _, events := server.runInWorld(w, "cat link ~/note /mnt/session/uploads/*", "session.status_idle"); !strings.Contains(events, `kept-42\nhome-42\nof-default`) {
			t.Errorf("got %s", events)
		}
	}
}

func TestATurnGoesOnAfterAMove(t *testing.T) {
	t.Parallel()
	installation := &servertest.Installation{Database: pgtest.URL(t), Storage: objectstest.Directory(t).TOML()}
	keepOnSQLite(t)
	s := newStage(t, "")
	d := s.talk(withBuiltins)
	script := d.play(scripted.Bash("echo once >>count"), scripted.Wait("reply"), scripted.Bash("cat count"))
	soon(t, "the model is asked again", func() bool { return s.model.Waiting("reply") == 1 })
	s.Kill()
	key, err := os.ReadFile(filepath.Join(s.Data, "master.key"))
	must(t, err)
	installation.MasterKey, s.Installation = string(key), installation
	_, err = s.Run("migrate")
	must(t, err)

	s.Data += "-of-a-replica"
	s.model.Open("reply")
	s.start()
	d.listen()
	d.idle("end_turn")
	if results := s.shown(script).Results(); len(results) != 2 || strings.Count(results[1], "once") != 1 {
		t.Errorf("got %q", results)
	}
}
