//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// measureWorkspace shows whether the start grows with the workspace.
func measureWorkspace(l *lab) ([]line, error) {
	empty, emptyErr := l.repository("empty")
	large, err := l.repository("large")
	if err := cmp.Or(emptyErr, err); err != nil {
		return nil, err
	}
	for i := range 300_000 {
		path := fmt.Sprintf("%s/d%d/d%d/f%d", large, i/10_000, i/100%100, i%100)
		if i%100 == 0 {
			err = cmp.Or(l.ctx.Err(), os.MkdirAll(filepath.Dir(path), 0o755))
		}
		if err := cmp.Or(err, os.WriteFile(path, nil, 0o644)); err != nil {
			return nil, err
		}
	}
	if err := l.commit(large); err != nil {
		return nil, err
	}
	args := l.sandboxed("--", "/bin/true")
	compare := func(what string) (line, error) {
		got, err := l.medians(200, l.timed(large, args...), l.timed(empty, args...))
		if err != nil {
			return line{}, err
		}
		return line{what: what, peer: "an empty workspace", ours: got[0], theirs: got[1], unit: "ms"}.atMost(1.1), nil
	}
	plain, err := compare("Cold start among 300,000 files")
	if err != nil {
		return nil, err
	}
	// The harder case: only the index says whether a .env is tracked.
	if err := cmp.Or(os.WriteFile(large+"/.env", nil, 0o644), os.WriteFile(empty+"/.env", nil, 0o644)); err != nil {
		return nil, err
	}
	withEnv, err := compare("The same, each with an untracked `.env`")
	if err != nil {
		return nil, err
	}
	return []line{plain, withEnv}, nil
}
