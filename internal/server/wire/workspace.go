package wire

import "time"

// RoleOperator is an admin who also sees every workspace's limits and usage, and makes new workspaces.
// It reaches no object and no key of another workspace's.
const RoleOperator = "operator"

// Workspace describes a tenant: what it may use, and what it has used.
type Workspace struct {
	Type      string          `json:"type"`
	Name      string          `json:"name"`
	CreatedAt time.Time       `json:"created_at"`
	Ceiling   Ceiling         `json:"ceiling"`
	Limits    WorkspaceLimits `json:"limits"`
	Usage     WorkspaceUsage  `json:"usage"`
}

// Ceiling is the most that each of a workspace's sandboxes may do. A limit that is null is not set.
type Ceiling struct {
	Backend     string `json:"backend"`
	NetworkMode string `json:"network_mode"`
	// Hosts is null for all but an operator, since rules may name private hosts and be shared by tenants.
	Hosts       *CeilingHosts `json:"hosts"`
	CPUs        *float64      `json:"cpus"`
	MemoryBytes *uint64       `json:"memory_bytes"`
	DiskBytes   *uint64       `json:"disk_bytes"`
	Processes   *int          `json:"processes"`
	TimeSeconds *float64      `json:"time_seconds"`
}

// CeilingHosts are a ceiling's network.allow and network.deny.
type CeilingHosts struct {
	Allow []string `json:"allow"`
	Deny  []string `json:"deny"`
}

// WorkspaceLimits bound a workspace as a whole.
type WorkspaceLimits struct {
	Sessions       int      `json:"sessions"`
	Concurrency    int      `json:"concurrency"`
	StorageBytes   int64    `json:"storage_bytes"`
	SpendingCapUSD *float64 `json:"spending_cap_usd"`
}

// WorkspaceUsage is what counts against WorkspaceLimits.
type WorkspaceUsage struct {
	Sessions int `json:"sessions"`
	// BusySessions run a turn, or wait to.
	BusySessions int   `json:"busy_sessions"`
	StorageBytes int64 `json:"storage_bytes"`
	// MonthUSD is for this calendar month, in UTC.
	MonthUSD float64 `json:"month_usd"`
	// Days are the last 31, the oldest first.
	Days []DaySpending `json:"days"`
}

// DaySpending is what models have cost on a day such as 2026-01-31, in UTC.
type DaySpending struct {
	Day string  `json:"day"`
	USD float64 `json:"usd"`
}

// WorkspaceParams asks for a workspace.
type WorkspaceParams struct {
	Name string `json:"name"`
}

// NewWorkspace is the one answer that holds a workspace's first key, which is an admin's.
type NewWorkspace struct {
	Workspace
	FirstKey NewAPIKey `json:"first_key"`
}
