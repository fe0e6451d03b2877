//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
)

// server is a paddockd with its defaults, a model that answers at once, and an agent with the built-in tools.
type server struct {
	*servertest.Server
	l                  *lab
	agent, environment string
}

type event struct {
	ID, Type string
	Content  []struct{ Text string }
	IsError  bool `json:"is_error"`
}

func (l *lab) withServer(measure func(*server) ([]line, error)) ([]line, error) {
	return l.withServerOf(servertest.Options{}, measure)
}

func (l *lab) withServerOf(options servertest.Options, measure func(*server) ([]line, error)) (lines []line, err error) {
	if l.paddockd == "" {
		build := exec.CommandContext(l.ctx, "go", "build", "-trimpath", "-o", l.dir+"/bin/paddockd", "github.com/paddock/paddock/cmd/paddockd")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if _, err := output(build); err != nil {
			return nil, err
		}
		l.paddockd = l.dir + "/bin/paddockd"
	}
	dir, err := os.MkdirTemp(l.dir, "")
	if err != nil {
		return nil, err
	}
	model, err := scripted.StartChat()
	if err != nil {
		return nil, err
	}
	defer model.Close()
	options.Env = []string{"ANTHROPIC_API_KEY=scripted", "ANTHROPIC_BASE_URL=" + model.AnthropicURL}
	s := &server{l: l, Server: servertest.New(servertest.Binaries{Paddock: l.paddock, Paddockd: l.paddockd}, dir, options)}
	if err := s.Start(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Stop()) }()
	if s.agent, err = s.create("/v1/agents", `{"name":"bench","model":"claude-opus-5-5","tools":[{"type":"agent_toolset_20260401"}]}`); err != nil {
		return nil, err
	}
	if s.environment, err = s.create("/v1/environments", `{"name":"bench"}`); err != nil {
		return nil, err
	}
	return measure(s)
}

func (s *server) call(method, path, body string, into any) error {
	response, err := s.Do(s.l.ctx, s.Key, method, path, body)
	if err != nil {
		return err
	} else if response.Status != http.StatusOK {
		return fmt.Errorf("%s %s: %d %.500s", method, path, response.Status, response.Body)
	}
	return json.Unmarshal([]byte(response.Body), into)
}

func (s *server) create(path, body string) (string, error) {
	var made struct{ ID string }
	err := s.call(http.MethodPost, path, body, &made)
	return made.ID, err
}

func message(step scripted.Step) string {
	return fmt.Sprintf(`[{"type":"user.message","content":[{"type":"text","text":%q}]}]`, scripted.Script(step))
}

// start creates a session with a first message, and returns its path.
func (s *server) start(agent string, step scripted.Step) (string, error) {
	id, err := s.create("/v1/sessions", fmt.Sprintf(`{"agent":%q,"environment_id":%q,"initial_events":%s}`, agent, s.environment, message(step)))
	return "/v1/sessions/" + id, err
}

// follow streams a session from its start until it has been idle some number of times.
func (s *server) follow(session string, turns int, each func(event) error) error {
	response, err := s.Open(s.l.ctx, s.Key, http.MethodGet, session+"/events/stream", "", "Last-Event-ID", "0")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		var e event
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); !ok || json.Unmarshal([]byte(data), &e) != nil || e.ID == "" {
			continue
		} else if e.IsError || e.Type == "session.error" {
			return fmt.Errorf("a session has failed: %.500s", data)
		}
		if err := each(e); err != nil {
			return err
		}
		if e.Type == "session.status_idle" {
			if turns--; turns == 0 {
				return nil
			}
		}
	}
	return errors.Join(fmt.Errorf("a stream has ended early, with the status %d", response.StatusCode), lines.Err())
}
