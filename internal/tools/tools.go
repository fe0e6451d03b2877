// Package tools is the host side of the agent's tools. It checks a call, records it,
// has it carried out inside the sandbox, and bounds what comes back.
package tools

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/tools/journal"
	"github.com/paddock/paddock/internal/tools/output"
)

// patience bounds a wait for the guest or a client, neither of which is trusted to answer.
const patience = 5 * time.Second

// Why a call is given up.
var (
	errCancelled = errors.New("cancelled")
	errDropped   = errors.New("its client went away")
	errEnded     = errors.New("the sandbox ended")
	errRestarted = fmt.Errorf("%w by a restart", errCancelled)
)

// Set is one sandbox's tools.
type Set struct {
	box     *sandbox.Sandbox
	dir     string
	busy    func(change int)
	journal *journal.Journal
	store   *output.Store
	jobs    jobs
	shell   *session
	repl    *session
	order   order
	// shown is the store's Writes as of the last push to a mirrored sandbox.
	shown atomic.Uint64

	// ctx ends when the set is closed.
	ctx context.Context
	end context.CancelCauseFunc
	// ending is set, under mu, once active may no longer grow from nothing.
	mu     sync.Mutex
	ending atomic.Bool
	active sync.WaitGroup
}

// Open continues the records in dir, the sandbox's own directory. busy is told
// when a call or a job starts and ends.
func Open(box *sandbox.Sandbox, dir string, busy func(change int)) (*Set, error) {
	s := &Set{box: box, dir: dir, busy: busy}
	var err error
	if s.store, err = output.Open(output.Dir(dir)); err != nil {
		return nil, fmt.Errorf("cannot keep the tools' output: %w\ncheck that directory's owner and mode", err)
	}
	if s.journal, err = journal.Open(dir); err != nil {
		return nil, fmt.Errorf("cannot record tool calls: %w", err)
	}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	s.shell, s.repl = newShell(s), newREPL(s)
	return s, nil
}

// Ending says that the sandbox is about to end. No call starts from now on, and
// whatever ends a command counts as an interruption.
func (s *Set) Ending() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ending.Store(true)
}

func (s *Set) isEnding() bool { return s.ending.Load() || s.box.Err() != nil }

// enter holds up Close until leave is called.
func (s *Set) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ending.Load() {
		return false
	}
	s.active.Add(1)
	s.busy(+1)
	return true
}

func (s *Set) leave() {
	s.busy(-1)
	s.active.Done()
}

// Close waits, once the sandbox has ended, for the last results to be recorded.
func (s *Set) Close() {
	s.Ending()
	s.end(errEnded)
	idle := make(chan struct{})
	go func() {
		s.active.Wait()
		s.shell.close()
		s.repl.close()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(patience):
	}
	s.journal.Close()
}
