package tools

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/drain"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/tools/spec"
)

// session is an interpreter that lasts between calls. It reads requests on one
// descriptor, and writes a status to another when it is ready and after each request.
// Neither is a standard stream, so no output can pass for a status.
type session struct {
	set  *Set
	args []string
	// name is for messages, and missing is the one for a program that is not there.
	name, missing string
	// judge turns a status into a result.
	judge func(status int) spec.Result

	// turn is held by the call that may use live, which is nil until one is needed.
	turn chan struct{}
	live *interpreter

	mu sync.Mutex
	// calls holds the way to end each call that runs or waits for its turn.
	calls map[*Call]context.CancelCauseFunc
}

type interpreter struct {
	*process
	requests, printed, reports *os.File
	statuses                   chan int
	// stopCopy reads what has been printed so far, and stops reading.
	stopCopy func()
}

// join lists a call until leave is called. A restart ends the earlier ones, even those
// that only wait: they count on the old state, and would hold the restart up.
func (s *session) join(c *Call, restart bool) (ctx context.Context, leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if restart {
		for _, cancel := range s.calls {
			cancel(errRestarted)
		}
	}
	if s.calls == nil {
		s.calls = map[*Call]context.CancelCauseFunc{}
	}
	ctx, cancel := context.WithCancelCause(c.ctx)
	s.calls[c] = cancel
	return ctx, func() {
		cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.calls, c)
	}
}

// ask runs one request, or with nil only restarts.
func (s *session) ask(c *Call, request []byte, restart bool, l limits) spec.Result {
	ctx, leave := s.join(c, restart)
	defer leave()
	ctx, cancel := limitTime(ctx, l.timeout(defaultTimeout))
	defer cancel()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
	}
	if late, ok := errors.AsType[timedOut](context.Cause(ctx)); ok {
		result := spec.Result{State: spec.Timeout}
		note(&result, "%v waiting for %s, and did not run\ntry again later, or use restart to end the call that holds it", late, s.name)
		return result
	}
	if ctx.Err() != nil {
		return givenUp(context.Cause(ctx))
	}
	lost := !restart && s.live != nil && s.live.hasEnded()
	if restart || lost {
		s.reset()
	}
	if request == nil {
		return spec.Result{State: spec.Success, Text: "[" + s.name + " was restarted]"}
	}
	tally := s.set.box.Gateway().Tally()
	defer tally.Close()
	out := c.capture(l.chars())
	reached := s.set.box.Meter()
	result := s.exchange(ctx, request, out)
	s.set.addLimits(&result, reached())
	if lost {
		note(&result, "%s had ended since the last call, so this ran in a new one", s.name)
	}
	addOutput(&result, out)
	addNetwork(&result, tally)
	return result
}

func (s *session) exchange(ctx context.Context, request []byte, out io.Writer) spec.Result {
	fresh := s.live == nil
	if fresh {
		var err error
		if s.live, err = s.set.startInterpreter(s.args); err != nil {
			return s.set.notStarted(err)
		}
	}
	in := s.live
	in.copyTo(out)
	status, ok := 0, true
	if fresh {
		_, ok = in.status(ctx)
	}
	ready := ok
	if ready {
		go in.requests.Write(request) //nolint:errcheck // its end, or the timeout, tells of a failure
		status, ok = in.status(ctx)
	}
	if ok {
		in.copyTo(io.Discard) // so that what it has left running is not held up
		return s.judge(status)
	}
	result := in.outcome(ctx)
	s.reset()
	if !ready && result.ExitCode != nil && *result.ExitCode == statusNotFound {
		return failed("%s", s.missing)
	}
	note(&result, "%s was reset: the next call starts a new one, without this one's state", s.name)
	return result
}

func (s *session) reset() {
	if in := s.live; in != nil {
		in.kill()
		in.stopCopy()
		closeAll(in.requests, in.printed, in.reports)
		s.live = nil
	}
}

func (s *session) close() {
	s.turn <- struct{}{}
	s.reset()
	<-s.turn
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // some may be nil
	}
}

func (s *Set) startInterpreter(args []string) (*interpreter, error) {
	stdin, requests, err1 := drain.InputPipe()
	printed, stdout, err2 := drain.OutputPipe()
	reports, stderr, err3 := drain.OutputPipe()
	defer closeAll(stdin, stdout, stderr)
	in := &interpreter{requests: requests, printed: printed, reports: reports, statuses: make(chan int, 1), stopCopy: func() {}}
	err := errors.Join(err1, err2, err3)
	if err == nil {
		in.process, err = s.start(&link.Exec{
			Args:    append([]string{plan.Binary, InterpreterCommand}, args...),
			Streams: [3]link.Stream{link.Attached, link.Attached, link.Attached},
		}, stdin, stdout, link.Ordered{Conn: stderr})
	}
	if err != nil {
		closeAll(requests, printed, reports)
		return nil, err
	}
	go in.readStatuses()
	return in, nil
}

// readStatuses kills an interpreter that says anything else, or says too much.
func (in *interpreter) readStatuses() {
	lines := bufio.NewScanner(in.reports)
	lines.Buffer(nil, 16)
	for lines.Scan() {
		status, err := strconv.ParseUint(lines.Text(), 10, 8)
		if err != nil || len(in.statuses) > 0 {
			in.kill()
			return
		}
		in.statuses <- int(status)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		in.kill()
	}
}

// status waits for the next one, unless the interpreter or ctx ends first.
func (in *interpreter) status(ctx context.Context) (int, bool) {
	select {
	case status := <-in.statuses:
		return status, true
	case <-in.gone:
	case <-ctx.Done():
	}
	if len(in.statuses) > 0 {
		return <-in.statuses, true
	}
	return 0, false
}

func (in *interpreter) hasEnded() bool {
	select {
	case <-in.gone:
		return true
	default:
		return false
	}
}

// copyTo sends what is printed from now on to another writer. What was printed
// before a status is in the pipe by then, so it all reaches the earlier one.
func (in *interpreter) copyTo(out io.Writer) {
	in.stopCopy()
	_ = in.printed.SetReadDeadline(time.Time{}) // it fails only if the file is closed
	reader, done := drain.New(in.printed), make(chan struct{})
	go func() {
		_, _ = io.Copy(out, reader)
		close(done)
	}()
	in.stopCopy = func() {
		reader.Cut()
		<-done
	}
}
