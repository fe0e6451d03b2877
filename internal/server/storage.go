package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/saves"
	"github.com/paddock/paddock/internal/server/store"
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

// ExportFiles puts the files, skills and sessions' directories of a data directory, which the caller has locked, in the storage. It records
// them in db, which is that directory's SQLite database or a copy of it, so that a copy of db's rows made afterwards is whole. A server
// on SQLite ignores those records. It deletes nothing, and may be repeated. warn is told of each session of which something is left out.
func ExportFiles(ctx context.Context, c *config.Config, dir datadir.Dir, db *store.DB, warn func(message string)) error {
	storage, err := objects.Open(c.Storage.Objects())
	if err != nil {
		return err
	}
	defer storage.Close()
	if err := objects.Assign(ctx, db, storage); err != nil {
		return err
	}
	workspaces, err := db.Workspaces(ctx)
	for i := 0; err == nil && i < len(workspaces); i++ {
		if err = blob.Export(ctx, db, storage, workspaces[i], dir.Join(datadir.Blobs)); err == nil {
			err = exportSessions(ctx, dir, db, storage, workspaces[i], warn)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot put the files in the storage: %w", err)
	}
	return nil
}

func exportSessions(ctx context.Context, dir datadir.Dir, db *store.DB, to objects.Store, workspace string, warn func(string)) error {
	sessions, err := os.ReadDir(dir.Join(datadir.Sessions, workspace))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for i := 0; err == nil && i < len(sessions); i++ {
		ref := store.Ref{Workspace: workspace, ID: sessions[i].Name()}
		err = saves.Export(ctx, db, to, ref, dir.Join(datadir.Sessions, workspace, ref.ID), box.NotSaved)
		if _, partly := errors.AsType[*saves.LeftOut](err); partly {
			warn(fmt.Sprintf("%s: %v", ref.ID, err))
			err = nil
		} else if err != nil {
			err = fmt.Errorf("%s: %w", ref.ID, err)
		}
	}
	return err
}
