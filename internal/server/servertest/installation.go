package servertest

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/server/objects/objectstest"
	"github.com/paddock/paddock/internal/server/store/pgtest"
)

// Installation is what replicas share. For one that reaches it in another way, change a copy.
type Installation struct {
	// Database is the URL of its PostgreSQL database.
	Database string
	// Storage is the text of its [storage] table, without the heading, and Env has what goes with that.
	Storage string
	Env     []string
	// Objects lets a test look into the storage that NewInstallation has chosen.
	Objects objectstest.Storage
	// MasterKey is the text of its vault.key_file.
	MasterKey string
}

// NewInstallation returns an empty one that lasts as long as the test, or skips the test for a part that is missing.
func NewInstallation(t testing.TB) *Installation {
	t.Helper()
	storage := objectstest.S3(t)
	return &Installation{Database: pgtest.URL(t), Storage: storage.TOML(), Objects: storage, MasterKey: NewMasterKey()}
}

// NewMasterKey returns a line of a vault.key_file.
func NewMasterKey() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return base64.StdEncoding.EncodeToString(key) + "\n"
}

const masterKeyFile = "installation.key"

// config returns the tables that are added to a replica's configuration.
func (i *Installation) config() string {
	text := fmt.Sprintf("\n[database]\nurl = %q\n[vault]\nkey_file = %q\n", i.Database, masterKeyFile)
	if i.Storage != "" {
		text += "[storage]\n" + i.Storage + "\n"
	}
	return text
}

// Replica returns another server of the same Installation, with the same options and Key, in an empty directory. It has not started.
func (s *Server) Replica(dir string) *Server {
	options := s.Options
	options.Env, options.Files = slices.Clone(s.Env), maps.Clone(s.Files)
	replica := New(s.Binaries, dir, options)
	replica.Key = s.Key
	return replica
}
