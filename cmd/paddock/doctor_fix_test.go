package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/paddock/paddock/internal/doctor"
)

func TestProfileNeedsConsent(t *testing.T) {
	terminal := func() (theirs, ours *os.File, err error) {
		ours, theirs, err = pty.Open()
		return theirs, ours, err
	}
	for name, c := range map[string]struct {
		open      func() (theirs, ours *os.File, err error)
		input     string
		yes, want bool
	}{
		"y":            {open: terminal, input: "y\n", want: true},
		"Yes":          {open: terminal, input: " Yes\n", want: true},
		"n":            {open: terminal, input: "n\n"},
		"enter":        {open: terminal, input: "\n"},
		"end of input": {open: terminal, input: "\x04"},
		"piped y":      {open: os.Pipe, input: "y\n"},
		"--yes":        {open: os.Pipe, yes: true, want: true},
	} {
		t.Run(name, func(t *testing.T) {
			in, typing, err := c.open()
			if err != nil {
				t.Fatal(err)
			}
			defer in.Close()
			defer typing.Close()
			tools := t.TempDir()
			_, err = typing.WriteString(c.input)
			if err := errors.Join(err, os.WriteFile(tools+"/apparmor_parser", []byte("#!/bin/sh\n"), 0o755)); err != nil {
				t.Fatal(err)
			}
			profile := doctor.Profile{Binary: "/usr/bin/env", Dir: t.TempDir(), Tools: []string{tools, "/usr/bin"}}

			var shown strings.Builder
			installed, err := doctorOptions{yes: c.yes}.offer(profile, in, &shown)
			_, missing := os.Stat(profile.Path())
			if err != nil || installed != c.want || (missing == nil) != c.want {
				t.Errorf("installed: %t (%v), the file: %v; want %t", installed, err, missing, c.want)
			}
			if !strings.Contains(shown.String(), profile.String()) {
				t.Errorf("showed %q, not the profile", &shown)
			}
		})
	}
}
