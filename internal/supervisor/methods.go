package supervisor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/control"
)

// ErrStopped is why a sandbox ends when it is asked to.
var ErrStopped = errors.New("the sandbox was stopped")

type nothing = struct{}

func (s *Supervisor) methods() map[string]control.Handler {
	return map[string]control.Handler{
		api.Status: control.Method(s.status),
		api.Stop: control.Method(func(nothing) (nothing, error) {
			why := ErrStopped
			if s.lineage == nil {
				why = fmt.Errorf("%w\nstart it again with paddock up %s", why, s.claim.Name)
			}
			go s.Stop(why)
			return nothing{}, nil
		}),
		api.ChildStart:       control.Method(s.startChild),
		api.ChildApply:       control.Method(s.applyChild),
		api.ModelCredentials: control.Method(s.setCredentials),

		api.Attach:    control.Method(s.attach),
		api.Report:    control.Method(func(p api.ReportParams) (api.SandboxReport, error) { return s.Report(p), nil }),
		api.Pause:     control.Method(s.pause),
		api.Set:       control.Method(s.set),
		api.Policy:    control.Method(s.policyInForce),
		api.Questions: control.Method(func(nothing) ([]approval.Question, error) { return s.Broker().Questions(), nil }),
		api.Watch:     control.Method(s.watchQuestions),
		api.Hold:      control.Method(s.hold),
		api.BeginTurn: control.Method(func(p api.TurnParams) (nothing, error) {
			s.BeginTurn(p.Prompt)
			return nothing{}, nil
		}),
		api.EndTurn: control.Method(func(nothing) (nothing, error) {
			s.EndTurn()
			return nothing{}, nil
		}),
		api.RecordHost: control.Method(func(p api.HostCommand) (nothing, error) {
			s.RecordHostCommand(p.Command, p.Allowed, p.By)
			return nothing{}, s.Err() // set if the line could not be written
		}),
		api.Answer: control.Method(func(p api.AnswerParams) (nothing, error) {
			return nothing{}, s.Broker().Answer(p.ID, p.Answer, cmp.Or(p.By, "the control API"))
		}),
	}
}

func (s *Supervisor) status(nothing) (api.SandboxStatus, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Err(); err != nil {
		return api.SandboxStatus{}, err // it is on its way out
	}
	status := api.SandboxStatus{PID: os.Getpid(), Started: s.record.Started, Commands: s.activity.commands(), Published: []string{}}
	status.Profiles = []string{}
	for _, profile := range s.Policy().Extends {
		status.Profiles = append(status.Profiles, profile.Value)
	}
	for _, rule := range s.Policy().Network.Publish {
		status.Published = append(status.Published, fmt.Sprintf("%s->%d", rule.Value.Host, rule.Value.Port))
	}
	return status, nil
}

// closed returns a channel that is closed when a client that sends nothing has gone.
func closed(conn net.Conn) <-chan struct{} {
	gone := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		close(gone)
	}()
	return gone
}

func (s *Supervisor) countPause(change int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pauses += change
	if s.pauses == 0 || s.pauses == 1 && change > 0 {
		return s.Pause(change > 0)
	}
	return nil
}

func (s *Supervisor) pause(nothing) (control.Stream, error) {
	descendants := s.descendants() // they may work on the same files
	count := func(change int) error {
		err := s.countPause(change)
		for _, child := range descendants {
			if failure := child.countPause(change); !child.ending.Load() {
				err = errors.Join(err, failure)
			}
		}
		return err
	}
	if err := count(+1); err != nil {
		return control.Stream{}, errors.Join(err, count(-1))
	}
	return control.Stream{Run: func(conn *net.UnixConn) {
		select {
		case <-closed(conn):
			_ = count(-1) // it fails only if the sandbox has ended
		case <-s.done:
		}
	}}, nil
}

func (s *Supervisor) watchQuestions(nothing) (control.Stream, error) {
	changes, stop := s.Broker().Subscribe()
	return control.Stream{Run: func(conn *net.UnixConn) {
		defer stop()
		for gone, lines := closed(conn), json.NewEncoder(conn); ; {
			select {
			case <-changes:
				if lines.Encode(s.Broker().Questions()) != nil {
					return
				}
			case <-gone:
				return
			case <-s.done:
				return
			}
		}
	}}, nil
}
