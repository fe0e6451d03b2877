// Package worker serves a self_hosted environment: it takes sessions from the environment's queue,
// and runs each one's tools in a sandbox of its own. The service is trusted to choose commands, and nothing else.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/lib/environments"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/datadir"
)

type worker struct {
	Options
	// client has no credential of its own.
	client anthropic.Client
	boxes  *box.Manager
	log    *slog.Logger
	homes  *homes
}

// Run serves until ctx ends, or the service refuses it for good. It then lets running tools end, and gives its sessions back.
func Run(ctx context.Context, o Options, log *slog.Logger) (err error) {
	if err := o.check(); err != nil {
		return err
	}
	dir := datadir.Dir(o.Dir)
	if _, err := os.Lstat(dir.Join(datadir.Database)); err == nil {
		return fmt.Errorf("%s holds a server's data\ngive the worker another directory with --data", dir)
	} else if err := dir.Make(); err != nil {
		return err
	}
	lock, err := dir.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	if o.Dir, err = filepath.EvalSymlinks(o.Dir); err != nil { // a mount's source passes through no link
		return err
	}
	w := &worker{
		Options: o, log: log, client: anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithBaseURL(o.BaseURL)),
		homes: &homes{dir: filepath.Join(o.Dir, datadir.Sessions), used: map[string]*tenancy{}},
	}
	w.boxes, err = box.New(ctx, box.Config{
		Dir: o.Dir, Backend: o.Backend, Ceilings: map[string]string{"": o.Policy}, Worker: true, Amend: o.amend, Private: o.Private, Log: log,
		// A policy may name variables of this environment.
		Environ: slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.Contains(entry, o.Key) }),
	})
	if err != nil {
		return err
	}
	defer w.boxes.Close()
	return w.poll(ctx)
}

func (w *worker) poll(ctx context.Context) error {
	var working sync.WaitGroup
	defer working.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	w.log.Info("serving", "environment", w.Environment, "url", w.BaseURL, "data", w.Dir)
	context.AfterFunc(ctx, func() { w.log.Info("stopping") })
	if w.Keep > 0 {
		working.Go(func() { w.homes.expireOften(ctx, w.Keep, w.log) })
	}
	poller := environments.NewWorkPoller(ctx, w.client, environments.WorkPollerOptions{
		EnvironmentID: w.Environment, EnvironmentKey: w.Key, AutoStop: anthropic.Bool(false), Logger: w.log,
	})
	defer poller.Close()
	// It polls only while it has room, so that the rest is left to other workers.
	for room := make(chan struct{}, w.Sessions); ; {
		select {
		case room <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
		if !poller.Next() {
			return refusal(poller.Err())
		}
		work := poller.Current()
		working.Go(func() {
			defer func() { <-room }()
			w.handle(ctx, work)
		})
	}
}

func refusal(err error) error {
	if refused, ok := errors.AsType[*anthropic.Error](err); ok {
		return fmt.Errorf("the service has refused this worker with status %d: %.500s\ncheck the base URL, the environment's ID and its key", refused.StatusCode, refused.RawJSON())
	}
	return err
}
