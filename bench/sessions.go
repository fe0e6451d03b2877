//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/scripted"
)

// measureSession times a session from the request that creates it until its first tool's result is streamed.
func measureSession(l *lab) ([]line, error) {
	return l.withServer(func(s *server) ([]line, error) {
		got, err := l.medians(50, func() (took float64, err error) {
			began := time.Now()
			session, err := s.start(s.agent, scripted.Bash("true"))
			if err != nil {
				return 0, err
			}
			err = s.follow(session, 1, func(e event) error {
				if e.Type == "agent.tool_result" {
					took = millisecondsSince(began)
				}
				return nil
			})
			return took, errors.Join(err, s.call(http.MethodDelete, session, "", new(any)))
		})
		if err != nil {
			return nil, err
		}
		return []line{{what: "A new session to its first tool result", unit: "ms", ours: got[0], bar: "at most 100 ms", met: got[0] <= 100}}, nil
	})
}

// inParallel runs a job n times, some at once, and returns the first error.
func inParallel(n, atOnce int, job func(i int) error) error {
	failures := make([]error, atOnce)
	var working sync.WaitGroup
	for worker := range atOnce {
		working.Go(func() {
			for i := worker; i < n && failures[worker] == nil; i += atOnce {
				failures[worker] = job(i)
			}
		})
	}
	working.Wait()
	return cmp.Or(failures...)
}

// measureTurns fails unless every stream has just the events that its script implies, in the order of the list.
func measureTurns(l *lab) ([]line, error) {
	const sessions, turns = 200, 3
	const turn = "user.message session.status_running span.model_request_start agent.tool_use span.model_request_end agent.tool_result " +
		"span.model_request_start agent.message span.model_request_end session.usage session.status_idle "
	return l.withServer(func(s *server) ([]line, error) {
		began := time.Now()
		err := inParallel(sessions, sessions, func(i int) error {
			done := 0
			word := func() string { return fmt.Sprintf("%d-%d", i, done) }
			session, err := s.start(s.agent, scripted.Bash("echo "+word()))
			if err != nil {
				return err
			}
			var streamed []event
			var types string
			err = s.follow(session, turns, func(e event) error {
				streamed, types = append(streamed, e), types+e.Type+" "
				if e.Type == "agent.tool_result" && (len(e.Content) == 0 || strings.TrimSpace(e.Content[0].Text) != word()) {
					return fmt.Errorf("%s: got the result %q, want %s", session, e.Content, word())
				} else if e.Type != "session.status_idle" {
					return nil
				} else if done++; done == turns {
					return nil
				}
				return s.send(session, scripted.Bash("echo "+word()))
			})
			var listed struct{ Data []event }
			if err := errors.Join(err, s.call(http.MethodGet, session+"/events", "", &listed)); err != nil {
				return err
			}
			if types != strings.Repeat(turn, turns) || !slices.EqualFunc(streamed, listed.Data, func(a, b event) bool { return a.ID == b.ID }) {
				return fmt.Errorf("%s: events are lost or out of order: %s", session, types)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		return []line{{
			what: fmt.Sprintf("%d sessions at once, %d turns each with a command", sessions, turns), unit: "s", ours: time.Since(began).Seconds(),
			bar: "no event lost or out of order", met: true,
		}}, nil
	})
}

// measureIdle gives each session a turn, and every tenth a sandbox and a command, and then reads the server's memory.
func measureIdle(l *lab) ([]line, error) {
	sessions := cmp.Or(max(l.rounds, 0), 10_000)
	return l.withServer(func(s *server) ([]line, error) {
		plain, err := s.create("/v1/agents", toolless)
		if err != nil {
			return nil, err
		}
		err = inParallel(sessions, 7, func(i int) error {
			agent, step := plain, scripted.Say("Hello.")
			if i%10 == 0 {
				agent, step = s.agent, scripted.Bash("true")
			}
			session, err := s.start(agent, step)
			if err != nil {
				return err
			}
			return s.follow(session, 1, func(event) error { return nil })
		})
		if err != nil {
			return nil, err
		}
		status, err := os.ReadFile("/proc/" + strconv.Itoa(s.PID()) + "/status")
		_, value, _ := strings.Cut(string(status), "VmRSS:")
		var own float64
		if _, scanErr := fmt.Sscan(value, &own); err != nil || scanErr != nil {
			return nil, errors.Join(err, scanErr)
		}
		own *= 1024 / 1e6
		all, err := treeMemory(strconv.Itoa(s.PID()), "Pss")
		what := fmt.Sprintf("%d idle sessions: ", sessions)
		return []line{
			{what: what + "the server's RSS", unit: "MB", ours: own, bar: "at most 200 MB", met: own <= 200},
			{what: what + "PSS, with the sandboxes that are still warm", unit: "MB", ours: all, bar: "at most 200 MB", met: all <= 200},
		}, err
	})
}
