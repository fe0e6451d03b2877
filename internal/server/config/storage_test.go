package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheStorageIsCheckedAndKeptFromSessions(t *testing.T) {
	dir := t.TempDir()
	for table, want := range map[string]string{
		`url = "/mnt/shared/"`:                           "/mnt/shared",
		"url = 's3://bucket'\ncredentials_file = 'keys'": filepath.Join(dir, "keys"),
		`url = "shared"`:                                 "storage.url",
		`region = "r"`:                                   "storage.url",
		"url = '/mnt'\nsession_mib = 0":                  "storage.session_mib",
		"url = '/mnt'\ncache_mib = -1":                   "storage.cache_mib",
	} {
		path := filepath.Join(dir, "paddockd.toml")
		if err := os.WriteFile(path, []byte("[storage]\n"+table), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := Load(path)
		if filepath.IsAbs(want) && (err != nil || !slices.Contains(c.Paths(), want)) {
			t.Errorf("%s: %s is not private (%v)", table, want, err)
		} else if !filepath.IsAbs(want) && (err == nil || !strings.Contains(err.Error(), want+": ")) {
			t.Errorf("%s: got %v, want %s", table, err, want)
		}
	}
}
