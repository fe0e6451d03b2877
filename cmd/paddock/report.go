package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/view"
)

// report says what the user should know once a run has ended.
type report struct {
	box    *sandbox.Sandbox
	config view.Config
	args   []string
	quiet  bool
}

// end prints the report, and returns how the program should exit.
func (r report) end(exited *link.Exited, err error) error {
	list("denied", r.box.Gateway().Denials())
	var failed *link.Failed
	switch {
	case errors.Is(err, sandbox.ErrTimeLimit):
		limit := r.config.Policy.Limits.Time
		say(fmt.Sprintf("the time limit of %s (%s) has passed, so the command was ended\nraise it with --time", limit.Value, limit.Origin))
		return exitStatus(statusTimeLimit)
	case errors.As(err, &failed) && failed.Status != 0:
		say(text.Escape(failed.Reason) + "\n" + r.startAdvice(failed.Status))
		return exitStatus(failed.Status)
	case err != nil:
		return err
	}
	// A command that a signal has ended did not fail for want of anything.
	if exited.Status != 0 && exited.Status < 128 && !r.quiet {
		r.hints(exited.Refused)
	}
	return exitStatus(exited.Status)
}

func list(what string, denials []gateway.Denial) {
	for _, d := range denials {
		times := ""
		if d.Count > 1 {
			times = fmt.Sprintf(" (%d times)", d.Count)
		}
		say(fmt.Sprintf("%s %s%s: %s\n%s%s", what, d.Target, times, d.Reason, d.Fix, orProfile(d)))
	}
}

// orProfile offers the built-in profile that would allow what no rule does.
func orProfile(d gateway.Denial) string {
	host, service, _ := net.SplitHostPort(d.Target)
	port, _ := strconv.ParseUint(service, 10, 16)
	if profile := layers.ProfileFor(host, uint16(port)); profile != "" && strings.HasPrefix(d.Fix, "allow it with --allow "+host) {
		return ", or the profile: -p " + profile
	}
	return ""
}

func (r report) hints(refused []uint16) {
	network := r.config.Policy.Network
	list("could not reach", r.box.Gateway().Failures())
	list("withheld a secret from", r.box.Gateway().Withheld())
	for _, port := range refused {
		published := func(p policy.Setting[policy.Publish]) bool { return p.Value.Port == port }
		if !slices.ContainsFunc(network.Publish, published) {
			say(fmt.Sprintf("nothing in the sandbox answered on localhost:%d, and the host's localhost is out of reach\n"+
				"if the host serves that port, allow it with --host-port %d", port, port))
		}
	}
	if r.box.Guest().ProxyPort != 0 && network.Mode.Value != policy.ModeNone {
		say("this kernel cannot capture traffic, so only programs that follow HTTPS_PROXY reach the network\nrun paddock doctor")
	}
	say(r.box.View().HiddenHint())
}

// startAdvice says what to do about a command that did not start.
func (r report) startAdvice(status uint8) string {
	if path, err := exec.LookPath(r.args[0]); err == nil {
		if path, err = filepath.Abs(path); err == nil && !r.box.View().Shows(path) {
			if target, err := filepath.EvalSymlinks(path); err == nil {
				path = target
			}
			return fmt.Sprintf("the host has it at %s: show it with --read %s", text.Escape(path), text.Shell(filepath.Dir(path)))
		}
	}
	if _, err := os.Lstat(r.args[0]); err != nil && status == 127 {
		return "check its name, and PATH"
	}
	return "check its mode and its first line; --read shows an interpreter from outside the workspace"
}
