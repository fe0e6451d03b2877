package api

import "github.com/paddock/paddock/internal/policy"

// The methods on the policy.
const (
	// Set takes a SetParams, and returns a SetResult.
	Set = "policy.set"
	// Policy returns a SandboxPolicy.
	Policy = "policy.get"
)

// The actions of Set.
const (
	ActionSet   = "set"
	ActionUnset = "unset"
	ActionReset = "reset"
)

// SetParams is one change to the live layer.
type SetParams struct {
	Action string `json:"action"`
	Key    string `json:"key,omitempty"`
	// Value may be empty in an unset, which then takes all the key's live values.
	Value string `json:"value,omitempty"`
	// Environ is the caller's, in which a new secret is read. It is never written down.
	Environ []string `json:"environ,omitempty"`
}

// LiveValue is a value that was added to the live layer, or taken from it.
type LiveValue struct {
	Key     string `json:"key"`
	Name    string `json:"name,omitempty"`
	Value   string `json:"value"`
	Removed bool   `json:"removed"`
	// Waits says that this takes effect only at the next start.
	Waits bool `json:"waits"`
}

// LiveSetting is one ActionSet.
type LiveSetting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// SetResult says what a change did.
type SetResult struct {
	Running bool        `json:"running"`
	Changes []LiveValue `json:"changes"`
	// Ended counts the open connections that it closed.
	Ended int      `json:"ended_connections"`
	Notes []string `json:"notes"`
}

// SandboxPolicy is the policy in force, or for a stopped sandbox that of its next start.
type SandboxPolicy struct {
	Running bool           `json:"running"`
	Policy  *policy.Policy `json:"policy"`
	// Waiting are the changes that Policy does not have yet.
	Waiting []LiveValue `json:"waiting"`
	// Live are the changes that the next start gets, as Set has taken them.
	Live []LiveSetting `json:"live"`
	// Ignored and Sources are as in layers.Result.
	Ignored   []policy.Entry `json:"ignored"`
	Sources   []string       `json:"sources"`
	Workspace string         `json:"workspace"`
	Home      string         `json:"home"`
	AllowHome bool           `json:"allow_home"`
}
