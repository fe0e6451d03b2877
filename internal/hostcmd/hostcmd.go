// Package hostcmd runs the programs that a policy names on the host, such as the
// source of a secret, in a way that a sandbox cannot influence.
package hostcmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/capped"
	"github.com/paddock/paddock/internal/state"
)

const maxOutput = 64 << 10

// Runner runs programs outside the workspace, and never finds one on a part of
// PATH that a sandbox can write to, such as node_modules/.bin.
type Runner struct {
	Environ []string
	// Writable reports whether a sandbox can change what is at an absolute path.
	Writable func(path string) bool
}

// Error is a program that failed. Its output is kept apart from the message,
// because it may hold a secret.
type Error struct {
	Err    error
	Stderr string
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Output runs a program in "/" with input on its standard input, and returns
// what it prints. When ctx ends, the program is killed with all its children.
func (r Runner) Output(ctx context.Context, args []string, input []byte) ([]byte, error) {
	env, search := r.environment()
	program, err := lookPath(args[0], search)
	if err != nil {
		return nil, &Error{Err: err}
	}
	stdout, stderr := capped.Head{Most: maxOutput}, capped.Head{Most: maxOutput}
	cmd := exec.CommandContext(ctx, program, args[1:]...)
	cmd.Dir, cmd.Env = "/", env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	// Its own session keeps it off the terminal, which the sandbox is using.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// An agent that the program leaves running may hold its output open.
	cmd.WaitDelay = 200 * time.Millisecond
	err = cmd.Run()
	switch {
	case ctx.Err() != nil:
		err = fmt.Errorf("it did not finish in time: %w", ctx.Err())
	case stdout.Cut():
		err = fmt.Errorf("it printed more than %d KiB", maxOutput>>10)
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return stdout.Bytes(), nil
	}
	return nil, &Error{err, stderr.String()}
}

// Programs returns the executable files that the words of a command line name, by
// path or on PATH. One that a link puts in the workspace has to be guarded there.
func Programs(environ []string, command string) []string {
	_, search := Runner{environ, func(string) bool { return false }}.environment()
	var programs []string
	for word := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(" \t\n;|&()<>`'\"=", r) }) {
		for _, home := range []string{"~/", "$HOME/", "${HOME}/"} {
			if rest, ok := strings.CutPrefix(word, home); ok {
				word = filepath.Join(state.Getenv(environ)("HOME"), rest)
			}
		}
		// Each match, because Output passes over some directories.
		for _, dir := range search {
			if path, err := lookPath(word, []string{dir}); err == nil && isProgram(path) && !slices.Contains(programs, path) {
				programs = append(programs, path)
			}
		}
	}
	return programs
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func (r Runner) environment() (env, search []string) {
	search = []string{"/usr/local/bin", "/usr/bin", "/bin"}
	for _, variable := range r.Environ {
		switch name, value, _ := strings.Cut(variable, "="); name {
		case "PATH":
			search = filepath.SplitList(value)
		case "PWD", "OLDPWD":
		default:
			env = append(env, variable)
		}
	}
	search = slices.DeleteFunc(search, func(dir string) bool { return !filepath.IsAbs(dir) || r.Writable(dir) })
	return append(env, "PATH="+strings.Join(search, ":")), search
}

func lookPath(name string, search []string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	for _, dir := range search {
		if path := filepath.Join(dir, name); !strings.Contains(name, "/") && isProgram(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q is not on PATH, outside what the sandbox can write", name)
}
