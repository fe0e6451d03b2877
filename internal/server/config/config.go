// Package config reads the server's configuration file.
package config

import (
	"cmp"
	"time"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/review"
)

// Config is the whole file. Paths are absolute once it is loaded.
type Config struct {
	// file is the one that it was read from, if any.
	file string

	Listen string `toml:"listen"`
	// Data is the data directory.
	Data      Path      `toml:"data"`
	Database  Database  `toml:"database"`
	Cluster   Cluster   `toml:"cluster"`
	TLS       TLS       `toml:"tls"`
	Console   Console   `toml:"console"`
	Storage   Storage   `toml:"storage"`
	Log       Log       `toml:"log"`
	Sandbox   Sandbox   `toml:"sandbox"`
	Retention Retention `toml:"retention"`
	Vault     Vault     `toml:"vault"`
	Limits    Limits    `toml:"limits"`
	Sessions  Sessions  `toml:"sessions"`
	Runtimes  Runtimes  `toml:"runtimes"`
	// Kubernetes is for that back end.
	Kubernetes Kubernetes `toml:"kubernetes"`
	// Defaults and Workspaces are read through the method Workspace.
	Defaults   Workspace            `toml:"defaults"`
	Workspaces map[string]Workspace `toml:"workspaces"`
	// Models is checked by model.New.
	Models model.Config  `toml:"models"`
	Review review.Config `toml:"review"`
}

// TLS says who ends TLS. Without it the server listens only on loopback.
type TLS struct {
	CertFile     Path `toml:"cert_file"`
	KeyFile      Path `toml:"key_file"`
	EndedByProxy bool `toml:"ended_by_proxy"`
}

// Log shapes the log.
type Log struct {
	// Level is debug, info, warn or error.
	Level string `toml:"level"`
}

// Sandbox says what sessions run in.
type Sandbox struct {
	Backend string `toml:"backend"`
	Image   string `toml:"image"`
}

// Retention says how long things are kept. 0 is for ever.
type Retention struct {
	// Sessions counts from a session's last activity.
	Sessions Duration `toml:"sessions"`
}

// Vault says how credentials are encrypted.
type Vault struct {
	// KeyFile holds the master key. If it is empty, the key is datadir.MasterKey, which is made when it is first needed.
	KeyFile Path `toml:"key_file"`
}

// Limits bound the whole server.
type Limits struct {
	// Requests bounds those in flight, apart from event streams.
	Requests int `toml:"requests"`
	// Stall is how long a client may send or take nothing.
	Stall Duration `toml:"stall"`
	// Shutdown bounds how long running turns may take to settle.
	Shutdown Duration `toml:"shutdown"`
}

// Workspace is what one tenant may use.
type Workspace struct {
	// StorageMiB bounds its files and skills together.
	StorageMiB int64 `toml:"storage_mib"`
	// Policy is a Paddock policy file, or "": the ceiling of the workspace's sandboxes.
	Policy Path `toml:"policy"`
	// Concurrency bounds the sessions that run at once.
	Concurrency int `toml:"concurrency"`
	// SpendingCapUSD bounds what its models may cost in a calendar month, in UTC. nil is no cap, and 0 allows nothing.
	SpendingCapUSD *float64 `toml:"spending_cap_usd"`
	// SearXNGURL is where web_search asks. Without one, there is no such tool.
	SearXNGURL string `toml:"searxng_url"`
}

// Default returns what holds without a file. Its Data is empty.
func Default() *Config {
	return &Config{
		Listen:   "127.0.0.1:7420",
		Console:  Console{Apps: true, SignIn: Duration(7 * 24 * time.Hour)},
		Log:      Log{Level: "info"},
		Sandbox:  Sandbox{Backend: "native"},
		Limits:   Limits{Requests: 1024, Stall: Duration(30 * time.Second), Shutdown: Duration(20 * time.Second)},
		Storage:  defaultStorage,
		Cluster:  defaultCluster,
		Sessions: defaultSessions,
		Runtimes: defaultRuntimes,
		Defaults: Workspace{StorageMiB: 10 << 10, Concurrency: 256},

		Kubernetes: defaultKubernetes,
	}
}

// Workspace returns a workspace's own values, and the defaults where it has none.
func (c *Config) Workspace(name string) Workspace {
	own := c.Workspaces[name]
	return Workspace{
		StorageMiB:     cmp.Or(own.StorageMiB, c.Defaults.StorageMiB),
		Policy:         cmp.Or(own.Policy, c.Defaults.Policy),
		Concurrency:    cmp.Or(own.Concurrency, c.Defaults.Concurrency),
		SpendingCapUSD: cmp.Or(own.SpendingCapUSD, c.Defaults.SpendingCapUSD),
		SearXNGURL:     cmp.Or(own.SearXNGURL, c.Defaults.SearXNGURL),
	}
}

// CanSearch reports whether a workspace has an endpoint for web_search.
func (c *Config) CanSearch(workspace string) bool { return c.Workspace(workspace).SearXNGURL != "" }
