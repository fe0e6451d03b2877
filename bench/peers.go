//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

var errMissing = errors.New("missing")

// peerSettings allows what Paddock's default policy does. Both fence and srt read it.
const peerSettings = `{
	"network": {"allowedDomains": ["` + allowedHost + `"], "deniedDomains": []},
	"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}
}`

// peer returns the command line that runs a command in another sandbox, once it
// has been seen to work in dir.
func (l *lab) peer(name, dir string, command ...string) ([]string, error) {
	path, err := exec.LookPath(name)
	if name == "floor" {
		if path, err = l.build(name); err != nil {
			return nil, err
		}
	} else if err != nil {
		return nil, errMissing
	}
	args := []string{path}
	switch name {
	case "bwrap":
		args = append(args, "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
	case "floor":
	case "podman":
		args, err = l.podman(path, dir)
	default:
		settings := l.dir + "/settings.json"
		args, err = append(args, "--settings", settings, "--"), os.WriteFile(settings, []byte(peerSettings), 0o644)
	}
	if err != nil {
		return nil, err
	}
	if _, err := output(l.command(dir, append(args, "/bin/true")...)); err != nil {
		return nil, doesNotRun(err)
	}
	return append(args, command...), nil
}

// doesNotRun prints why, and returns what the table says.
func doesNotRun(why error) error {
	fmt.Fprintln(os.Stderr, "bench:", why)
	return errors.New("does not run here")
}

// podman takes the first local image, and never pulls one.
func (l *lab) podman(path, dir string) ([]string, error) {
	args := []string{path}
	if l.user == nil {
		// An ordinary user's images are in the real home.
		args = []string{"env", "HOME=" + os.Getenv("HOME"), "XDG_RUNTIME_DIR=" + os.Getenv("XDG_RUNTIME_DIR"), path}
	}
	images, err := output(l.command(dir, append(args, "images", "--quiet")...))
	if err != nil || images == "" {
		return nil, errors.New("has no local image")
	}
	return append(args, "run", "--rm", "--pull=never", "--network=none", "--entrypoint=", strings.Fields(images)[0]), nil
}
