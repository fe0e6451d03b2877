//go:build linux

package main

import (
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/store/pgtest"
)

const (
	idleSessions = 3000
	warmSessions = 50
	laterTurns   = 10
	restTime     = 10 * time.Second
	// eventsInTurn are those of one with a command.
	eventsInTurn = 11
)

// work prints 2 KiB that do not compress well, and keeps them in a new file.
var work = scripted.Bash("head -c 1536 /dev/urandom | base64 | tee $(mktemp -p .)")

// use is what an installation has used so far, or a difference of two such. CPU is in milliseconds, and the rest in bytes.
type use struct {
	memory, server, engine float64
	database, log, stored  float64
}

// per returns what each of n has added since an earlier one.
func (u use) per(n float64, since use) use {
	return use{
		(u.memory - since.memory) / n, (u.server - since.server) / n, (u.engine - since.engine) / n,
		(u.database - since.database) / n, (u.log - since.log) / n, (u.stored - since.stored) / n,
	}
}

// cost is that of one session. The CPU of a state is for each second in it.
type cost struct {
	idle, warm, busy     use
	firstTurn, laterTurn use
}

// meter reads one replica and its installation.
type meter struct {
	s *server
	*installation
	err error
}

func (l *lab) measureCost(postgres *pgtest.Server) (c cost, err error) {
	i, remove, err := l.install(postgres)
	if err != nil {
		return c, err
	}
	defer remove()
	options := servertest.Options{Installation: &i.Installation, Config: "[sessions]\nsandbox_idle = '1h'\nidle_sandboxes = 1000\n"}
	_, err = l.withServerOf(options, func(s *server) ([]line, error) {
		m := &meter{s: s, installation: i}
		c.idle = m.idle()
		m.sandboxed(&c)
		return nil, m.err
	})
	return c, err
}

func (m *meter) ok(err error) bool {
	m.err = errors.Join(m.err, err)
	return m.err == nil
}

// kept packs the tables, so that only live rows and their indexes count.
func (m *meter) kept() (u use) {
	if m.err != nil {
		return u
	}
	_, err := m.conn.Exec(m.s.l.ctx, "VACUUM FULL")
	m.ok(err)
	m.ok(m.conn.QueryRow(m.s.l.ctx, "SELECT SUM(pg_total_relation_size(relid))::float FROM pg_stat_user_tables").Scan(&u.database))
	m.ok(filepath.WalkDir(m.storage, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil // a save that has been replaced may go meanwhile
		}
		if info, err := entry.Info(); err == nil {
			u.stored += float64(info.Size())
		}
		return nil
	}))
	return u
}

// running returns what only ever grows.
func (m *meter) running() use {
	u := use{server: treeCPU(strconv.Itoa(m.s.PID())), engine: treeCPU(m.postmaster)}
	m.ok(m.conn.QueryRow(m.s.l.ctx, "SELECT (pg_current_wal_insert_lsn() - '0/0')::float").Scan(&u.log))
	return u
}

// during returns what some work has added, for each of n. The packing is not counted.
func (m *meter) during(n float64, work func() error) use {
	had, before := m.kept(), m.running()
	if m.err == nil {
		m.ok(work())
	}
	added := m.running().per(n, before)
	kept := m.kept().per(n, had)
	added.database, added.stored = kept.database, kept.stored
	return added
}

// resting returns the memory now, and the CPU for a second in which nothing is asked.
func (m *meter) resting() use {
	if !m.ok(m.s.l.ctx.Err()) {
		return use{}
	}
	time.Sleep(restTime / 3) // for what came before to end
	before := m.running()
	time.Sleep(restTime)
	spent := m.running().per(restTime.Seconds(), before)
	megabytes, err := treeMemory(strconv.Itoa(m.s.PID()), "Pss")
	m.ok(err)
	return use{memory: megabytes * 1e6, server: spent.server, engine: spent.engine}
}

// idle gives sessions one turn without a sandbox. The first ones let the server's heap reach its working size.
func (m *meter) idle() use {
	agent, err := m.s.create("/v1/agents", toolless)
	add := func(n int) error {
		return inParallel(n, 8, func(int) error {
			session, err := m.s.start(agent, scripted.Say("Hello."))
			if err != nil {
				return err
			}
			return m.s.follow(session, 1, func(event) error { return nil })
		})
	}
	if !m.ok(err) || !m.ok(add(idleSessions/10)) {
		return use{}
	}
	before := m.resting()
	added := m.during(idleSessions, func() error { return add(idleSessions) })
	each := m.resting().per(idleSessions, before)
	each.database = added.database
	return each
}

func (m *meter) sandboxed(c *cost) {
	s, none := m.s, m.resting()
	sessions, ignore := make([]string, warmSessions), func(event) error { return nil }
	each := func(do func(i int) error) func() error {
		return func() error { return inParallel(warmSessions, 4, do) }
	}
	c.firstTurn = m.during(warmSessions, each(func(i int) (err error) {
		if sessions[i], err = s.start(s.agent, work); err != nil {
			return err
		}
		return s.follow(sessions[i], 1, ignore)
	}))
	c.laterTurn = m.during(warmSessions*laterTurns, each(func(i int) error {
		turns := 0
		return s.follow(sessions[i], 1+laterTurns, func(e event) error {
			if e.Type != "session.status_idle" {
				return nil
			} else if turns++; turns > laterTurns {
				return nil
			}
			return s.send(sessions[i], work)
		})
	}))
	if c.warm = m.resting().per(warmSessions, none); m.err != nil {
		return
	}

	// Each waits in a command, with its stream open, until it is deleted.
	var streams sync.WaitGroup
	defer streams.Wait()
	called := make(chan struct{}, warmSessions)
	for _, session := range sessions {
		m.ok(s.send(session, scripted.Bash("sleep 3600")))
		streams.Go(func() {
			calls, tell := 0, sync.OnceFunc(func() { called <- struct{}{} })
			defer tell()
			_ = s.follow(session, 2+laterTurns, func(e event) error { // it ends early
				if e.Type == "agent.tool_use" {
					if calls++; calls == 2+laterTurns {
						tell()
					}
				}
				return nil
			})
		})
	}
	for i := 0; m.err == nil && i < warmSessions; i++ {
		<-called
	}
	c.busy = m.resting().per(warmSessions, none)
	m.ok(each(func(i int) error { return s.call(http.MethodDelete, sessions[i], "", new(any)) })())
}
