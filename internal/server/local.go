package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/datadir"
)

// Local is a server for one task of this process's own. It has no socket.
type Local struct {
	*Server
	pipes *pipes
}

// OpenLocal makes a server whose session runs in the user's own sandbox. It keeps everything in scratch, which the
// caller removes, and takes only the models' credentials from the data directory that c names.
func OpenLocal(c config.Config, scratch datadir.Dir, sandbox *box.Local, version string, log *slog.Logger) (*Local, error) {
	// These are about a lasting server and its tenants.
	usual := config.Default()
	c.Workspaces, c.Vault, c.Retention, c.Limits = nil, usual.Vault, usual.Retention, usual.Limits
	c.Defaults.SpendingCapUSD, c.Database, c.Storage = nil, usual.Database, usual.Storage
	// Its client is this process, which may be stopped or wait for a pager, and which has nothing to finish at the end.
	c.Limits.Stall, c.Limits.Shutdown = config.Duration(365*24*time.Hour), 0
	p := &pipes{waiting: make(chan net.Conn), closed: make(chan struct{})}
	s := &Server{config: &c, dir: scratch, version: version, log: log, metrics: prometheus.NewRegistry(), listener: p, local: sandbox}
	if err := s.open(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return &Local{s, p}, nil
}

// Dial connects to the server, while it Serves.
func (l *Local) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case l.pipes.waiting <- theirs:
		return ours, nil
	case <-l.pipes.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// pipes is a listener in memory.
type pipes struct {
	waiting chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.waiting:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.closing.Do(func() { close(p.closed) })
	return nil
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }
