//go:build linux

// Bench runs Paddock and its peers side by side, and prints a Markdown table of
// ratios. Run it from the checkout. peers.sh installs the peers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

// rows lists what can be measured. Each has a file of its own.
var rows = []struct {
	name    string
	measure func(*lab) ([]line, error)
}{
	{"start", measureStart},
	{"workspace", measureWorkspace},
	{"download", measureDownload},
	{"secret", measureSecret},
	{"work", measureWork},
	{"memory", measureMemory},
	{"mcp", measureMCP},
	{"checkpoint", measureCheckpoint},
	{"grep", measureGrep},
	{"exec", measureExec},
	{"many", measureMany},
	{"container", measureContainer},
	{"vm", measureVM},
	{"session", measureSession},
	{"turns", measureTurns},
	{"idle", measureIdle},
	{"scale", measureScale},
}

// roles are what this program does when a row runs it, inside a sandbox or outside.
var roles = map[string]func(args []string) error{
	"fetch":    fetch,
	"requests": timeRequests,
	"time":     timeCommand,
}

func main() {
	var err error
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		err = roles[os.Args[1]](os.Args[2:])
	} else {
		err = run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var names []string
	for _, row := range rows {
		names = append(names, row.name)
	}
	all := strings.Join(names, ",")
	only := flag.String("only", all, "measure these `rows`")
	binary := flag.String("paddock", "", "measure this `binary` in place of a fresh build")
	daemon := flag.String("paddockd", "", "measure this server `binary`, by its absolute path, in place of a fresh build")
	rounds := flag.Int("rounds", 0, "take `N` samples of everything, in place of each row's own number")
	flag.Parse()
	chosen := append(strings.Split(*only, ","), flag.Args()...)
	for _, name := range chosen {
		if !slices.Contains(names, name) || flag.NArg() > 0 {
			return fmt.Errorf("cannot measure %q\nchoose with -only from %s", strings.Join(chosen, " "), all)
		}
	}

	// Caught, so that an interrupted run still cleans up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "paddock-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	l := &lab{ctx: ctx, dir: dir, rounds: *rounds, paddockd: *daemon}
	if err := l.prepare(*binary); err != nil {
		return err
	}

	machine := l.describe()
	var lines []line
	for _, row := range rows {
		if !slices.Contains(chosen, row.name) || ctx.Err() != nil {
			continue
		}
		fmt.Fprintln(os.Stderr, "bench: measuring", row.name)
		measured, rowErr := row.measure(l)
		if lines = append(lines, measured...); rowErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", row.name, rowErr))
		}
	}
	fmt.Print(table(lines), "\n", machine)
	return errors.Join(err, ctx.Err())
}
