package e2e

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver
	_ "modernc.org/sqlite"             // the driver

	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/servertest"
)

var keptOnSQLite sync.Map

// keepOnSQLite is for a test of what only a server on SQLite does. Its servers are shared only if it says so.
func keepOnSQLite(t *testing.T) { keptOnSQLite.Store(t, true) }

// shared puts a server on PostgreSQL and S3, whatever the other tests run on.
func shared(t *testing.T, options servertest.Options) servertest.Options {
	t.Helper()
	options.Installation = servertest.NewInstallation(t)
	return options
}

// prepareReplica returns another replica of a shared server that has started. Its options are its own, to be changed before start.
func (r *rig) prepareReplica() *rig {
	r.t.Helper()
	dir, err := os.MkdirTemp(scratch, "")
	must(r.t, err)
	replica := adopt(r.t, r.Replica(dir))
	replica.mcpURL = r.mcpURL
	return replica
}

// replica starts another. It has the same first key.
func (r *rig) replica() *rig {
	r.t.Helper()
	replica := r.prepareReplica()
	replica.start()
	return replica
}

// sessionDir is where the server has a session of the workspace "default".
func (r *rig) sessionDir(id string) string {
	if r.Installation != nil {
		return filepath.Join(r.Data, datadir.CachedSessions, "default", id)
	}
	return filepath.Join(r.Data, datadir.Sessions, "default", id)
}

// database goes behind the server's back, to whichever it uses.
func (r *rig) database() *sql.DB {
	driver, name := "sqlite", "file:"+filepath.Join(r.Data, datadir.Database)+"?_pragma=busy_timeout(60000)"
	if r.Installation != nil {
		driver, name = "pgx", r.Installation.Database
	}
	db, err := sql.Open(driver, name)
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, db.Close()) })
	return db
}

// stored returns all that the database holds, to be searched.
func (r *rig) stored() string {
	r.t.Helper()
	var all strings.Builder
	if r.Installation == nil {
		files, _ := filepath.Glob(filepath.Join(r.Data, datadir.Database+"*"))
		for _, file := range files {
			data, _ := os.ReadFile(file)
			all.Write(data)
		}
		return all.String()
	}
	var tables string
	db := r.database()
	must(r.t, db.QueryRow("SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = current_schema()").Scan(&tables))
	for table := range strings.FieldsSeq(tables) {
		var rows sql.NullString
		must(r.t, db.QueryRow("SELECT string_agg(one::text, ' ') FROM "+table+" AS one").Scan(&rows))
		all.WriteString(rows.String)
	}
	return all.String()
}
