package hostcmd

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"
)

func TestProgramsASandboxCanWriteAreNotFound(t *testing.T) {
	planted := t.TempDir()
	if err := os.WriteFile(planted+"/echo", []byte("#!/bin/sh\nprintf planted"), 0o755); err != nil {
		t.Fatal(err)
	}
	for writable, want := range map[string]string{planted: "real", "/elsewhere": "planted"} {
		r := Runner{[]string{"PATH=.:" + planted + ":/usr/bin:/bin"}, func(path string) bool { return path == writable }}
		for _, args := range [][]string{{"echo", "-n", "real"}, {"sh", "-c", "env echo -n real"}} {
			if got, err := r.Output(t.Context(), args, nil); err != nil || string(got) != want {
				t.Errorf("%q gave %q (%v), want %q", args, got, err, want)
			}
		}
	}
}

func TestFailuresKeepOutputOutOfTheMessage(t *testing.T) {
	r := Runner{Writable: func(string) bool { return false }}
	if got, err := r.Output(t.Context(), []string{"sh", "-c", "pwd; cat"}, []byte("input")); err != nil || string(got) != "/\ninput" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := r.Output(t.Context(), []string{"sh", "-c", "echo out; echo why >&2; exit 3"}, nil)
	if failure, ok := errors.AsType[*Error](err); !ok || err.Error() != "exit status 3" || failure.Stderr != "why\n" {
		t.Errorf("got %#v", err)
	}
	if _, err := r.Output(t.Context(), []string{"head", "-c", "100000", "/dev/zero"}, nil); err == nil || !strings.Contains(err.Error(), "more than") {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := r.Output(ctx, []string{"sh", "-c", "sleep 1000 & wait"}, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
