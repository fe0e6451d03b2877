package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAFullDatabaseIsKnownAsSuch(t *testing.T) {
	db := openForTest(t, filepath.Join(t.TempDir(), "db"))
	write := func(statement string) error {
		return db.Write(t.Context(), "default", func(tx *Tx) error { return tx.put(statement) })
	}
	if err := write("not SQL"); err == nil || IsFull(err) {
		t.Errorf("got %v for another failure", err)
	}
	// It cannot go below the size that the database has.
	if _, err := db.writer.Exec("PRAGMA max_page_count = 1"); err != nil {
		t.Fatal(err)
	}
	if err := write("CREATE TABLE large AS SELECT '" + strings.Repeat("x", 1<<20) + "'"); !IsFull(err) {
		t.Errorf("got %v", err)
	}
	if !IsFull(fmt.Errorf("cannot keep a file: %w", &os.PathError{Err: syscall.ENOSPC})) {
		t.Error("a file's failure is not known")
	}
}
