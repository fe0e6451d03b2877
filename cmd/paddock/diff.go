package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/terminal"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace"
)

func newDiff() *cobra.Command {
	var all, stat, asJSON bool
	cmd := &cobra.Command{
		Use:   "diff NAME [PATH...]",
		Short: "Show what a sandbox has changed",
		Long: `Show what a sandbox has changed, committed or not. A git workspace is compared with
what was cloned or last applied, and the live checkout with the checkpoint that
was last taken or restored.

Piped output is a patch that git apply takes.`,
		Example:           "  paddock diff fix --stat\n  paddock diff fix src > fix.patch",
		Args:              takes(1, math.MaxInt, "a sandbox's name, and any number of paths"),
		ValidArgsFunction: completeSandbox,
		RunE: func(_ *cobra.Command, args []string) error {
			w, err := openWorkspace(args[0])
			if err != nil {
				return err
			}
			if all {
				w = w.FromStart()
			}
			paths := fromHere(w, args[1:])
			if !stat && !asJSON {
				return showPatch(w, paths)
			}
			stats, err := w.Stats(paths)
			if err != nil {
				return err
			}
			if asJSON {
				return showJSON(map[string]any{"version": 1, "files": stats})
			}
			return showStats(stats)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "compare with what was cloned, or with the first checkpoint")
	cmd.Flags().BoolVar(&stat, "stat", false, "list the files, with counts of lines")
	cmd.Flags().BoolVar(&asJSON, "json", false, "list the files as JSON")
	return cmd
}

// fromHere makes paths relative to the current directory, if that is in the workspace.
func fromHere(w *workspace.Workspace, paths []string) []string {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	for i, path := range paths {
		if err == nil && !filepath.IsAbs(path) && w.Holds(dir) {
			paths[i] = filepath.Join(dir, path)
		}
	}
	return paths
}

func showPatch(w *workspace.Workspace, paths []string) error {
	if !terminal.Is(os.Stdout) {
		return w.Diff(os.Stdout, paths, true)
	}
	out := bufio.NewWriter(os.Stdout)
	if err := w.Diff(&escapedLines{out: out}, paths, false); err != nil {
		return err
	}
	return out.Flush()
}

// escapedLines passes on whole lines, with no control character but tabs.
type escapedLines struct {
	out     io.Writer
	partial []byte
}

func (e *escapedLines) Write(data []byte) (int, error) {
	for chunk := range bytes.Lines(data) {
		if e.partial = append(e.partial, chunk...); !bytes.HasSuffix(chunk, []byte("\n")) {
			break
		}
		cells := strings.Split(string(e.partial[:len(e.partial)-1]), "\t")
		for i, cell := range cells {
			cells[i] = text.Escape(cell)
		}
		if _, err := fmt.Fprintln(e.out, strings.Join(cells, "\t")); err != nil {
			return 0, err
		}
		e.partial = e.partial[:0]
	}
	return len(data), nil
}

func showStats(stats []workspace.Stat) error {
	if len(stats) == 0 {
		return nil
	}
	var rows [][]string
	var added, removed int
	for _, s := range stats {
		name, size := s.Path, fmt.Sprintf("+%d -%d", s.Added, s.Removed)
		if s.From != "" {
			name = s.From + " => " + name
		}
		if s.Binary {
			size = "binary"
		}
		if s.OldMode != "" && s.NewMode != "" && s.OldMode != s.NewMode {
			size += ", mode " + s.OldMode + " => " + s.NewMode
		}
		rows, added, removed = append(rows, []string{s.Status, name, size}), added+s.Added, removed+s.Removed
	}
	return showRows(append(rows, []string{fmt.Sprintf("%s changed, +%d -%d", countOf(len(stats), "file"), added, removed)}))
}

func countOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
