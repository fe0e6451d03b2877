package store

import (
	"database/sql"
	"embed"
	"fmt"
	"strconv"
	"strings"
)

// A released migration never changes.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrate runs the migrations that a database lacks, all or none.
func migrate(db *sql.DB) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // the cause is what is returned
	if _, err := tx.Exec("CREATE TABLE IF NOT EXISTS migrations (number INTEGER PRIMARY KEY)"); err != nil {
		return err
	}
	var has, number int
	if err := tx.QueryRow("SELECT COALESCE(MAX(number), 0) FROM migrations").Scan(&has); err != nil {
		return err
	}
	files, _ := migrations.ReadDir("migrations") // they are embedded
	for _, file := range files {
		digits, _, _ := strings.Cut(file.Name(), "_")
		if number, _ = strconv.Atoi(digits); number <= has {
			continue
		}
		statements, _ := migrations.ReadFile("migrations/" + file.Name())
		if _, err := tx.Exec(string(statements)); err != nil {
			return fmt.Errorf("migration %s: %w", file.Name(), err)
		}
		if _, err := tx.Exec("INSERT INTO migrations (number) VALUES ($1)", number); err != nil {
			return err
		}
	}
	if has > number {
		return fmt.Errorf("it is in format %d, and this paddockd knows only up to %d\nupgrade paddockd", has, number)
	}
	return tx.Commit()
}
