package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/journal"
)

// jobTimeout is longer than a supervisor waits for a killed job.
const jobTimeout = 10 * time.Second

func newJobs() *cobra.Command {
	var calls, asJSON bool
	cmd := &cobra.Command{
		Use:   "jobs NAME [output JOB | kill JOB]",
		Short: "Show an agent's background jobs and tool calls",
		Long: `List the jobs that the agent's tools have started in a sandbox, print one's output,
or kill one with all that it started. What was running when the sandbox stopped or
crashed is "interrupted", and is not run again.`,
		Example: `  paddock jobs dev
  paddock jobs dev output job-12
  paddock jobs dev --calls`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 || len(args) == 3 && !calls && (args[1] == "output" || args[1] == "kill") {
				return nil
			}
			return fmt.Errorf("jobs takes a sandbox's name, and then --calls, output JOB, kill JOB or nothing\nsee %s --help", cmd.CommandPath())
		},
		ValidArgsFunction: completeLog,
		RunE: func(cmd *cobra.Command, args []string) error {
			entry, err := findSandbox(args[0])
			switch {
			case err != nil:
				return err
			case len(args) == 1:
				return listJobs(entry, calls, asJSON)
			case args[1] == "kill":
				return killJob(cmd.Context(), entry, args[2], asJSON)
			}
			return showJobOutput(cmd.Context(), entry, args[2], asJSON)
		},
	}
	cmd.Flags().BoolVar(&calls, "calls", false, "list the tool calls instead")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func listJobs(entry registry.Entry, wantCalls, asJSON bool) error {
	calls, jobs, err := journal.Read(entry.Dir, entry.Running())
	if err != nil {
		return err
	}
	key, records, rows := "jobs", jobs, [][]string{{"JOB", "TOOL", "STATE", "STARTED", "TOOK", "COMMAND"}}
	if wantCalls {
		key, records, rows[0][0], rows[0][5] = "calls", calls, "ID", "ARGUMENTS"
	}
	if asJSON {
		return showJSON(map[string]any{"version": 1, key: records})
	}
	for _, r := range records {
		name, took := r.Job, ""
		if wantCalls {
			name = strconv.FormatInt(r.ID, 10)
		}
		if !r.Ended.IsZero() {
			took = r.Ended.Sub(r.Started).Round(time.Millisecond).String()
		}
		rows = append(rows, []string{name, r.Tool, tools.Outcome(r), r.Started.Local().Format(time.DateTime), took, r.Summary})
	}
	return showRows(rows)
}

func killJob(ctx context.Context, entry registry.Entry, name string, asJSON bool) error {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	var record journal.Record
	err := remote.Call(ctx, entry, api.JobsKill, api.JobParams{Job: name}, &record)
	if errors.Is(err, remote.ErrStopped) {
		record, err = tools.FindJob(entry.Dir, false, name)
	}
	if err != nil {
		return err
	}
	if asJSON {
		return showJSON(map[string]any{"version": 1, "job": record})
	}
	return showRows([][]string{{record.Job, tools.Outcome(record)}})
}

// jobPage asks the supervisor, which alone has the end of a long job that still runs.
func jobPage(ctx context.Context, entry registry.Entry, name string, offset int64) (page api.JobPage, err error) {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	err = remote.Call(ctx, entry, api.JobsOutput, api.JobParams{Job: name, Offset: offset}, &page)
	if errors.Is(err, remote.ErrStopped) {
		page.Job, page.Page, err = tools.StoredJobOutput(entry.Dir, false, name, offset, api.JobPageChars)
	}
	return page, err
}

// showJobOutput stops at what there was at first, since a job may print for ever.
func showJobOutput(ctx context.Context, entry registry.Entry, name string, asJSON bool) error {
	page, err := jobPage(ctx, entry, name, 0)
	var all strings.Builder
	var skipped int64
	for end := page.Total; err == nil; page, err = jobPage(ctx, entry, name, page.NextOffset) {
		skipped += page.Skipped
		switch {
		case asJSON:
			all.WriteString(page.Text)
		case page.Skipped > 0:
			say(fmt.Sprintf("%d bytes were not kept here", page.Skipped))
			fallthrough
		default:
			if _, err := fmt.Print(text.EscapeExcept(page.Text, "\n\t")); err != nil {
				return err
			}
		}
		if page.NextOffset >= end || page.Text == "" {
			break
		}
	}
	if err != nil || !asJSON {
		return err
	}
	return showJSON(map[string]any{"version": 1, "job": page.Job, "output": all.String(), "skipped": skipped})
}
