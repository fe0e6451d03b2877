// Package doctor tries each protection in a real sandbox, and says how to fix
// what is missing. Every paddock start links it, so it initialises nothing.
package doctor

import (
	"fmt"
	"slices"
	"strings"
)

// Status is how a check came out.
type Status string

// A warning means that sandboxes work, with a limit that the user should know.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// Check is one thing that was tried.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// formatVersion changes when a field of the JSON goes, or changes its meaning.
const formatVersion = 1

// Report is the outcome of all the checks.
type Report struct {
	Version int `json:"version"`
	// Backend is the one in use. OK is whether none of its Checks failed.
	Backend string  `json:"backend"`
	OK      bool    `json:"ok"`
	Checks  []Check `json:"checks"`
	// Backends has every one that was tried.
	Backends []Column `json:"backends"`
	// NeedsProfile is whether AppArmor kept the sandbox from starting.
	NeedsProfile bool `json:"needs_apparmor_profile"`
}

// Column is one back end's checks. If it does not start, it has only that one.
type Column struct {
	Name   string  `json:"name"`
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

type checks []Check

func (c *checks) add(name string, check Check) {
	check.Name = name
	*c = append(*c, check)
}

func (c checks) ok() bool {
	return !slices.ContainsFunc(c, func(check Check) bool { return check.Status == Failed })
}

func passed(format string, args ...any) Check {
	return Check{Status: OK, Detail: fmt.Sprintf(format, args...)}
}

// failed splits an error into its cause and what to do next.
func failed(err error) Check {
	cause, fix, _ := strings.Cut(err.Error(), "\n")
	// The doctor's own settings are nothing that the user could look up.
	cause = strings.TrimPrefix(cause, settingsSource+": ")
	// Advice to run the doctor is of no use to one who just has, but what comes before it is.
	if rest, ok := strings.CutSuffix(fix, "run paddock doctor"); ok {
		fix = strings.TrimSpace(strings.TrimSuffix(strings.TrimSuffix(rest, ", and "), ", or "))
	}
	if fix == "" {
		fix = "do not rely on the sandbox here: report this, with the output of paddock doctor --json"
	}
	return Check{Status: Failed, Detail: cause, Fix: fix}
}
