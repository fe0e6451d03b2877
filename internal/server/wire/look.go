package wire

import "time"

// The states of a session's workspace.
const (
	WorkspaceUnstarted  = "unstarted"
	WorkspaceLive       = "live"
	WorkspaceParked     = "parked"
	WorkspaceSelfHosted = "self_hosted"
)

// SessionWorkspace says what there is to see of a session's files.
type SessionWorkspace struct {
	State string `json:"state"`
	// Roots are the directories beneath which paths can be asked for.
	Roots []string `json:"roots"`
}

// WorkspaceEntry is something in a workspace. In its texts, \xNN stands for a byte that is not plain text, or for a backslash.
type WorkspaceEntry struct {
	Path string `json:"path"`
	// Kind is directory, file, executable, link or other.
	Kind       string    `json:"kind"`
	SizeBytes  int64     `json:"size_bytes"`
	ModifiedAt time.Time `json:"modified_at"`
	// Target is a link's, which is never followed.
	Target string `json:"target,omitempty"`
}

// WorkspaceListing is a page of a directory.
type WorkspaceListing struct {
	Page[WorkspaceEntry]
	// Truncated says that it has more entries than all the pages give.
	Truncated bool `json:"truncated"`
}

// WorkspaceText is an entry, with a part of its content if it is a file of text.
type WorkspaceText struct {
	WorkspaceEntry
	Binary     bool   `json:"binary"`
	Text       string `json:"text"`
	NextOffset *int64 `json:"next_offset"`
}

// WorkspaceChange is a path that differs from when the session got it.
type WorkspaceChange struct {
	Path string `json:"path"`
	// Status is added, modified, removed or ignored, or in a diff, unchanged.
	Status  string `json:"status"`
	Kind    string `json:"kind,omitempty"`
	OldKind string `json:"old_kind,omitempty"`
	// The counts are null where no lines were compared.
	LinesAdded   *int `json:"lines_added"`
	LinesRemoved *int `json:"lines_removed"`
	// NoDiff is binary, too_large, not_a_file or unreadable.
	NoDiff string `json:"no_diff,omitempty"`
}

// WorkspaceChanges lists them.
type WorkspaceChanges struct {
	Data []WorkspaceChange `json:"data"`
	// Total also counts those for which Data has no room.
	Total int `json:"total"`
	// Gaps are directories that were not compared in full.
	Gaps []WorkspaceGap `json:"gaps"`
}

// WorkspaceGap has the Reason no_baseline, too_large or unreadable.
type WorkspaceGap struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// WorkspaceDiff is a change with the hunks of its unified diff.
type WorkspaceDiff struct {
	WorkspaceChange
	Diff      string `json:"diff"`
	Truncated bool   `json:"truncated"`
}

// Job is a command that a session has started in the background.
type Job struct {
	Name      string     `json:"name"`
	Command   string     `json:"command"`
	State     string     `json:"state"`
	ExitCode  *int       `json:"exit_code"`
	Signal    string     `json:"signal,omitempty"`
	Limits    []string   `json:"limits,omitempty"`
	StartedAt time.Time  `json:"started_at"`
	EndedAt   *time.Time `json:"ended_at"`
}

// JobOutput is a job with a part of what it has printed. Offsets count bytes.
type JobOutput struct {
	Job
	Text string `json:"text"`
	// Offset is where Text starts. It is later than was asked if those bytes were not kept.
	Offset     int64 `json:"offset"`
	NextOffset int64 `json:"next_offset"`
	TotalBytes int64 `json:"total_bytes"`
}

// Used counts tokens, and what they cost. CostUSD is null if a model had no price.
type Used struct {
	RequestUsage
	CostUSD *float64 `json:"cost_usd"`
}

// UsageInterval is what the requests that ended in it have used.
type UsageInterval struct {
	StartsAt time.Time `json:"starts_at"`
	Requests int64     `json:"requests"`
	Used
}

// UsageSeries is what a session and its threads have used over time. Intervals without a request are left out.
type UsageSeries struct {
	IntervalSeconds int64           `json:"interval_seconds"`
	Data            []UsageInterval `json:"data"`
	// Total is the whole session's, whatever times were asked for.
	Total Used `json:"total"`
}
