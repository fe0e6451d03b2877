// Dist makes the release archives and their checksums. Run it with make dist, at the module's root.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	allTargets  = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}
	allPrograms = []string{"paddock", "paddockd"}
)

// release is all that the archives' bytes depend on, beside the version of Go.
type release struct {
	source   string
	version  string
	date     time.Time
	targets  []string
	programs []string
	compiler compiler
}

func main() {
	version := flag.String("version", "", "the release's name")
	date := flag.Int64("date", 0, "the time of every file, in seconds since 1970")
	targets := flag.String("targets", strings.Join(allTargets, " "), "the systems to build for")
	programs := flag.String("programs", strings.Join(allPrograms, " "), "the programs to include")
	goCommand := flag.String("go", "go", "the go command")
	out := flag.String("out", "dist", "the directory to write to")
	flag.Parse()
	r := release{
		source: ".", version: *version, date: time.Unix(*date, 0),
		targets: strings.Fields(*targets), programs: strings.Fields(*programs),
		compiler: goCompiler{command: *goCommand, source: ".", version: *version},
	}
	if err := r.write(*out); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func (r release) check() error {
	if !regexp.MustCompile(`^\w[\w.+-]*$`).MatchString(r.version) {
		return fmt.Errorf("the version %q cannot be part of a file's name: set one, as in make dist VERSION=v1.0.0", r.version)
	}
	if len(r.targets) == 0 {
		return fmt.Errorf("TARGETS is empty: choose among %s", strings.Join(allTargets, " "))
	}
	for _, target := range r.targets {
		if !slices.Contains(allTargets, target) {
			return fmt.Errorf("TARGETS has %q: choose among %s", target, strings.Join(allTargets, " "))
		}
	}
	for _, program := range r.programs {
		if !slices.Contains(allPrograms, program) {
			return fmt.Errorf("PROGRAMS has %q: choose among %s", program, strings.Join(allPrograms, " "))
		}
	}
	if !slices.Contains(r.programs, "paddock") {
		return errors.New("PROGRAMS needs paddock, which paddockd runs too")
	}
	return nil
}

// write puts an archive for each target in dir. The checksums come last, so a run that fails leaves none.
func (r release) write(dir string) error {
	if err := r.check(); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	sumsPath := filepath.Join(dir, "SHA256SUMS")
	if err := os.Remove(sumsPath); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	var sums []byte
	for _, target := range slices.Compact(slices.Sorted(slices.Values(r.targets))) {
		files, err := r.contents(target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		top := "paddock-" + r.version + "-" + strings.ReplaceAll(target, "/", "-")
		archive, err := pack(top, files, r.date)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		path := filepath.Join(dir, top+".tar.gz")
		if err := os.WriteFile(path, archive, 0o644); err != nil {
			return err
		}
		fmt.Println(path)
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), filepath.Base(path))
	}
	return os.WriteFile(sumsPath, sums, 0o644)
}
