package hostsockets

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/confine"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
)

// Covers hides the host's sockets that lie in what a plan shows. A
// read-only mount does not stop a connect, and only a recent Landlock does.
func Covers(p plan.Plan, landlockABI int) ([]plan.Cover, error) {
	if landlockABI >= confine.ABISockets {
		return nil, nil
	}
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, fmt.Errorf("list the host's sockets: %w\nmount /proc", err)
	}
	mounts := map[string]plan.Mount{}
	for _, m := range p.Mounts {
		mounts[m.Path] = m
	}
	nearest := func(path string) string {
		for _, ok := mounts[path]; !ok && path != "/"; _, ok = mounts[path] {
			path = filepath.Dir(path)
		}
		return path
	}
	// places returns every path inside that leads to one of the host's.
	places := func(path string) (inside []string) {
		for _, m := range p.Mounts {
			if m.Kind != plan.Bind || m.Private || !hostpath.Within(path, m.Source) {
				continue
			}
			if at := m.Path + path[len(m.Source):]; nearest(at) == m.Path {
				inside = append(inside, at)
			}
		}
		return inside
	}
	var covers []plan.Cover
	seen := map[string]bool{}
	for line := range strings.SplitSeq(string(table), "\n") {
		// The path is the last column, and the only one with a slash.
		start := strings.IndexByte(line, '/')
		if start < 1 || line[start-1] != ' ' || seen[line[start:]] {
			continue
		}
		seen[line[start:]] = true
		path, err := filepath.EvalSymlinks(line[start:])
		if err != nil {
			continue
		}
		for _, at := range places(path) {
			if info, err := os.Lstat(path); err == nil && info.Mode()&os.ModeSocket != 0 {
				covers = append(covers, plan.Cover{Kind: plan.Hide, Path: at})
			}
		}
	}
	return covers, nil
}
