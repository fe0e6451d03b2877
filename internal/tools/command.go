package tools

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/tools/output"
	"github.com/paddock/paddock/internal/tools/spec"
)

const (
	statusNotFound = 127
	withoutBash    = "use the exec tool, which needs no shell"
)

// lacks says that a program is missing, and names the image that should have had it.
func (s *Set) lacks(program, next string) string {
	if image := s.box.View().Image(); image != "" {
		return "there is no " + program + " in the sandbox's image, " + text.Escape(image) + "\n" + next
	}
	return "there is no " + program + " in the sandbox\n" + next
}

type placement struct {
	Workdir    string `json:"workdir"`
	Background bool   `json:"background"`
	limits
}

func (p placement) check() error { return cmp.Or(checkWords("workdir", p.Workdir), p.limits.check()) }

type execArgs struct {
	Executable string   `json:"executable"`
	Args       []string `json:"args"`
	placement
}

func (a execArgs) check() error {
	return cmp.Or(required("executable", a.Executable), checkWords("executable", a.Executable), checkWords("args", a.Args...), a.placement.check())
}

type bashArgs struct {
	Command    string `json:"command"`
	Persistent bool   `json:"persistent"`
	Restart    bool   `json:"restart"`
	placement
}

func (a bashArgs) check() error {
	if a.Background && (a.Persistent || a.Restart) {
		return errors.New("background does not go with persistent or restart\nstart the job in a call of its own")
	}
	if err := required("command", a.Command); err != nil && !a.Restart {
		return err
	}
	return cmp.Or(checkWords("command", a.Command), a.placement.check())
}

// expandHome reads a leading ~ as the sandbox's home, as a shell would.
func (s *Set) expandHome(dir string) string {
	if dir != "~" && !strings.HasPrefix(dir, "~/") {
		return dir
	}
	for _, variable := range s.box.Env() {
		if home, ok := strings.CutPrefix(variable, "HOME="); ok {
			return home + dir[1:]
		}
	}
	return dir
}

func (c *Call) exec(a execArgs) spec.Result {
	a.Workdir = c.expandHome(a.Workdir)
	args := slices.Concat([]string{a.Executable}, a.Args)
	return c.command(args, a.placement, c.notStarted, func() string {
		words := make([]string, len(args))
		for i, arg := range args {
			words[i] = text.Shell(c.box.Redact(arg))
		}
		return strings.Join(words, " ")
	})
}

func (c *Call) bash(a bashArgs) spec.Result {
	a.Workdir = c.expandHome(a.Workdir)
	if a.Persistent || a.Restart {
		return c.inShell(a)
	}
	notStarted := func(err error) spec.Result {
		if failure, ok := errors.AsType[*link.Failed](err); ok && failure.Status == statusNotFound {
			return failed("%s", c.lacks("bash", withoutBash))
		}
		return c.notStarted(err)
	}
	return c.command([]string{"bash", "-c", "--", a.Command}, a.placement, notStarted, func() string { return a.Command })
}

// command runs a program, or starts it as a job, which is listed under title.
func (c *Call) command(args []string, p placement, notStarted func(error) spec.Result, title func() string) spec.Result {
	if p.Background {
		return c.startJob(args, p, notStarted, title())
	}
	tally := c.box.Gateway().Tally()
	defer tally.Close()
	out := c.capture(p.chars())
	process, err := c.startPiped(args, p.Workdir, out)
	if err != nil {
		return notStarted(err)
	}
	ctx, cancel := limitTime(c.ctx, p.timeout(defaultTimeout))
	defer cancel()
	result := process.finish(ctx)
	if c.streamed {
		leaveOutOutput(&result, out)
	} else {
		addOutput(&result, out)
	}
	addNetwork(&result, tally)
	return result
}

// addOutput closes an output, and puts it before the notes in a result.
func addOutput(result *spec.Result, out *output.Capture) {
	out.Close()
	var printed string
	printed, result.CutChars, result.OutputFile = out.Text()
	if printed != "" && result.Text != "" && !strings.HasSuffix(printed, "\n") {
		printed += "\n"
	}
	result.Text = printed + result.Text
}

// leaveOutOutput is addOutput for a client that has had the output, and words the end itself.
func leaveOutOutput(result *spec.Result, out *output.Capture) {
	out.Close()
	_, _, result.OutputFile = out.Text()
	if slices.Contains([]spec.State{spec.ExitNonzero, spec.Timeout, spec.Cancelled}, result.State) {
		_, result.Text, _ = strings.Cut(result.Text, "\n")
	}
}
