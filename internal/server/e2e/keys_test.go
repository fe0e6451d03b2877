package e2e

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/wire"
)

// wantNoCopy checks the log, the database and every file of the data directory.
func (r *rig) wantNoCopy(secrets ...string) {
	r.t.Helper()
	texts := map[string]string{"the log": r.Log(), "the database": r.stored()}
	must(r.t, filepath.WalkDir(r.Data, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			texts[path] = string(data)
		}
		return err
	}))
	for name, text := range texts {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				r.t.Errorf("%s holds %s", name, secret)
			}
		}
	}
}

// wantRefusal runs a command that must fail.
func (r *rig) wantRefusal(text string, args ...string) {
	r.t.Helper()
	// A replica may have logged that it has joined the others.
	refusal := regexp.MustCompile(`exit status 1\n(\{.*"level":"INFO".*\n)*paddockd: `)
	if out, err := r.Run(args...); err == nil || out != "" || !refusal.MatchString(err.Error()) || !strings.Contains(err.Error(), text) {
		r.t.Errorf("%q: got %q, %v\nwant a refusal with %q", args, out, err, text)
	}
}

func TestKeysFromTheCommandLine(t *testing.T) {
	t.Parallel()
	r := prepare(t, servertest.Options{})
	if r.Installation == nil {
		r.wantRefusal("holds no data", "keys", "list")
	}
	r.wantRefusal("role: must be", "keys", "create", "--role", "root")
	r.wantRefusal("cannot name a workspace", "keys", "create", "--workspace", "../up")
	early := r.key("default", "member")
	if r.start(); r.Key != "" {
		t.Error("a first key was made where there is one")
	}
	out, err := r.Run("keys", "create", "--workspace", "lab", "--role", "read-only", "--name", "two\nlines\x1b[2J")
	if must(t, err); !regexp.MustCompile(`^pdk_\w{52}\n$`).MatchString(out) {
		t.Fatalf("got %q", out)
	}
	late := strings.TrimSpace(out)
	wantStatus(t, r.do(early, "GET", "/v1/paddock/me", ""), 200, `"workspace":"default"`)
	wantStatus(t, r.do("", "GET", "/v1/paddock/me", "", "Authorization", "Bearer "+late), 200, `"role":"read-only"`)
	if table, err := r.Run("keys", "list"); err != nil || strings.Count(table, "\n") != 3 || strings.Contains(table, "\x1b") || strings.Contains(table, late) {
		t.Errorf("got %q, %v", table, err)
	}

	var listed []wire.APIKey
	out, err = r.Run("keys", "list", "--json", "--workspace", "lab")
	if err != nil || json.Unmarshal([]byte(out), &listed) != nil || len(listed) != 1 || !strings.HasPrefix(late, listed[0].Hint) {
		t.Fatalf("got %s, %v", out, err)
	}
	r.wantRefusal("no such key", "keys", "revoke", "apikey_other")
	for key, name := range map[string]string{late: listed[0].ID, early: early} {
		wantStatus(t, r.do(key, "GET", "/v1/paddock/me", ""), 200, "")
		_, err := r.Run("keys", "revoke", name)
		must(t, err)
		wantStatus(t, r.do(key, "GET", "/v1/paddock/me", ""), 401, "revoked")
	}
	r.Kill()
	if r.start(); r.Key != "" {
		t.Error("revoking every key has brought a new first one")
	}
	r.wantNoCopy(early, late)
}

func TestAnAdminLooksAfterKeys(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{})
	const path = "/v1/paddock/keys"
	var made wire.NewAPIKey
	must(t, json.Unmarshal([]byte(r.do(r.Key, "POST", path, `{"name": "ci"}`, "Idempotency-Key", "once").Body), &made))
	wantStatus(t, r.do(r.Key, "POST", path, `{"name": "ci"}`, "Idempotency-Key", "once"), 409, made.ID)
	wantStatus(t, r.do(r.Key, "POST", path, `{"workspace": "other"}`), 400, "workspace: not supported")
	wantStatus(t, r.do(r.Key, "POST", path, `{"role": "root"}`), 400, "role: must be")
	wantStatus(t, r.do(made.Key, "GET", "/v1/paddock/me", ""), 200, `"role":"member"`)
	wantStatus(t, r.do(made.Key, "POST", path, `{"role": "admin"}`), 403, "an admin")
	wantStatus(t, r.do(made.Key, "GET", path, ""), 403, "an admin")

	newest := r.ok("GET", path+"?limit=1", "")
	oldest := r.do(r.Key, "GET", path+"?limit=1&page="+newest["next_page"].(string), "")
	wantStatus(t, oldest, 200, `"name":"first"`)
	wantStatus(t, oldest, 200, `"next_page":null`)

	wantStatus(t, r.do(r.Key, "POST", path+"/"+made.Key+"/revoke", ""), 404, "")
	if revoked := r.ok("POST", path+"/"+made.ID+"/revoke", ""); revoked["revoked_at"] == nil {
		t.Errorf("got %v", revoked)
	}
	wantStatus(t, r.do(made.Key, "GET", "/v1/paddock/me", ""), 401, "revoked")
	r.Kill()
	r.wantNoCopy(r.Key, made.Key)
}
