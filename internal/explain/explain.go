// Package explain says what a sandbox could do with a path or a host, which rule
// decides that, and the smallest change that would allow it.
package explain

import (
	"strings"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// Report answers one question. Its text may need escaping.
type Report struct {
	Version int `json:"version"`
	// Kind is "path" or "host".
	Kind    string   `json:"kind"`
	Subject string   `json:"subject"`
	Notes   []string `json:"notes,omitempty"`
	Answers []Answer `json:"answers"`
}

// Answer is the decision on one action: read, write, connect or request.
type Answer struct {
	Action  string `json:"action"`
	Allowed bool   `json:"allowed"`
	// Asks marks a denial that a person would be asked about first.
	Asks   bool   `json:"asks,omitempty"`
	Reason string `json:"reason"`
	Rule   string `json:"rule,omitempty"`
	Origin string `json:"origin,omitempty"`
	Fix    string `json:"fix,omitempty"`
	// Flags are the words to add to paddock run, if any allow the action.
	Flags []string `json:"flags,omitempty"`
}

func (a *Answer) decidedBy(rule string, origin policy.Origin) {
	if rule != "" {
		a.Rule, a.Origin = rule, origin.String()
	}
}

// flag is one word of a change to the policy, with its value.
type flag struct{ name, key, value string }

// suggest offers the first change under which the action works, so that no
// suggestion is a guess.
func (a *Answer) suggest(base *policy.Policy, works func(*policy.Policy) bool, changes ...[]flag) {
	for _, change := range changes {
		changed, valid := policy.Merge(base), true
		var words, quoted []string
		for _, f := range change {
			valid = valid && changed.Set(f.key, f.value, policy.Origin{Layer: "flag", Source: f.name}) == nil
			words, quoted = append(words, f.name, f.value), append(quoted, f.name, text.Shell(f.value))
		}
		if valid && works(changed) {
			a.Flags, a.Fix = words, "allow it with "+strings.Join(quoted, " ")
			return
		}
	}
}
