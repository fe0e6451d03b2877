//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestThePlanFollowsFromTheFigures(t *testing.T) {
	f := figures{rates: []rate{{one: 110, many: 1100}}, cost: cost{
		warm: use{memory: 5e6, server: -1}, busy: use{memory: 11e6, server: 1},
		firstTurn: use{database: 20e3}, laterTurn: use{server: 20, engine: 10, database: 20e3, log: 40e3},
	}}
	page, err := os.ReadFile("../docs/scaling.md")
	path := filepath.Join(t.TempDir(), "scaling.md")
	if err != nil || os.WriteFile(path, page, 0o600) != nil {
		t.Fatal("the page cannot be copied", err)
	}
	var written [2]string
	for i := range written {
		if err := f.writeInto(path); err != nil {
			t.Fatal(err)
		}
		page, _ = os.ReadFile(path)
		written[i] = string(page)
	}
	if written[0] != written[1] {
		t.Error("a second run changes the page")
	}
	for _, want := range []string{
		"| Events a second | 550 | 5,500 | 55,000 |", "sandboxes | 2 | 20 | 200 |", "| Memory for them | 16 GB | 160 GB | 1.1 TB |", "| Replicas | 1 | 5 | 50 |",
		"at least | 5 | 50 | 500 |", "| PostgreSQL's cores | 0.5 | 5 | 50 |", "| Its size | 100 GB |", "1 ms away | 200 |\n| One replica | 2,000 |",
	} {
		if !strings.Contains(written[0], want) {
			t.Errorf("%q is not in\n%s", want, written[0])
		}
	}
}
