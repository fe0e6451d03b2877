package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/paddock/paddock/internal/server/api"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/console"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/keys"
	"github.com/paddock/paddock/internal/server/store"
)

// lastRequests is how long requests may take to end, once the parts have settled.
const lastRequests = 5 * time.Second

// Server holds a data directory and an address.
type Server struct {
	// URL is where it listens.
	URL string

	config  *config.Config
	dir     datadir.Dir
	version string
	db      *store.DB
	log     *slog.Logger
	// replica is nil unless the database is shared.
	replica *cluster.Replica
	// metrics are shown to anyone, so none is labelled with what belongs to a workspace.
	metrics *prometheus.Registry

	// local is set by OpenLocal, which also gives the listener.
	local    *box.Local
	listener net.Listener
	routes   []api.Route
	settlers []func(context.Context)
	closers  []func() error
}

func (s *Server) route(routes []api.Route) { s.routes = append(s.routes, routes...) }

// onSettle adds a step of the shutdown. Its context ends after limits.shutdown.
func (s *Server) onSettle(settle func(context.Context)) { s.settlers = append(s.settlers, settle) }

// onClose adds a step of Close. The last one added runs first.
func (s *Server) onClose(free func() error) { s.closers = append(s.closers, free) }

// Open takes the directory and the address. Nothing is answered before Serve.
func Open(c *config.Config, dir datadir.Dir, version string, log *slog.Logger) (*Server, error) {
	s := &Server{config: c, dir: dir, version: version, log: log, metrics: prometheus.NewRegistry()}
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if err := s.open(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) open() error {
	if err := s.config.CheckShared(); err != nil {
		return err
	}
	if err := s.dir.Make(); err != nil {
		return err
	}
	lock, err := s.dir.Lock()
	if errors.Is(err, datadir.ErrInUse) {
		return fmt.Errorf("%w\nstop that one, or name another directory with --data", err)
	} else if err != nil {
		return err
	}
	s.onClose(lock.Close)
	if err := s.dir.CheckWhole(); err != nil {
		return err
	}
	if s.listener == nil {
		if err := s.listen(); err != nil {
			return err
		}
	}
	if s.db, err = store.Open(context.Background(), s.config.Store(s.dir)); err != nil {
		return err
	}
	s.onClose(s.db.Close)
	ctx, cancel := context.WithCancel(context.Background())
	s.onClose(func() error { cancel(); return nil })
	return s.wire(ctx)
}

// FirstKey makes an admin's key if there has never been a key, and otherwise returns "".
func (s *Server) FirstKey(ctx context.Context) (string, error) { return keys.First(ctx, s.db) }

// ConsoleURL is where a browser goes.
func (s *Server) ConsoleURL() string { return cmp.Or(s.config.Console.Origin(), s.URL) + console.Path }

// Serve answers until ctx ends. It then refuses new work, lets the parts settle, and ends the streams.
func (s *Server) Serve(ctx context.Context) (err error) {
	streaming, endStreams := context.WithCancel(context.Background())
	defer endStreams()
	stall := time.Duration(s.config.Limits.Stall)
	mux, router := http.NewServeMux(), &api.Router{
		DB: s.db, Keys: api.StoredKeys(s.db), Site: api.Site{Public: s.config.Console.Origin()}, Log: s.log, Metrics: s.metrics,
		MostRequests: s.config.Limits.Requests, Patience: stall, Stopping: streaming, Ready: s.checkLease,
	}
	router.Mount(mux, append(api.Described(slices.Concat(router.Operations(s.metrics), s.routes), s.version), api.Pages(router.Site)...))
	// The router gives bodies and answers deadlines that move as long as bytes do.
	web := &http.Server{
		Handler: mux, ReadHeaderTimeout: stall, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		HTTP2:    &http.HTTP2Config{WriteByteTimeout: stall},
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(s.listener) }()
	s.log.Info("listening", "url", s.URL, "data", s.dir, "version", s.version)
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	router.Drain()
	s.log.Info("stopping")
	s.settle()
	endStreams()
	last, cancel := context.WithTimeout(context.Background(), lastRequests)
	defer cancel()
	if web.Shutdown(last) != nil {
		_ = web.Close() // the listener is closed already
	}
	return err
}

func (s *Server) settle() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(s.config.Limits.Shutdown))
	defer cancel()
	for _, settle := range slices.Backward(s.settlers) {
		settle(ctx)
	}
	s.settlers = nil
}

// Close frees the parts, then the store, and then the directory.
func (s *Server) Close() (err error) {
	s.settle() // if it has never served
	for _, free := range slices.Backward(s.closers) {
		err = errors.Join(err, free())
	}
	return err
}
