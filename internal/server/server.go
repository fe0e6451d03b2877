// Package server puts paddockd together.
package server

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/server/api"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/errand"
	"github.com/paddock/paddock/internal/server/outbound"
	"github.com/paddock/paddock/internal/server/runner"
	"github.com/paddock/paddock/internal/server/vault"
)

// wire makes the server's parts, each after those that it needs. It has s.config, s.dir, s.db, s.log and
// s.metrics to make them from. ctx lasts until the last part has closed.
//
// A part adds its routes with s.route. One that works in the background gives s.onSettle a function
// that brings that to rest while streams are still open, and s.onClose what frees it after the last request.
func (s *Server) wire(ctx context.Context) error {
	s.route(api.Keys())
	s.route(api.SignIns(time.Duration(s.config.Console.SignIn)))

	models, err := s.loadModels()
	if err != nil {
		return err
	}
	s.route(api.Models(models))
	s.route(api.AgentOptions(models, s.config))
	s.route(api.Agents(models, s.config.CanSearch, s.config.Runtimes))

	keyring, err := vault.LoadKeyring(ctx, s.db, string(s.config.Vault.KeyFile), s.dir.Join(datadir.MasterKey))
	if err != nil {
		return err
	}
	keeper := &vault.Keeper{Keyring: keyring, DB: s.db}
	s.onClose(func() error { keeper.Close(); return nil })

	if err := s.joinReplicas(ctx); err != nil {
		return err
	}
	errands := errand.New(s.db, s.replica, s.log)
	boxes, err := s.wireSandboxes(ctx, keeper, errands)
	if err != nil {
		return err
	}
	keeper.Route = func(workspace string) outbound.Route {
		return outbound.Route{Dial: boxes.Dialer(box.Spec{Workspace: workspace, Network: box.Network{Unrestricted: true}}), Roots: boxes.Roots(workspace)}
	}
	s.route(api.Environments(boxes))
	s.route(api.Workspaces(s.config, boxes))
	s.route(api.Vaults(keeper, boxes))

	if err := s.wireSessions(ctx, runner.Parts{Models: models, Boxes: boxes, Vaults: keeper, Errands: errands}); err != nil {
		return err
	}
	s.routes = api.Forwarding(s.db, errands, s.routes)
	errands.Start()
	s.onClose(func() error { errands.Close(); return nil })
	return nil
}
