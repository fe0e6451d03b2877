//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/text"
)

// allowedHost is the one host that every sandbox allows.
const allowedHost = "a.test"

// lab is a temporary directory with the programs under test, and a home.
type lab struct {
	ctx    context.Context
	dir    string
	rounds int
	// paddock and self are copies that any user can run.
	paddock, self string
	// paddockd is built when a row first needs it.
	paddockd string
	home     string
	path     string
	// env is added to every command's variables.
	env []string
	// user is nil for the calling user.
	user *syscall.Credential
}

func (l *lab) prepare(binary string) (err error) {
	syscall.Umask(0o022)
	if l.dir, err = filepath.EvalSymlinks(l.dir); err != nil {
		return err
	}
	bin := l.dir + "/bin"
	l.paddock, l.self, l.home, l.path = bin+"/paddock", bin+"/bench", l.dir+"/home", os.Getenv("PATH")
	if err := errors.Join(os.Chmod(l.dir, 0o755), os.Mkdir(bin, 0o755), os.Mkdir(l.home, 0o755)); err != nil {
		return err
	}
	if binary == "" {
		binary = l.dir + "/built"
		version, _ := output(exec.Command("git", "describe", "--tags", "--always", "--dirty")) // there may be no repository
		build := exec.CommandContext(l.ctx, "go", "build", "-trimpath", "-ldflags=-X main.release="+version,
			"-o", binary, "github.com/paddock/paddock/cmd/paddock")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if _, err := output(build); err != nil {
			return fmt.Errorf("%w\nrun this from the checkout, or name a binary with -paddock", err)
		}
	}
	// Copied, as an installed program is: a file that the linker wrote through a
	// mapping can start more slowly.
	for to, from := range map[string]string{l.paddock: binary, l.self: "/proc/self/exe"} {
		data, err := os.ReadFile(from)
		if err := errors.Join(err, os.WriteFile(to, data, 0o755)); err != nil {
			return err
		}
	}
	return nil
}

// build makes one of the small programs below this directory, and returns the path of a copy, as prepare does.
func (l *lab) build(name string) (string, error) {
	built, path := l.dir+"/built-"+name, l.dir+"/bin/"+name
	build := exec.CommandContext(l.ctx, "go", "build", "-ldflags=-s -w", "-o", built, "github.com/paddock/paddock/bench/"+name)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if _, err := output(build); err != nil {
		return "", err
	}
	data, err := os.ReadFile(built)
	return path, errors.Join(err, os.WriteFile(path, data, 0o755))
}

// unprivileged returns the lab of a user who needs no account.
func (l *lab) unprivileged() (*lab, error) {
	const id = 54321
	other := *l
	other.home, other.user = l.dir+"/user", &syscall.Credential{Uid: id, Gid: id}
	return &other, other.mkdir(other.home)
}

func (l *lab) mkdir(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil || l.user == nil {
		return err
	}
	return os.Chown(dir, int(l.user.Uid), int(l.user.Gid))
}

// repository makes an empty git repository in the lab's home.
func (l *lab) repository(name string) (string, error) {
	dir := filepath.Join(l.home, name)
	if err := l.mkdir(dir); err != nil {
		return "", err
	}
	_, err := output(l.command(dir, "git", "init", "-q"))
	return dir, err
}

// commit commits everything in a repository, and waits until it is on disk, so
// that the writing does not disturb what is measured.
func (l *lab) commit(dir string) error {
	_, err := output(l.command(dir, "sh", "-c",
		"git add -A && git -c gc.auto=0 -c maintenance.auto=false -c user.name=Bench -c user.email=bench@a.test commit -qm files && sync -f ."))
	return err
}

// command prepares a program, with an environment that holds nothing of the user's but PATH.
func (l *lab) command(dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append([]string{"HOME=" + l.home, "PATH=" + l.path, "LANG=C.UTF-8"}, l.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: l.user}
	return cmd
}

// cleanUp runs a command even after an interrupt.
func (l *lab) cleanUp(args ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = l.command(l.dir, args...).Env
	_, err := output(cmd)
	return err
}

// sandboxed is the command line that runs the rest in Paddock, with one allowed host.
func (l *lab) sandboxed(rest ...string) []string {
	return append([]string{l.paddock, "run", "--allow", allowedHost}, rest...)
}

// output runs a command, and returns what it printed.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %.500s", filepath.Base(cmd.Path), err, text.Escape(strings.TrimSpace(stderr.String())))
	}
	return strings.TrimSpace(string(out)), err
}
