// Package doctor tries each protection in a real sandbox, and says how to fix
// what is missing. Every paddock start links it, so it initialises nothing.
package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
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
	// OK is whether no check failed.
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
	// NeedsProfile is whether AppArmor kept the sandbox from starting.
	NeedsProfile bool `json:"needs_apparmor_profile"`
}

func (r *Report) add(name string, check Check) {
	check.Name = name
	r.Checks = append(r.Checks, check)
	r.OK = !slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Status == Failed })
}

func passed(format string, args ...any) Check {
	return Check{Status: OK, Detail: fmt.Sprintf(format, args...)}
}

// failed splits an error into its cause and what to do next.
func failed(err error) Check {
	cause, fix, _ := strings.Cut(err.Error(), "\n")
	// Advice to run the doctor is of no use to one who just has.
	if fix == "" || strings.HasSuffix(fix, "run paddock doctor") {
		fix = "do not rely on the sandbox here: report this, with the output of paddock doctor --json"
	}
	return Check{Status: Failed, Detail: cause, Fix: fix}
}

// String is the report for a person to read.
func (r Report) String() string {
	var out strings.Builder
	line := func(status Status, name, detail string) {
		fmt.Fprintf(&out, "%-8s %-11s %s\n", status, name, text.Escape(detail))
	}
	for _, check := range r.Checks {
		line(check.Status, check.Name, check.Detail)
		for fix := range strings.Lines(check.Fix) {
			line("", "", strings.TrimSuffix(fix, "\n"))
		}
	}
	return out.String()
}
