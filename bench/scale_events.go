//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/store/pgtest"
)

const (
	clients        = 64
	manyWorkspaces = 16
	// sessionTurns keeps conversations short, so that a sample's turns are alike.
	sessionTurns = 10
	sampleTime   = 4 * time.Second
	toolless     = `{"name":"bench","model":"claude-opus-5-5"}`
)

// setup is a way to run the server. With no replicas it is on SQLite.
type setup struct {
	name     string
	replicas int
	delay    time.Duration
}

// The plan goes by the last, which is nearest to a database on another machine.
var setups = []setup{
	{"SQLite", 0, 0},
	{"PostgreSQL, 1 replica", 1, 0},
	{"PostgreSQL, 2 replicas", 2, 0},
	{"PostgreSQL 1 ms away, 1 replica", 1, time.Millisecond},
}

// rate has events a second, and the milliseconds of CPU for one event among many workspaces.
type rate struct {
	setup
	one, many      float64
	server, engine float64
}

// tenant is a workspace, as each replica serves it.
type tenant []*server

func (l *lab) measureEvents(postgres *pgtest.Server, setup setup) (r rate, err error) {
	r.setup = setup
	var options servertest.Options
	engineCPU := func() float64 { return 0 }
	if setup.replicas > 0 {
		i, remove, err := l.install(postgres)
		if err != nil {
			return r, err
		}
		defer remove()
		if setup.delay > 0 {
			relay, err := i.distant(setup.delay)
			if err != nil {
				return r, err
			}
			defer relay.Close()
		}
		options.Installation, engineCPU = &i.Installation, func() float64 { return treeCPU(i.postmaster) }
	}
	_, err = l.withServerOf(options, func(s *server) (_ []line, err error) {
		replicas := []*servertest.Server{s.Server}
		for len(replicas) < setup.replicas {
			dir, failure := os.MkdirTemp(l.dir, "")
			another := s.Replica(dir)
			if failure == nil {
				failure = another.Start()
			}
			if failure != nil {
				return nil, failure
			}
			defer func() { err = errors.Join(err, another.Stop()) }()
			replicas = append(replicas, another)
		}
		return nil, r.measure(l, replicas, engineCPU)
	})
	return r, err
}

func (r *rate) measure(l *lab, replicas []*servertest.Server, engineCPU func() float64) (err error) {
	tenants := make([]tenant, manyWorkspaces)
	for i := range tenants {
		if tenants[i], err = l.newTenant(replicas, fmt.Sprint("tenant-", i)); err != nil {
			return err
		}
	}
	serverCPU := func() (total float64) {
		for _, replica := range replicas {
			total += treeCPU(strconv.Itoa(replica.PID()))
		}
		return total
	}
	var counted float64
	got, err := l.medians(3, func() (float64, error) {
		events, took, err := talk(tenants[:1])
		return events / took.Seconds(), err
	}, func() (float64, error) {
		server, engine := serverCPU(), engineCPU()
		events, took, err := talk(tenants)
		r.server, r.engine, counted = r.server+serverCPU()-server, r.engine+engineCPU()-engine, counted+events
		return events / took.Seconds(), err
	})
	if err == nil {
		r.one, r.many, r.server, r.engine = got[0], got[1], r.server/counted, r.engine/counted
	}
	return err
}

func (l *lab) newTenant(replicas []*servertest.Server, workspace string) (t tenant, err error) {
	key, err := replicas[0].NewKey(workspace, "member")
	if err != nil {
		return nil, err
	}
	s := server{l: l, Server: &servertest.Server{URL: replicas[0].URL, Key: key}}
	if s.agent, err = s.create("/v1/agents", toolless); err == nil {
		s.environment, err = s.create("/v1/environments", `{"name":"bench"}`)
	}
	for _, replica := range replicas {
		through := s
		through.Server = &servertest.Server{URL: replica.URL, Key: key}
		t = append(t, &through)
	}
	return t, err
}

var errTimeUp = errors.New("the sample's time is up")

// talk has each client take turns for sampleTime, and counts the events that are streamed. With two replicas, a client
// sends to one and streams from the other.
func talk(tenants []tenant) (events float64, took time.Duration, err error) {
	var streamed atomic.Int64
	began, hello := time.Now(), scripted.Say("Hello.")
	err = inParallel(clients, clients, func(i int) error {
		t, place := tenants[i%len(tenants)], i/len(tenants)
		sender, reader := t[place%len(t)], t[(place+1)%len(t)]
		for {
			session, err := sender.start(sender.agent, hello)
			if err != nil {
				return err
			}
			turns := 0
			err = reader.follow(session, sessionTurns, func(e event) error {
				if streamed.Add(1); e.Type != "session.status_idle" {
					return nil
				} else if time.Since(began) > sampleTime {
					return errTimeUp
				} else if turns++; turns == sessionTurns {
					return nil
				}
				return sender.send(session, hello)
			})
			if errors.Is(err, errTimeUp) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
	return float64(streamed.Load()), time.Since(began), err
}

func (s *server) send(session string, step scripted.Step) error {
	return s.call(http.MethodPost, session+"/events", `{"events":`+message(step)+`}`, new(any))
}
