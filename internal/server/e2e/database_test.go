package e2e

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/servertest"
)

func TestTheCommandsOnPostgreSQL(t *testing.T) {
	t.Parallel()
	keepOnSQLite(t)
	r := serve(t, shared(t, servertest.Options{}))
	database := r.Installation.Database
	address, err := url.Parse(database)
	must(t, err)
	password, _ := address.User.Password()

	// Another machine needs only the URL. The flag comes before the variable, and that before the file.
	elsewhere := prepare(t, servertest.Options{Config: "database.url = 'postgres://127.0.0.1:1/none'", Env: []string{"PADDOCKD_DATABASE=" + database}})
	key := elsewhere.key("lab", "member")
	wantStatus(t, r.do(key, "GET", "/v1/paddock/me", ""), 200, `"workspace":"lab"`)
	elsewhere.wantRefusal("pg_dump", "backup", "archive")
	elsewhere.wantRefusal("pg_restore", "restore", "archive")
	elsewhere.wantRefusal("vault.key_file", "serve", "--listen", "127.0.0.1:0")
	elsewhere.wantRefusal("--database must be a URL", "keys", "list", "--database", "")
	elsewhere.Env = []string{"PADDOCKD_DATABASE=postgres://127.0.0.1:1/none"}
	elsewhere.wantRefusal("cannot use the database none on 127.0.0.1", "keys", "list")
	_, err = elsewhere.Run("keys", "revoke", key, "--database", database)
	must(t, err)
	wantStatus(t, r.do(key, "GET", "/v1/paddock/me", ""), 401, "revoked")
	if _, err := os.Stat(elsewhere.Data); err == nil {
		t.Error("it has made a data directory")
	}
	for _, bad := range []string{strings.Replace(database, password, password+"x", 1), strings.Replace(database, password, "/"+password, 1), password} {
		if _, err := elsewhere.Run("keys", "list", "--database="+bad); err == nil || strings.Count(err.Error(), password) != 1 { // the test's own error repeats the arguments
			t.Errorf("got %v", err)
		}
	}

	// A key in the data directory does not stand in for the installation's.
	other := r.prepareReplica()
	other.Installation = new(*r.Installation)
	other.Installation.MasterKey = servertest.NewMasterKey()
	must(t, os.MkdirAll(other.Data, 0o700))
	must(t, os.WriteFile(other.Data+"/master.key", []byte(r.Installation.MasterKey), 0o600))
	other.wantRefusal("need the master key", "serve", "--listen", "127.0.0.1:0")
	other.Installation = r.Installation
	other.start()
	other.ok("GET", "/v1/paddock/me", "")
	r.wantNoCopy(password)
}

func TestNoProgramGetsTheDatabasesURL(t *testing.T) {
	t.Parallel()
	r := prepare(t, servertest.Options{Config: "models.allow_commands = true", Env: []string{"PADDOCKD_DATABASE=postgres://user:hunter2@127.0.0.1:1/none", "CONTROL=seen"}})
	_, err := r.Run("auth", "set", "anthropic", "!env >~/environment; echo a-key")
	must(t, err)
	out, err := r.Run("auth", "status")
	if got, _ := os.ReadFile(r.Home + "/environment"); !strings.Contains(string(got), "CONTROL=seen") || strings.Contains(string(got), "hunter2") {
		t.Errorf("got %q after %s, %v", got, out, err)
	}
}
