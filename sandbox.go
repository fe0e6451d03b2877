package paddock

import (
	"context"
	"fmt"
	"math"
	"net"

	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/supervisor"
)

// Sandbox is a running sandbox. Its methods may be called concurrently.
type Sandbox struct {
	remote    *remote.Sandbox
	workspace string
	// owner is nil if another process supervises the sandbox.
	owner *supervisor.Supervisor
}

func attach(ctx context.Context, entry registry.Entry) (*Sandbox, error) {
	attached, err := remote.Attach(ctx, entry)
	if err != nil {
		return nil, err
	}
	record, err := entry.Record()
	if err != nil {
		attached.Close()
		return nil, err
	}
	return &Sandbox{remote: attached, workspace: record.Workspace}, nil
}

// Name returns the sandbox's name.
func (s *Sandbox) Name() string { return s.remote.Name }

// Workspace returns the directory that commands start in.
func (s *Sandbox) Workspace() string { return s.workspace }

// Close ends a sandbox that came from Start. One that came from Attach goes on, and
// only the commands that were started through this value are killed.
func (s *Sandbox) Close() error {
	s.remote.StopAsking()
	s.remote.Close()
	if s.owner != nil {
		s.owner.Close()
	}
	return nil
}

// Dial connects to a TCP port on the sandbox's localhost, published or not.
func (s *Sandbox) Dial(ctx context.Context, port int) (net.Conn, error) {
	if port < 1 || port > math.MaxUint16 {
		return nil, fmt.Errorf("%d is not a port\nuse 1 to 65535", port)
	}
	return await(ctx, func() (link.Duplex, error) { return s.remote.Dial(uint16(port)) }, func(conn link.Duplex) { _ = conn.Close() })
}

// Denial sums up the connections to one target that were refused for one reason.
type Denial struct {
	// Target is "host:port".
	Target string
	Count  int
	// Reason and Fix are each one line that is safe to show.
	Reason, Fix string
}

// Denials lists what has been refused since Start or Attach.
func (s *Sandbox) Denials(ctx context.Context) ([]Denial, error) {
	report, err := s.remote.Report(ctx, "")
	var denials []Denial
	for _, d := range report.Denials {
		denials = append(denials, Denial{d.Target, d.Count, d.Reason, d.Fix})
	}
	return denials, err
}

// Question asks whether the sandbox may reach a host that no rule names.
type Question struct {
	Host string
	Port int
}

// Answer settles a Question.
type Answer string

// The answers.
const (
	// Defer leaves the question to whoever else is watching, or to the timeout.
	Defer Answer = ""
	// AllowOnce allows the connections that are waiting.
	AllowOnce Answer = "once"
	// AllowForSandbox allows the host until the sandbox ends.
	AllowForSandbox Answer = "sandbox"
	// AllowAlways also saves the host to the user's own policy for the project.
	AllowAlways Answer = "always"
	// Deny refuses the host until the sandbox ends.
	Deny Answer = "deny"
)

// OnQuestion has the sandbox hold connections in ask mode and put them to answer,
// from now until ctx ends or Close is called. Each call of answer has a goroutine of
// its own, and must return when its context ends: the question is then settled.
func (s *Sandbox) OnQuestion(ctx context.Context, answer func(context.Context, Question) Answer) error {
	return s.remote.Watch(ctx, "a Go program", func(ctx context.Context, q approval.Question) approval.Answer {
		return approval.Answer(answer(ctx, Question{Host: q.Host, Port: int(q.Port)}))
	})
}
