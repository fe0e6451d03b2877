//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// measureCheckpoint compares a checkpoint after one edit with git status after one.
func measureCheckpoint(l *lab) ([]line, error) {
	dir, err := l.repository("checkpoints")
	if err := cmp.Or(err, os.WriteFile(dir+"/.gitignore", []byte("node_modules/\n*.log\n/dist\n"), 0o644)); err != nil {
		return nil, err
	}
	for i := range 50_000 {
		path := fmt.Sprintf("%s/d%d/d%d/f%d", dir, i/2000, i/20%100, i%20)
		if i%20 == 0 {
			err = cmp.Or(l.ctx.Err(), os.MkdirAll(filepath.Dir(path), 0o755))
		}
		if err := cmp.Or(err, os.WriteFile(path, fmt.Appendln(nil, i), 0o644)); err != nil {
			return nil, err
		}
	}
	if err := l.commit(dir); err != nil {
		return nil, err
	}
	if _, err := output(l.command(dir, l.paddock, "up", "checkpoints")); err != nil {
		return nil, err
	}
	// Not bound to the lab's context, so that an interrupted run still ends the sandbox.
	cleanup := *l
	cleanup.ctx = context.WithoutCancel(l.ctx)
	defer output(cleanup.command(dir, l.paddock, "rm", "--force", "checkpoints")) //nolint:errcheck // the lab is removed anyway
	edits := 0
	afterEdit := func(args ...string) sampler {
		return func() (float64, error) {
			edits++
			if err := os.WriteFile(dir+"/d0/d0/f0", fmt.Appendln(nil, "edit", edits), 0o644); err != nil {
				return 0, err
			}
			return l.timed(dir, args...)()
		}
	}
	got, err := l.medians(30, afterEdit(l.paddock, "checkpoint", "checkpoints"), afterEdit("git", "status"))
	if err != nil {
		return nil, err
	}
	return []line{line{what: "A checkpoint after one edit in 50,000 files", peer: "`git status`", ours: got[0], theirs: got[1], unit: "ms"}.atMost(3)}, nil
}
