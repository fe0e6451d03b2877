//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// idleCommand says that it has started, and then waits for the end of its input.
var idleCommand = []string{"sh", "-c", "echo ready; exec cat"}

// measureMemory sums a sandbox's processes while its command idles. RSS counts a
// page once for each process that shares it, and PSS once in all.
func measureMemory(l *lab) ([]line, error) {
	dir, err := l.repository("memory")
	if err != nil {
		return nil, err
	}
	srt, absent := l.peer("srt", dir, idleCommand...)
	var lines []line
	for _, field := range []string{"Pss", "Rss"} {
		samplers := []sampler{l.idle(field, dir, append(l.sandboxed("--"), idleCommand...))}
		if absent == nil {
			samplers = append(samplers, l.idle(field, dir, srt))
		}
		got, err := l.medians(3, samplers...)
		if err != nil {
			return lines, err
		}
		lines = append(lines, line{
			what: "Idle memory, " + strings.ToUpper(field), peer: "srt", ours: got[0], theirs: got[len(got)-1], unit: "MB",
			absent: absent, bar: "at most 25 MB", met: got[0] <= 25,
		})
	}
	return lines, nil
}

func (l *lab) idle(field, dir string, args []string) sampler {
	return func() (megabytes float64, err error) {
		cmd := l.command(dir, args...)
		cmd.Stderr = os.Stderr
		input, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr); err != nil {
			return 0, err
		}
		if err := cmd.Start(); err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, input.Close(), cmd.Wait()) }()
		if said, _ := bufio.NewReader(out).ReadString('\n'); said != "ready\n" {
			return 0, fmt.Errorf("the idle command said %q", said)
		}
		time.Sleep(500 * time.Millisecond) // for the start to settle
		return treeMemory(strconv.Itoa(cmd.Process.Pid), field)
	}
}

// treeMemory sums a field over a process and its descendants, less the idle command.
func treeMemory(pid, field string) (float64, error) {
	proc := "/proc/" + pid
	if name, err := os.ReadFile(proc + "/comm"); err != nil || string(name) == "cat\n" {
		return 0, err
	}
	data, err := os.ReadFile(proc + "/smaps_rollup")
	if err != nil {
		return 0, fmt.Errorf("%w\nmeasure memory as root", err)
	}
	_, value, _ := strings.Cut(string(data), "\n"+field+":")
	var total float64
	if _, err := fmt.Sscan(value, &total); err != nil {
		return 0, fmt.Errorf("read %s of process %s: %w", field, pid, err)
	}
	total *= 1024 / 1e6
	lists, _ := filepath.Glob(proc + "/task/*/children") // the pattern is sound
	if len(lists) == 0 {
		return 0, errors.New("this kernel does not list a process's children\nleave out the memory row with -only")
	}
	for _, list := range lists {
		children, _ := os.ReadFile(list) // a thread may have ended
		for child := range strings.FieldsSeq(string(children)) {
			more, err := treeMemory(child, field)
			if err != nil {
				return 0, err
			}
			total += more
		}
	}
	return total, nil
}
