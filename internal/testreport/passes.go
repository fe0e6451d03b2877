package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// What the conformance suite prints around each of its passes, and how it skips a
// test that does not apply to one.
const (
	beginPrefix   = "conformance: begin "
	endPrefix     = "conformance: end after "
	leftOutPrefix = "left out of this pass: "
)

// leftOut is an outcome beside go test's pass, fail and skip.
const leftOut = "left out"

// pass is one run of a package's tests. Most packages have one, with no title.
type pass struct {
	title, took string
	// outcomes counts top-level tests.
	outcomes map[string]int
	// subtestRan has each test with subtests, and whether any was not left out.
	subtestRan map[string]bool
}

func (r *report) beginPass(pkg, title string) {
	r.passes[pkg] = append(r.passes[pkg], &pass{title: title, outcomes: map[string]int{}, subtestRan: map[string]bool{}})
}

func (r *report) currentPass(pkg string) *pass {
	if len(r.passes[pkg]) == 0 {
		r.beginPass(pkg, "")
	}
	return r.passes[pkg][len(r.passes[pkg])-1]
}

// followPasses reports whether the line begins or ends a pass.
func (r *report) followPasses(pkg, line string) bool {
	if title, ok := strings.CutPrefix(line, beginPrefix); ok {
		r.beginPass(pkg, title)
		return true
	}
	took, ok := strings.CutPrefix(line, endPrefix)
	if ok {
		r.failUnfinished(pkg)
		p := r.currentPass(pkg)
		p.took = took
		r.printf("     %s took %s\n", p.title, took)
	}
	return ok
}

// count records a test's end and returns its outcome. go test passes a test
// whose subtests were all left out, but it has shown nothing.
func (p *pass) count(test, outcome string) string {
	if ran, hasSubtests := p.subtestRan[test]; hasSubtests && !ran && outcome == "pass" {
		outcome = leftOut
	}
	if slash := strings.LastIndexByte(test, '/'); slash >= 0 {
		// A subtest's own name may hold a slash, so tell every possible parent.
		for ; slash >= 0; slash = strings.LastIndexByte(test[:slash], '/') {
			p.subtestRan[test[:slash]] = p.subtestRan[test[:slash]] || outcome != leftOut
		}
	} else {
		p.outcomes[outcome]++
	}
	return outcome
}

func (r *report) summarizePasses() {
	for _, pkg := range slices.Sorted(maps.Keys(r.passes)) {
		if r.currentPass(pkg).title == "" {
			continue
		}
		r.printf("\nPasses of %s, without subtests:\n", key{pkg: pkg})
		table := tabwriter.NewWriter(r.out, 0, 0, 2, ' ', 0)
		for _, p := range r.passes[pkg] {
			_, _ = fmt.Fprintf(table, "  %s\t%d ran\t%d failed\t%d skipped\t%d left out\t%s\n",
				p.title, p.outcomes["pass"]+p.outcomes["fail"], p.outcomes["fail"], p.outcomes["skip"], p.outcomes[leftOut], p.took)
		}
		_ = table.Flush() // the exit status still tells
	}
}
