package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/cli"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/text"
)

// report says what the user should know once a command has ended.
type report struct {
	// ask gets the sandbox's account, which also says whether it shows a path.
	ask   func(path string) api.SandboxReport
	args  []string
	quiet bool
	// attached says that a failure has come from a supervisor, and not from the guest.
	attached bool
}

// end prints the report, and returns how the program should exit.
func (r report) end(exited link.Exited, err error) error {
	account := r.ask("")
	list("denied", account.Denials)
	failed, _ := errors.AsType[*link.Failed](err)
	switch {
	case errors.Is(err, sandbox.ErrTimeLimit):
		say(err.Error())
		return exitStatus(supervisor.StatusTimeLimit)
	case errors.Is(err, backend.ErrOutOfMemory), failed != nil && failed.Status == supervisor.StatusOutOfMemory && r.attached:
		say(err.Error())
		return exitStatus(supervisor.StatusOutOfMemory)
	case failed != nil && failed.Status > supervisor.StatusFailure:
		say(text.Escape(failed.Reason) + "\n" + r.startAdvice(failed.Status, account.Image))
		return exitStatus(failed.Status)
	case failed != nil && failed.Status == supervisor.StatusTimeLimit:
		say(failed.Reason)
		return exitStatus(failed.Status)
	case err != nil:
		return err
	}
	for _, reached := range exited.Reached {
		say(reached.Text)
	}
	// A command that a signal has ended did not fail for want of anything.
	if exited.Status != 0 && !bySignal(exited.Status) && !r.quiet && len(exited.Reached) == 0 {
		hints(account, exited.Refused)
	}
	return exitStatus(exited.Status)
}

// bySignal tells 128 plus one of Linux's 64 signals from the higher statuses that programs
// choose: ssh fails with 255, and npm with a negative errno.
func bySignal(status uint8) bool { return status > 128 && status <= 128+64 }

func list(what string, denials []api.Denial) {
	for _, d := range denials {
		say(cli.Denial(what, d))
	}
}

func hints(account api.SandboxReport, refused []uint16) {
	list("could not reach", account.Failures)
	list("withheld a secret from", account.Withheld)
	for _, port := range refused {
		if !slices.Contains(account.Published, port) {
			say(fmt.Sprintf("nothing in the sandbox answered on localhost:%d, and the host's localhost is out of reach\n"+
				"if the host serves that port, allow it with --host-port %d", port, port))
		}
	}
	if account.ProxyOnly {
		say("this kernel cannot capture traffic, so only programs that follow HTTPS_PROXY reach the network\nrun paddock doctor")
	}
	if account.Hidden != "" {
		say(account.Hidden)
	}
}

// startAdvice says what to do about a command that did not start.
func (r report) startAdvice(status uint8, image string) string {
	if image != "" && status == 127 && !strings.Contains(r.args[0], "/") {
		return "the image " + text.Escape(image) + " lacks it: choose another with --image, or the host's programs with --image host"
	}
	if path, err := exec.LookPath(r.args[0]); err == nil {
		if path, err = filepath.Abs(path); err == nil && !r.ask(path).PathShown {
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
