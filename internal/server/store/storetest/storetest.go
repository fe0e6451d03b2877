// Package storetest opens stores for tests. Those inside package store use pgtest, which this is made of.
package storetest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/store/pgtest"
)

// OnPostgres reports whether PADDOCK_TEST_DATABASE asks that tests which would use SQLite use PostgreSQL.
func OnPostgres() bool { return os.Getenv("PADDOCK_TEST_DATABASE") == "postgres" }

// SQLite names a new SQLite database.
func SQLite(t testing.TB) store.Options { return store.Options{Path: filepath.Join(t.TempDir(), "db")} }

// Postgres names a new PostgreSQL database, or skips the test. Each Open of it is a replica.
func Postgres(t testing.TB) store.Options {
	t.Helper()
	return store.Options{URL: pgtest.URL(t)}
}

// Open opens a database until the test ends.
func Open(t testing.TB, options store.Options) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
