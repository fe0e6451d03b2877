//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/paddock/paddock"
)

// measureExec times /bin/true through the Go package, in a sandbox that runs.
func measureExec(l *lab) ([]line, error) {
	dir, err := l.repository("exec")
	if err != nil {
		return nil, err
	}
	template := l.command(dir, l.sandboxed()...)
	policy, err := paddock.LoadPolicy(paddock.PolicyOptions{Workspace: dir, Environ: template.Env})
	if err != nil {
		return nil, err
	}
	box, err := paddock.Start(l.ctx, policy, paddock.WithBinary(template.Path))
	if err != nil {
		return nil, err
	}
	defer box.Close()
	got, err := l.medians(1001,
		stopwatch(func() ([]byte, error) { return box.Command(l.ctx, "/bin/true").Output() }),
		stopwatch(func() ([]byte, error) { return exec.CommandContext(l.ctx, "/bin/true").Output() }))
	if err != nil {
		return nil, err
	}
	return []line{line{what: "A command through the Go package", peer: "`os/exec`", ours: 1000 * got[0], theirs: 1000 * got[1], unit: "µs"}.atMost(3)}, nil
}

// measureMany sums the memory of many idle sandboxes, each of which has run a command.
func measureMany(l *lab) (lines []line, err error) {
	const count = 200
	dir, err := l.repository("many")
	if err != nil {
		return nil, err
	}
	binary := l.sandboxed()[0]
	stop := []string{binary, "stop"}
	defer func() { err = errors.Join(err, l.cleanUp(stop...)) }()
	for i := range count {
		name := fmt.Sprint("idle", i)
		if _, err := output(l.command(dir, binary, "up", name, "--allow", "a.test")); err != nil {
			return nil, err
		}
		stop = append(stop, name)
		if _, err := output(l.command(dir, binary, "exec", name, "--", "/bin/true")); err != nil {
			return nil, err
		}
	}
	listed, err := output(l.command(dir, binary, "ls", "--json"))
	if err != nil {
		return nil, err
	}
	var list struct{ Sandboxes []struct{ PID int } }
	if err := json.Unmarshal([]byte(listed), &list); err != nil || len(list.Sandboxes) != count {
		return nil, errors.Join(err, fmt.Errorf("%d of %d sandboxes are listed", len(list.Sandboxes), count))
	}
	for _, field := range []string{"Pss", "Rss"} {
		var total float64
		for _, sandbox := range list.Sandboxes {
			megabytes, err := treeMemory(strconv.Itoa(sandbox.PID), field)
			if err != nil {
				return lines, err
			}
			total += megabytes
		}
		lines = append(lines, line{
			what: fmt.Sprintf("%d idle sandboxes, %s", count, strings.ToUpper(field)), ours: total, unit: "MB",
			bar: "at most 5 GB", met: total <= 5000,
		})
	}
	return lines, nil
}
