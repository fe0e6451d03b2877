package server

import (
	"context"
	"fmt"

	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/saves"
)

// wireStorage returns no keeper for a server that is alone, which has everything in its data directory.
func (s *Server) wireStorage(ctx context.Context) (*blob.Store, *saves.Keeper, error) {
	quota := func(workspace string) int64 { return s.config.Workspace(workspace).StorageMiB << 20 }
	if !s.db.Shared() {
		blobs, err := blob.Open(ctx, s.dir.Join(datadir.Blobs), s.db, quota)
		return blobs, nil, inDataDirectory(err)
	}
	storage, err := objects.Open(s.config.Storage.Objects())
	if err != nil {
		return nil, nil, err
	}
	s.onClose(storage.Close)
	if err := objects.Join(ctx, s.db, storage); err != nil {
		return nil, nil, err
	}
	ledger, half := objects.NewLedger(storage, s.db, s.log), s.config.Storage.CacheMiB<<20/2
	blobs, err := blob.OpenShared(s.dir.Join(datadir.CachedBlobs), s.db, quota, ledger, half)
	if err != nil {
		return nil, nil, inDataDirectory(err)
	}
	keeper, err := saves.Open(saves.Config{
		Dir: s.dir.Join(datadir.CachedSessions), DB: s.db, Objects: ledger, Log: s.log, Skip: box.NotSaved,
		MostBytes: s.config.Storage.SessionMiB << 20, CacheBytes: half,
	})
	if err != nil {
		return nil, nil, inDataDirectory(err)
	}
	go ledger.Run(ctx)
	go keeper.Run(ctx)
	return blobs, keeper, nil
}

func inDataDirectory(err error) error {
	if err != nil {
		return fmt.Errorf("cannot keep files in the data directory: %w", err)
	}
	return nil
}
