package config

import (
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/store"
)

// Database says where the state is kept.
type Database struct {
	// URL is that of a PostgreSQL database, and may hold a password. Without one, the state is in the data directory.
	URL string `toml:"url"`
}

// Format keeps the password out of every message.
func (Database) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[redacted]")) }

func (d Database) check() error {
	if d.URL == "" {
		return nil
	} else if err := store.CheckURL(d.URL); err != nil {
		return fmt.Errorf("database.url: %w", err)
	}
	return nil
}

// Store names the database.
func (c *Config) Store(dir datadir.Dir) store.Options {
	return store.Options{URL: c.Database.URL, Path: dir.Join(datadir.Database), Lease: time.Duration(c.Cluster.Lease)}
}

// CheckShared refuses a server on PostgreSQL that would keep for itself what the other replicas need.
func (c *Config) CheckShared() error {
	if c.Database.URL != "" && c.Vault.KeyFile == "" {
		return errors.New("with PostgreSQL, every replica needs the same master key\n" +
			"name its file in vault.key_file; make a new one with: (umask 077; head -c 32 /dev/urandom | base64 >FILE)")
	}
	if c.Database.URL != "" && c.Storage.URL == "" {
		return errors.New("with PostgreSQL, every replica needs the same storage for files\nname an S3 bucket or a shared directory in storage.url")
	} else if c.Database.URL == "" && c.Storage.URL != "" {
		return errors.New("storage.url is for PostgreSQL, and with SQLite the files are in the data directory\nname the database with --database, or leave out [storage]")
	}
	return nil
}
