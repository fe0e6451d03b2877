package tools

import (
	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/tools/spec"
)

// maxWorded bounds the entries of one kind in a result's text.
const maxWorded = 10

// addNetwork tells what went against the sandbox's connections during a tally.
func addNetwork(result *spec.Result, tally *gateway.Tally) {
	for _, d := range tally.Denials() {
		result.Denials = append(result.Denials, spec.Denial(d))
	}
	failures, withheld := tally.Failures(), tally.Withheld()
	for _, d := range failures[:min(len(failures), maxWorded)] {
		note(result, "%s is allowed, but was not reached: %s", d.Target, d.Reason)
	}
	for _, d := range withheld[:min(len(withheld), maxWorded)] {
		note(result, "a secret was not sent to %s: %s; for the user: %s", d.Target, d.Reason, d.Fix)
	}
}

// describeDenials words them, since many clients show a model nothing but the text.
func describeDenials(result *spec.Result) {
	if len(result.Denials) == 0 {
		return
	}
	for _, d := range result.Denials[:min(len(result.Denials), maxWorded)] {
		if d.Fix == "" {
			note(result, "the sandbox denied %s: %s", d.Target, d.Reason)
		} else {
			note(result, "the sandbox denied %s: %s; for the user: %s", d.Target, d.Reason, d.Fix)
		}
	}
	if more := len(result.Denials) - maxWorded; more > 0 {
		note(result, "and %d more", more)
	}
	note(result, "only the user can change the policy: do not retry or work around this; tell them what was denied, and how to allow it")
}
