package hostcmd

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Find returns the path of a program on PATH. It passes over one that a link leads
// to where a sandbox can write.
func (r Runner) Find(name string) (string, error) {
	_, search := r.environment()
	for _, dir := range search {
		if path := filepath.Join(dir, name); isProgram(path) && !r.Writable(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q is not on PATH, outside what the sandbox can write", name)
}

// Command prepares a program that Find has returned, for a caller that needs its
// streams. It runs in "/" and in a session of its own, off the user's terminal.
func (r Runner) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, _ = r.environment()
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}
