// Package sandbox is the host side of one sandbox. It joins a policy, a back end,
// the gateway and the checkout's guard, and owns their lifetimes.
package sandbox

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/audit"
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/view"
)

// ErrTimeLimit reports that limits.time has passed.
var ErrTimeLimit = errors.New("has passed, so the sandbox was ended")

// grace is how long commands have to end by themselves after the time limit.
const grace = 2 * time.Second

// Sandbox is a running sandbox.
type Sandbox struct {
	config   Config
	view     *view.View
	log      *audit.Log
	broker   *approval.Broker
	deadline time.Time
	instance backend.Instance
	client   *link.Client
	gateway  *gateway.Gateway
	ready    *link.Ready
	current  atomic.Pointer[inForce]
	expired  chan struct{}
	closed   chan struct{}
	closing  sync.Once
	meter    meter
	pauses   pauses

	listeners listeners

	// mu guards err, and view and instance while the sandbox starts.
	mu  sync.Mutex
	err error
}

// Env is the environment for the next command. The caller does not change it.
func (s *Sandbox) Env() []string { return s.current.Load().env }

// Dir is the workspace.
func (s *Sandbox) Dir() string { return s.view.Plan.Workspace }

// Policy is the policy in force. The caller does not change it.
func (s *Sandbox) Policy() *policy.Policy { return s.current.Load().policy }

// Link is for the requests that need no record.
func (s *Sandbox) Link() *link.Client { return s.client }

// Broker holds the questions.
func (s *Sandbox) Broker() *approval.Broker { return s.broker }

// View is what commands see.
func (s *Sandbox) View() *view.View { return s.view }

// ViewConfig is what the view was built from, to explain it.
func (s *Sandbox) ViewConfig() view.Config { return s.config.Config }

// Gateway holds the record of what was denied.
func (s *Sandbox) Gateway() *gateway.Gateway { return s.gateway }

// Guest is what the guest said of its protections when it started.
func (s *Sandbox) Guest() link.Ready { return *s.ready }

// Expired is closed when the time limit passes. The sandbox ends shortly after.
func (s *Sandbox) Expired() <-chan struct{} { return s.expired }

// Pause stops every process inside, or lets them go on. Either way the checkout
// is checked while nothing runs, since this process may be stopped in between.
func (s *Sandbox) Pause(paused bool) error {
	if !paused {
		s.view.Guard.Check()
		return s.repause(func(p *pauses) { p.owner = false })
	}
	err := s.repause(func(p *pauses) { p.owner = true })
	s.view.Guard.Check()
	return err
}

// Err says why the host side has ended the sandbox, if it has.
func (s *Sandbox) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Explain returns the best account of an error that the link has given. It ends
// the sandbox.
func (s *Sandbox) Explain(err error) error {
	// The guest ends by itself if this process was stopped when the time was up.
	if !s.deadline.IsZero() && time.Now().After(s.deadline) {
		s.fail(s.timeUp())
	}
	if cause := s.Err(); cause != nil {
		return cause
	}
	return s.explainEnd(s.client.Explain(err))
}

func (s *Sandbox) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
	}
}

// End gives every process a moment to end by itself, and then closes the sandbox.
// why goes into the audit log.
func (s *Sandbox) End(why error) {
	s.fail(why)
	backstop := time.AfterFunc(2*grace, s.instance.Stop) // the guest is not trusted to answer
	defer backstop.Stop()
	_ = s.client.Terminate(grace)
	s.Close()
}

// abort ends every process at once. The owner still calls Close.
func (s *Sandbox) abort(err error) {
	s.fail(err)
	s.mu.Lock()
	instance := s.instance
	s.mu.Unlock()
	// Not waited for: the caller may be something that Stop itself waits on.
	if instance != nil {
		go backend.Kill(instance)
	}
}

func (s *Sandbox) timeUp() error {
	limit := s.view.Effective.Limits.Time
	return fmt.Errorf("the time limit of %s (%s) %w\nraise it with --time", limit.Value, limit.Origin, ErrTimeLimit)
}

func (s *Sandbox) limitTime() {
	select {
	case <-s.closed:
		return
	case <-time.After(time.Until(s.deadline)):
	}
	s.fail(s.timeUp())
	close(s.expired)
	// A VM gets a moment more to write out its files, but cannot draw that out.
	defer time.AfterFunc(2*grace, func() { backend.Kill(s.instance) }).Stop()
	select {
	case <-s.closed:
	case <-time.After(grace):
	}
	s.instance.Stop()
}

// Close ends every process and connection, and makes the guard's last check.
func (s *Sandbox) Close() {
	s.closing.Do(func() {
		close(s.closed)
		if s.instance != nil {
			s.instance.Stop()
			s.noteLoss()
		}
		if s.client != nil {
			<-s.client.Done()
		}
		s.listeners.close()
		if s.broker != nil {
			s.broker.Close()
		}
		// The guard first: the gateway may take a moment to deliver last bytes.
		if s.view != nil {
			s.view.Close()
		}
		if s.gateway != nil {
			s.gateway.Close()
		}
		s.countLast()
		s.closeLog()
	})
}
