package tools

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/tools/journal"
	"github.com/paddock/paddock/internal/tools/output"
	"github.com/paddock/paddock/internal/tools/spec"
)

const (
	maxRunning = 16
	// maxEnded bounds the ended jobs that are held in memory, with their notices.
	maxEnded = 32
)

// job is a command in the background. It is named after the call that started it,
// and reached through the link, so no PID is ever stored or trusted.
type job struct {
	record journal.Record
	out    *output.Capture
	tally  *gateway.Tally
	cancel context.CancelCauseFunc
	// done is closed once final is set.
	done  chan struct{}
	final journal.Record
	// reached is set with it.
	reached []link.Reached
	// notice is empty unless the job has ended, and no result has said so yet.
	notice string
}

// jobs holds those of this start. The journal has the earlier ones.
type jobs struct {
	mu             sync.Mutex
	running, ended []*job
}

func (js *jobs) add(j *job) bool {
	js.mu.Lock()
	defer js.mu.Unlock()
	if len(js.running) >= maxRunning {
		return false
	}
	js.running = append(js.running, j)
	return true
}

func (js *jobs) retire(j *job, notice string) {
	js.mu.Lock()
	defer js.mu.Unlock()
	js.running = slices.DeleteFunc(js.running, func(other *job) bool { return other == j })
	js.ended = append(js.ended, j)
	js.ended = slices.Delete(js.ended, 0, max(0, len(js.ended)-maxEnded))
	j.notice = notice
	close(j.done)
}

func (js *jobs) find(name string) *job {
	js.mu.Lock()
	defer js.mu.Unlock()
	for _, j := range slices.Concat(js.running, js.ended) {
		if j.record.Job == name {
			return j
		}
	}
	return nil
}

func (js *jobs) takeNotices() (notices []string) {
	js.mu.Lock()
	defer js.mu.Unlock()
	for _, j := range js.ended {
		if j.notice != "" {
			notices, j.notice = append(notices, j.notice), ""
		}
	}
	return notices
}

func (j *job) current() journal.Record {
	select {
	case <-j.done:
		return j.final
	default:
		return j.record
	}
}

func (c *Call) startJob(args []string, p placement, notStarted func(error) spec.Result, title string) spec.Result {
	if !c.enter() {
		return givenUp(errEnded)
	}
	// The job outlives its call.
	ctx, cancel := context.WithCancelCause(c.Set.ctx)
	j := &job{record: c.record, out: c.store.Capture(c.record.ID, 0), tally: c.box.Gateway().Tally(), cancel: cancel, done: make(chan struct{})}
	j.record.Job, j.record.Summary = "job-"+strconv.FormatInt(c.record.ID, 10), c.summary(title)
	release := func() {
		cancel(nil)
		j.tally.Close()
		c.leave()
	}
	if !c.jobs.add(j) {
		release()
		return rejected("%d jobs are running, which is the most that may\nwait for one, or kill one, with the jobs tool", maxRunning)
	}
	abandon := func(result spec.Result) spec.Result {
		_ = c.endJob(j, result) // the call's own result tells of it
		c.jobs.retire(j, "")
		release()
		return result
	}
	if err := c.journal.Write(j.record); err != nil {
		return abandon(unrecorded("job", err))
	}
	process, err := c.startPiped(args, p.Workdir, j.out)
	if err != nil {
		return abandon(notStarted(err))
	}
	limit := p.timeout(defaultJobTimeout)
	go func() {
		defer release()
		ctx, stop := limitTime(ctx, limit)
		defer stop()
		result := process.finish(ctx)
		j.reached = process.reached()
		_ = process.runner.Kill() // what it left would escape the time limit and the cap
		err := c.endJob(j, result)
		notice := fmt.Sprintf("%s has ended (%s): %s", j.record.Job, Outcome(j.final), shorten(j.record.Summary, 80))
		if err != nil {
			notice += fmt.Sprintf("; that could not be recorded: %v", err)
		}
		c.jobs.retire(j, notice)
	}()
	return spec.Result{
		State: spec.Success, Job: j.record.Job,
		Text: fmt.Sprintf("started %s, which may run for %s\nread its output, wait for it or kill it with the jobs tool", j.record.Job, limit),
	}
}

func (s *Set) endJob(j *job, result spec.Result) error {
	j.out.Close()
	j.tally.Close()
	size, _ := j.out.Progress()
	j.final = ended(j.record, result, size)
	return s.journal.Write(j.final)
}

// KillJob ends a job's whole tree, and returns once it has ended. It does nothing
// to a job that had.
func (s *Set) KillJob(name string) (journal.Record, error) {
	if j := s.jobs.find(name); j != nil {
		j.cancel(errCancelled)
		<-j.done
		return j.final, nil
	}
	return FindJob(s.dir, true, name)
}

// JobOutput returns a job as it stands, and a part of its output.
func (s *Set) JobOutput(name string, offset int64, limit int) (journal.Record, output.Page, error) {
	if j := s.jobs.find(name); j != nil {
		record := j.current() // first, so that an ended job's page is not short
		return record, j.out.Page(offset, limit), nil
	}
	return StoredJobOutput(s.dir, true, name, offset, limit)
}

// StoredJobOutput is JobOutput from the files in a sandbox's directory.
func StoredJobOutput(dir string, running bool, name string, offset int64, limit int) (journal.Record, output.Page, error) {
	record, err := FindJob(dir, running, name)
	if err != nil {
		return record, output.Page{}, err
	}
	return record, output.Read(output.Dir(dir), record.ID, record.Bytes, offset, limit), nil
}

// FindJob looks a job up in the journal in a sandbox's directory.
func FindJob(dir string, running bool, name string) (journal.Record, error) {
	_, all, err := journal.Read(dir, running)
	if err != nil {
		return journal.Record{}, err
	}
	for _, record := range all {
		if record.Job == name {
			return record, nil
		}
	}
	return journal.Record{}, fmt.Errorf("there is no job called %q\nlist the jobs to see their names", shorten(name, 64))
}

// Outcome words the state of a call or a job, with its status or signal.
func Outcome(record journal.Record) string {
	words := []string{stateOf(record)}
	for _, key := range record.Limits {
		if key == sandbox.KeyMemory {
			words = append(words, "out of memory")
		} else {
			words = append(words, "reached "+key)
		}
	}
	return strings.Join(words, ", ")
}

func stateOf(record journal.Record) string {
	switch {
	case record.State == spec.ExitNonzero && record.ExitCode != nil:
		return fmt.Sprintf("%s %d", record.State, *record.ExitCode)
	case record.Signal != "":
		return fmt.Sprintf("%s %s", record.State, record.Signal)
	}
	return string(record.State)
}
