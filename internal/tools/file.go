package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/capped"
	"github.com/paddock/paddock/internal/drain"
	"github.com/paddock/paddock/internal/explain"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/tools/files"
	"github.com/paddock/paddock/internal/tools/output"
	"github.com/paddock/paddock/internal/tools/spec"
)

const (
	maxReply = 16 << 20
	// noteRoom is what a reply's own notes may add to its limit.
	noteRoom = 1000
)

// fileTool has a process inside do the work, so that the kernel applies the policy.
func (c *Call) fileTool(tool string, args json.RawMessage) spec.Result {
	args, l, err := takeLimit(args)
	if err != nil {
		return rejected("%v", err)
	}
	view := c.box.View()
	// Otherwise a file could be masked between the making of these lists and the call.
	view.Guard.Check()
	request, err := json.Marshal(files.Request{Tool: tool, Args: args, MaxChars: l.chars(), Hidden: view.HiddenPaths(), Guarded: view.GuardedPaths()})
	if err != nil {
		return rejected("the arguments are not JSON: %v", err)
	}
	answer := capped.Head{Most: maxReply}
	result := c.runFileTool(request, &answer)
	if result.State != spec.Success {
		if result.State == spec.ExitNonzero {
			failure := failed("the %s tool failed: %s", tool, shorten(answer.String(), noteRoom))
			if failure.Limits = result.Limits; len(result.Limits) > 0 {
				failure.Text += "\n" + result.Text
			}
			return failure
		}
		return result
	}
	var reply files.Reply
	if json.Unmarshal(answer.Bytes(), &reply) != nil || !sound(reply) {
		return failed("the %s tool gave an answer that is too large or not understood\nask for less", tool)
	}
	result = spec.Result{State: reply.State, Text: reply.Text, Image: reply.Image, Data: reply.Data, CutChars: reply.CutChars, NextOffset: reply.NextOffset}
	if over := utf8.RuneCountInString(reply.Text) - l.chars(); over > noteRoom {
		result.Text, result.CutChars = string(output.First([]byte(reply.Text), l.chars())), reply.CutChars+int64(over)
		note(&result, "%d characters cut", over)
	}
	// An explanation speaks of the host, which is no tenant's business.
	if reply.Refused != nil && reply.State != spec.Success && c.box.ViewConfig().Tenant == nil {
		c.explainRefusal(&result, *reply.Refused)
	}
	return result
}

// takeLimit takes out max_output_chars. The tool checks its other arguments.
func takeLimit(args json.RawMessage) (rest json.RawMessage, l limits, err error) {
	const name = "max_output_chars"
	given, err := object(args)
	if err != nil || given == nil {
		return json.RawMessage("{}"), l, err
	}
	if given[name] == nil {
		return args, l, nil
	}
	if string(given[name]) != "null" {
		// Some models write 5 as 5.0 or "5".
		n, err := strconv.ParseFloat(strings.Trim(string(given[name]), `"`), 64)
		if err != nil || n != math.Trunc(n) {
			return nil, l, errors.New(name + " has the wrong type\npass a whole number")
		}
		l.MaxOutputChars = new(int64(max(0, min(n, maxChars))))
	}
	delete(given, name)
	rest, err = json.Marshal(given)
	return rest, l, errors.Join(err, l.check())
}

func sound(reply files.Reply) bool {
	images := []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	return slices.Contains([]spec.State{spec.Success, spec.Error, spec.Rejected}, reply.State) &&
		reply.CutChars >= 0 && reply.NextOffset >= 0 && (reply.Image == nil || slices.Contains(images, reply.Image.MediaType))
}

func (c *Call) runFileTool(request []byte, answer io.Writer) spec.Result {
	stdin, feed, err := drain.InputPipe()
	if err != nil {
		return c.notStarted(err)
	}
	defer closeAll(stdin, feed)
	pipe, err := drain.NewPipe(answer)
	if err != nil {
		return c.notStarted(err)
	}
	p, err := c.start(&link.Exec{
		Args: []string{plan.Binary, FileCommand}, Streams: [3]link.Stream{link.Attached, link.Attached, link.Attached},
	}, stdin, pipe.Writer, pipe.Writer)
	if err != nil {
		pipe.Abandon()
		return c.notStarted(err)
	}
	pipe.Start()
	go func() {
		_, _ = feed.Write(request) // its exit status tells of a failure
		_ = feed.Close()
	}()
	ctx, cancel := limitTime(c.ctx, defaultTimeout)
	defer cancel()
	return (&piped{p, pipe}).finish(ctx)
}

// explainRefusal makes a denial of a refusal that the policy has caused.
func (c *Call) explainRefusal(result *spec.Result, refusal files.Refusal) {
	const maxPath = 4096
	name := refusal.Path
	if !path.IsAbs(name) {
		name = c.box.Dir() + "/" + name
	}
	if len(name) > maxPath || strings.ContainsRune(name, 0) {
		return
	}
	// A wrong guess at a name is common, and an explanation takes many milliseconds.
	if refusal.Missing && len(c.box.Policy().Files.Hide) == 0 && hostpath.Within(path.Clean(name), c.box.Dir()) {
		return
	}
	answer, denied := explain.Refusal(c.box.ViewConfig(), name, refusal.Write, refusal.Missing)
	if !denied {
		if answer.Reason != "" {
			note(result, "%s; %s", text.Escape(answer.Reason), text.Escape(answer.Fix))
		}
		return
	}
	reason := answer.Reason
	if answer.Rule != "" {
		reason += fmt.Sprintf(" (%s, %s)", answer.Rule, answer.Origin)
	}
	result.State = spec.Rejected
	result.Denials = []spec.Denial{{Target: text.Escape(name), Count: 1, Reason: text.Escape(reason), Fix: text.Escape(answer.Fix)}}
}
