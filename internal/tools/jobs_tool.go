package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/tools/journal"
	"github.com/paddock/paddock/internal/tools/output"
	"github.com/paddock/paddock/internal/tools/spec"
)

type jobsArgs struct {
	Action string `json:"action"`
	Job    string `json:"job"`
	Offset int64  `json:"offset"`
	limits
}

func (a jobsArgs) check() error {
	switch {
	case a.Offset < 0:
		return errors.New("offset is negative\nuse 0, or the offset that the last result gave")
	case a.Action == "list" || a.Action == "" && a.Job == "":
		return a.limits.check()
	case !slices.Contains([]string{"output", "wait", "kill"}, a.Action):
		return errors.New("action is missing or unknown\nuse list, output, wait or kill")
	}
	return cmp.Or(required("job", a.Job), a.limits.check())
}

func (c *Call) manageJobs(a jobsArgs) spec.Result {
	switch a.Action {
	case "output":
		return c.readJob(a)
	case "wait":
		return c.awaitJob(a)
	case "kill":
		record, err := c.KillJob(a.Job)
		if err != nil {
			return failed("%v", err)
		}
		return spec.Result{State: spec.Success, Job: a.Job, Text: fmt.Sprintf("[%s: %s]", a.Job, Outcome(record))}
	}
	return c.listJobs()
}

func (c *Call) listJobs() spec.Result {
	_, all, err := journal.Read(c.dir, true)
	if err != nil {
		return failed("%v", err)
	}
	var lines []string
	for i, record := range all {
		if j := c.jobs.find(record.Job); j != nil {
			record = j.current() // its end may not have been recorded
		}
		if record.State == journal.Running || i >= len(all)-maxEnded {
			lines = append(lines, fmt.Sprintf("%s\t%s\t%s", record.Job, Outcome(record), text.Escape(shorten(record.Summary, 120))))
		}
	}
	return spec.Result{State: spec.Success, Text: cmp.Or(strings.Join(lines, "\n"), "there are no jobs")}
}

// readJob succeeds however the job has fared.
func (c *Call) readJob(a jobsArgs) spec.Result {
	result, _ := c.jobPage(a)
	return result
}

// awaitJob takes the job's state for its own. A wait that ends first leaves the job running.
func (c *Call) awaitJob(a jobsArgs) spec.Result {
	if j := c.jobs.find(a.Job); j != nil {
		c.watched.Store(j.out)
		select {
		case <-j.done:
		case <-time.After(a.timeout(defaultTimeout)):
		case <-c.ctx.Done():
			if j.current().State == journal.Running {
				return givenUp(context.Cause(c.ctx))
			}
		}
	}
	result, record := c.jobPage(a)
	switch {
	case result.State != spec.Success:
	case record.State == journal.Running:
		result.State = spec.Timeout
		note(&result, "the wait timed out, and the job goes on")
	default:
		result.State = record.State
	}
	return result
}

func (c *Call) jobPage(a jobsArgs) (spec.Result, journal.Record) {
	record, page, err := c.JobOutput(a.Job, a.Offset, a.chars())
	if err != nil {
		return failed("%v", err), record
	}
	result := spec.Result{State: spec.Success, Job: a.Job, ExitCode: record.ExitCode, Signal: record.Signal}
	// How a job ended is usually told by its last lines.
	if a.Action == "wait" && record.State != journal.Running && page.NextOffset < page.Total {
		page, result.CutChars, result.OutputFile = c.jobEnds(a, record)
	}
	if page.Skipped > 0 {
		result.Text = fmt.Sprintf("[%d bytes were not kept]\n", page.Skipped)
	}
	result.Text += page.Text
	if page.NextOffset < page.Total || record.State == journal.Running {
		result.NextOffset = page.NextOffset
		note(&result, "%s: %s; %d bytes of output; go on from offset %d", a.Job, Outcome(record), page.Total, page.NextOffset)
	} else {
		note(&result, "%s: %s", a.Job, Outcome(record))
	}
	if j := c.jobs.find(a.Job); j != nil {
		addNetwork(&result, j.tally)
		if record.State != journal.Running {
			c.addLimits(&result, j.reached)
		}
	}
	result.Limits = record.Limits
	return result, record
}

func (c *Call) jobEnds(a jobsArgs, record journal.Record) (page output.Page, cut int64, path string) {
	dir := output.Dir(c.dir)
	read := func(offset int64, limit int) output.Page {
		return output.Read(dir, record.ID, record.Bytes, offset, limit)
	}
	if j := c.jobs.find(a.Job); j != nil {
		read = j.out.Page // it has the tail even if the disk was full
	}
	return output.Ends(dir, record.ID, a.Offset, a.chars(), read)
}
