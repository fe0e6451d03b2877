//go:build linux

package main

import "os"

// measureStart times /bin/true from start to exit.
func measureStart(l *lab) ([]line, error) {
	lines, err := l.starts("Cold start")
	if err != nil || os.Getuid() != 0 {
		return lines, err
	}
	other, err := l.unprivileged()
	if err != nil {
		return lines, err
	}
	more, err := other.starts("Cold start, unprivileged")
	return append(lines, more...), err
}

func (l *lab) starts(what string) ([]line, error) {
	dir, err := l.repository("start")
	if err != nil {
		return nil, err
	}
	var lines []line
	// In pairs, so that a slow peer's clean-up does not fall on a fast one.
	for _, peer := range []struct {
		name   string
		rounds int
		bar    float64
	}{{"bwrap", 200, 3}, {"floor", 200, 0}, {"fence", 15, 0}, {"srt", 15, 0}, {"podman", 15, 0}} {
		row := line{what: what, peer: peer.name, unit: "ms"}
		var args []string
		if args, row.absent = l.peer(peer.name, dir, "/bin/true"); row.absent == nil {
			got, err := l.medians(peer.rounds, l.timed(dir, l.sandboxed("--", "/bin/true")...), l.timed(dir, args...))
			if err != nil {
				return lines, err
			}
			row.ours, row.theirs = got[0], got[1]
		}
		if peer.bar != 0 {
			row = row.atMost(peer.bar)
		}
		lines = append(lines, row)
	}
	return lines, nil
}
