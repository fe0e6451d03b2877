package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/doctor"
)

// shared keeps files at their paths in the checkout, so that the docs' commands work from there too.
const shared = "share/paddock/"

// contents returns a target's files, laid out as under /usr/local.
func (r release) contents(target string) (map[string][]byte, error) {
	files := map[string][]byte{}
	patterns := []string{
		"LICENSE", "README.md", "docs/*.{md,png}", "image/Dockerfile",
		"integrations/pi/package.json", "integrations/pi/src/**/*.ts", "integrations/pi/skills/**/*.md",
	}
	binaries := map[string]binary{"paddock": {"paddock", target}}
	if system, arch, _ := strings.Cut(target, "/"); system != "linux" {
		binaries["paddock-linux-"+arch] = binary{"paddock", "linux/" + arch} // a container's guest
	} else {
		files[shared+"apparmor/paddock"] = []byte(doctor.NewProfile("/usr/local/bin/paddock").String())
		if slices.Contains(r.programs, "paddockd") {
			binaries["paddockd"] = binary{"paddockd", target}
			patterns = append(patterns, "packaging/*.service")
		}
	}
	licences := map[string]string{}
	for name, b := range binaries {
		var err error
		if files["bin/"+name], err = r.compiler.build(b); err != nil {
			return nil, err
		}
		if err := errors.Join(r.compiler.addLicences(licences, b), addCompletions(files, b.program)); err != nil {
			return nil, err
		}
	}
	files[shared+"THIRD-PARTY-LICENSES"] = joinLicences(licences)
	for _, pattern := range patterns {
		if err := addShared(files, os.DirFS(r.source), pattern); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func addShared(files map[string][]byte, source fs.FS, pattern string) error {
	paths, err := doublestar.Glob(source, pattern, doublestar.WithFailOnIOErrors())
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		return fmt.Errorf("nothing matches %s: run make dist at the top of a whole checkout", pattern)
	}
	for _, path := range paths {
		if files[shared+path], err = fs.ReadFile(source, path); err != nil {
			return err
		}
	}
	return nil
}

// addCompletions runs no program, which may be for another system. Cobra's scripts
// depend only on the name: they ask the program for the rest when Tab is pressed.
func addCompletions(files map[string][]byte, program string) error {
	var bash, zsh, fish bytes.Buffer
	root := &cobra.Command{Use: program}
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	files["share/bash-completion/completions/"+program] = bash.Bytes()
	files["share/zsh/site-functions/_"+program] = zsh.Bytes()
	files["share/fish/vendor_completions.d/"+program+".fish"] = fish.Bytes()
	return err
}
