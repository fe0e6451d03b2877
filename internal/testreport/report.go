package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const module = "github.com/paddock/paddock/"

// event is a line of go test -json.
type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

// key names a test, or with no test its package.
type key struct{ pkg, test string }

func (k key) String() string {
	return strings.TrimSpace(strings.TrimPrefix(k.pkg, module) + " " + k.test)
}

type skip struct{ name, reason string }

type report struct {
	out io.Writer
	// output holds what each running test has printed.
	output map[key]string
	// passes are each package's. The conformance suite runs its tests once in
	// each, and no result may hide another.
	passes  map[string][]*pass
	passed  int
	failed  []string
	skipped []skip
}

func newReport(out io.Writer) *report {
	return &report{out: out, output: map[key]string{}, passes: map[string][]*pass{}}
}

func (r *report) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(r.out, format, args...) // the exit status still tells
}

func (r *report) read(events io.Reader) error {
	lines := bufio.NewReader(events)
	for {
		line, err := lines.ReadBytes('\n')
		var e event
		if json.Unmarshal(line, &e) == nil {
			r.handle(e)
		} else {
			r.printf("%s", line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// framing matches the lines that only repeat what an event says.
var framing = regexp.MustCompile(`^(=== [A-Z]+ |\s*--- (PASS|FAIL|SKIP): |(PASS|FAIL)$|FAIL\t)`)

func (r *report) handle(e event) {
	k := key{e.Package, e.Test}
	switch e.Action {
	case "build-output":
		r.printf("%s", e.Output)
	case "run":
		r.output[k] = ""
	case "output":
		if line := strings.TrimSuffix(e.Output, "\n"); !r.followPasses(e.Package, line) && !framing.MatchString(line) {
			r.output[k] += e.Output
		}
	case "pass", "fail", "skip":
		if e.Test == "" {
			r.endPackage(k, e)
		} else {
			r.endTest(k, e.Action)
		}
	}
}

var location = regexp.MustCompile(`^\S+\.go:\d+: `)

func (r *report) endTest(k key, action string) {
	output, name := r.output[k], k.String()
	delete(r.output, k)
	p := r.currentPass(k.pkg)
	if p.title != "" {
		name += " (" + p.title + ")"
	}
	// A skip's reason is the last thing that the test said.
	last := strings.TrimSpace(output)
	reason := location.ReplaceAllString(strings.TrimSpace(last[strings.LastIndexByte(last, '\n')+1:]), "")
	if action == "skip" && strings.HasPrefix(reason, leftOutPrefix) {
		action = leftOut
	}
	switch p.count(k.test, action) {
	case "pass":
		r.passed++
	case "fail":
		r.failed = append(r.failed, name)
		r.printf("--- FAIL: %s\n%s", name, output)
	case "skip":
		r.skipped = append(r.skipped, skip{name, cmp.Or(reason, "no reason given")})
	}
}

func (r *report) endPackage(k key, e event) {
	switch e.Action {
	case "pass":
		r.printf("ok   %s (%.1f s)\n", k, e.Elapsed)
	case "fail":
		r.failUnfinished(k.pkg)
		if !slices.ContainsFunc(r.failed, func(name string) bool { return strings.HasPrefix(name, k.String()+" ") }) {
			r.failed = append(r.failed, k.String())
		}
		r.printf("%sFAIL %s (%.1f s)\n", r.output[k], k, e.Elapsed)
	}
}

// failUnfinished ends the tests that a crash or a time-out has left.
func (r *report) failUnfinished(pkg string) {
	for _, test := range slices.SortedFunc(maps.Keys(r.output), func(a, b key) int { return strings.Compare(a.test, b.test) }) {
		if test.pkg == pkg && test.test != "" && r.output[test] != "" {
			r.endTest(test, "fail")
		}
	}
}

func (r *report) summarize() {
	r.summarizePasses()
	if len(r.failed) > 0 {
		r.printf("\nFailed:\n  %s\n", strings.Join(r.failed, "\n  "))
	}
	byReason := map[string][]string{}
	for _, s := range r.skipped {
		byReason[s.reason] = append(byReason[s.reason], s.name)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		const most = 10 // one reason can skip a whole suite
		names := byReason[reason]
		if len(names) > most {
			names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
		}
		r.printf("\nSkipped: %s\n  %s\n", reason, strings.Join(names, "\n  "))
	}
	r.printf("\n%d passed, %d failed, %d skipped\n", r.passed, len(r.failed), len(r.skipped))
}
