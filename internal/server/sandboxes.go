package server

import (
	"context"
	"net/netip"
	"os"
	"time"

	"github.com/paddock/paddock/internal/server/activity"
	"github.com/paddock/paddock/internal/server/api"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/errand"
)

// wireSandboxes makes the sandboxes' manager, with the files, skills and resources that they are given.
func (s *Server) wireSandboxes(ctx context.Context, secrets box.Secrets, errands *errand.Board) (*box.Manager, error) {
	blobs, keeper, err := s.wireStorage(ctx)
	if err != nil {
		return nil, err
	}
	go blobs.ExpireOften(ctx, s.log)
	address, err := netip.ParseAddrPort(s.listener.Addr().String())
	if err != nil {
		return nil, err
	}
	ceilings := map[string]string{"": string(s.config.Defaults.Policy)}
	for name := range s.config.Workspaces {
		ceilings[name] = string(s.config.Workspace(name).Policy)
	}
	recorder, desk := activity.NewRecorder(s.db, s.log), activity.NewDesk(s.db, s.log, time.Duration(s.config.Sessions.ApprovalTimeout))
	s.onClose(func() error { recorder.Close(); return nil })
	inPod, err := s.wireKubernetes(ctx)
	if err != nil {
		return nil, err
	}
	boxes, err := box.New(ctx, box.Config{
		Dir: string(s.dir), Backend: s.config.Sandbox.Backend, Image: s.config.Sandbox.Image, Ceilings: ceilings,
		Private: s.config.Paths(), Port: address.Port(), Environ: os.Environ(), DB: s.db, Blobs: blobs, Saves: keeper, Secrets: secrets, Log: s.log, Local: s.local,
		Recorder: recorder, Desk: desk, InPod: inPod, Replica: s.replica, Errands: errands,
	})
	if err != nil {
		return nil, err
	}
	s.onClose(func() error { boxes.Close(); return nil })
	boxes.TakeOrders()
	s.route(api.Files(blobs))
	s.route(api.Skills(blobs))
	s.route(api.Resources(boxes))
	s.route(api.Activity(recorder, desk, boxes))
	return boxes, nil
}
