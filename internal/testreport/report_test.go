package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestRun(t *testing.T) {
	test := func(action, output string) []event {
		return []event{
			{Action: "run", Package: "p", Test: "TestA"},
			{Action: "output", Package: "p", Test: "TestA", Output: "=== RUN   TestA\n"},
			{Action: "output", Package: "p", Test: "TestA", Output: "    a_test.go:7: " + output + "\n"},
			{Action: action, Package: "p", Test: "TestA"},
		}
	}
	pass, fail, skip := test("pass", "chatter"), test("fail", "got 2"), test("skip", "needs vim")
	left := test("skip", "left out of this pass: it is for vm")
	say := func(line string) []event {
		return []event{{Action: "output", Package: "p", Output: "conformance: " + line + "\n"}}
	}
	first, second, end := say("begin one"), say("begin two"), say("end after 3 s")
	child := func(name string, events []event) []event {
		events = slices.Clone(events)
		for i := range events {
			events[i].Test += "/" + name
		}
		return events
	}
	packageFails := []event{{Action: "fail", Package: "p"}}
	for name, c := range map[string]struct {
		events     [][]event
		status     string
		noSkip, ok bool
		want       string
	}{
		"pass":                {events: [][]event{pass}, noSkip: true, ok: true, want: "1 passed, 0 failed, 0 skipped\n"},
		"skip":                {events: [][]event{first, pass, end, second, skip}, ok: true, want: "Skipped: needs vim\n  p TestA (two)\n"},
		"skip forbidden":      {events: [][]event{skip, pass}, noSkip: true, want: "1 passed, 0 failed, 1 skipped\n"},
		"first pass fails":    {events: [][]event{fail, pass, packageFails}, want: "1 passed, 1 failed, 0 skipped\n"},
		"second pass fails":   {events: [][]event{first, pass, end, second, fail}, want: "--- FAIL: p TestA (two)\n    a_test.go:7: got 2\n"},
		"crash":               {events: [][]event{test("output", "panic"), packageFails}, want: "--- FAIL: p TestA\n    a_test.go:7: panic\n"},
		"broken build":        {events: [][]event{{{Action: "build-output", Output: "undefined: x\n"}}, packageFails}, want: "undefined: x\nFAIL p"},
		"only a status tells": {events: [][]event{pass}, status: "2", want: "1 passed"},
		"left out": {events: [][]event{first, left, end, second, pass, end}, noSkip: true, ok: true,
			want: "one  0 ran  0 failed  0 skipped  1 left out  3 s\n  two  1 ran  0 failed  0 skipped  0 left out  3 s\n\n1 passed, 0 failed, 0 skipped"},
		"every subtest left out": {events: [][]event{first, child("a", left), child("b", left), pass}, want: "0 ran  0 failed  0 skipped  1 left out"},
		"one subtest left out":   {events: [][]event{first, child("a", pass), child("b", left), pass}, ok: true, want: "1 ran  0 failed  0 skipped  0 left out"},
		"crash of a first pass":  {events: [][]event{first, test("output", "panic"), end, second, pass, packageFails}, want: "--- FAIL: p TestA (one)\n    a_test.go:7: panic\n"},
		"nothing ran":            {want: "0 passed"},
	} {
		t.Run(name, func(t *testing.T) {
			var input, out strings.Builder
			for _, events := range c.events {
				for _, e := range events {
					if err := json.NewEncoder(&input).Encode(e); err != nil {
						t.Fatal(err)
					}
				}
			}
			err := run([]string{"sh", "-c", `printf %s "$0"; exit ` + c.status, input.String()}, &out, c.noSkip)
			if got := out.String(); (err == nil) != c.ok || !strings.Contains(got, c.want) || strings.Contains(got, "chatter") {
				t.Errorf("got error %v and\n%s\nwant success %t and %q", err, got, c.ok, c.want)
			}
		})
	}
}
