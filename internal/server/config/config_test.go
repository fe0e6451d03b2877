package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func loadText(t *testing.T, text string) (*Config, string, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/c.toml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(dir + "/c.toml")
	return c, dir, err
}

func TestAWorkspaceFallsBackToTheDefaults(t *testing.T) {
	c, dir, err := loadText(t, `
retention.sessions = "30d"
[defaults]
policy = "/etc/all.toml"
spending_cap_usd = 100
[workspaces.free]
policy = "free.toml"
concurrency = 2
spending_cap_usd = 0
`)
	if err != nil {
		t.Fatal(err)
	}
	if free := c.Workspace("free"); free.Policy != Path(filepath.Join(dir, "free.toml")) || free.Concurrency != 2 || *free.SpendingCapUSD != 0 {
		t.Errorf("got %+v", free)
	}
	if other := c.Workspace("other"); other.Policy != "/etc/all.toml" || other.Concurrency != Default().Defaults.Concurrency || *other.SpendingCapUSD != 100 {
		t.Errorf("got %+v", other)
	}
	if time.Duration(c.Retention.Sessions) != 720*time.Hour {
		t.Errorf("got %v", c.Retention)
	}
}

func TestAMistakeIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\n[tsl]\ncert_file = 'a'":                "c.toml:2: unknown key tsl\ndid you mean tls?",
		"[workspaces.a]\nconcurency = 1":          "did you mean workspaces.a.concurrency?",
		"Listen = 'a'":                            "did you mean listen?",
		"listen = 7":                              "c.toml: listen: must be a string",
		"listen\u00a0= 'a'":                       "the line holds U+00A0",
		"defaults.concurrency = '20'":             "defaults.concurrency: must be a whole number",
		"defaults.spending_cap_usd = '$5'":        "spending_cap_usd: must be a number",
		"models.allow = 'claude-*'":               "models.allow: must be a list",
		"models.allow = ['a', ['b']]":             "models.allow: item 2 must be a string",
		"models.allow_commands = 'true'":          "allow_commands: must be true or false",
		"models.catalog.a.price = {input = '1'}":  "models.catalog.a.price.input: must be a number",
		"tls = true":                              "tls: must be a table",
		"[[workspaces]]":                          "workspaces: must be a table",
		"listen = ":                               "c.toml:1: ",
		"retention.sessions = '1 month'":          "must be a duration",
		"retention.sessions = 30":                 "must be a duration",
		"retention.sessions = '-1h'":              "must be a duration",
		"tls.cert_file = 'a'":                     "set both",
		"sandbox.backend = 'docker'":              "sandbox.backend: must be",
		"limits.requests = 0":                     "limits.requests: must be",
		"[workspaces.'../a']":                     "cannot name a workspace",
		"workspaces.a.concurrency = 0":            "concurrency: must be",
		"defaults.searxng_url = 'localhost:8888'": "defaults.searxng_url: must be",
		"workspaces.a.spending_cap_usd = nan":     "workspaces.a.spending_cap_usd: must be",
		"workspaces.a.spending_cap_usd = -0.01":   "workspaces.a.spending_cap_usd: must be",
	} {
		if _, _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestAFileSavedOnWindowsLoads(t *testing.T) {
	if c, _, err := loadText(t, "\ufeff[models] \r\nallow_commands = true\r\n"); err != nil || !c.Models.AllowCommands {
		t.Errorf("got %+v, %v", c, err)
	}
}
