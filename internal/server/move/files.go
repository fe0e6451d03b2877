package move

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/saves"
	"github.com/paddock/paddock/internal/server/store"
)

const atOnce = 4

// sendFiles puts every blob and every session's directory in the storage.
func sendFiles(ctx context.Context, dir datadir.Dir, db *store.DB, to *checked, warn func(string)) (moved Moved, err error) {
	workspaces, err := db.Workspaces(ctx)
	if err != nil {
		return moved, err
	}
	var sessions []store.Ref
	for _, workspace := range workspaces {
		found, err := sessionsWithFiles(ctx, dir, db, workspace)
		if err != nil {
			return moved, err
		}
		sessions = append(sessions, found...)
	}
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(atOnce)
	for _, workspace := range workspaces {
		all.Go(func() error {
			if err := blob.Export(ctx, db, to, workspace, dir.Join(datadir.Blobs)); err != nil {
				return fmt.Errorf("cannot move a file of the workspace %s: %w", workspace, err)
			}
			return nil
		})
	}
	for _, ref := range sessions {
		all.Go(func() error {
			err := saves.Export(ctx, db, to, ref, dir.Join(datadir.Sessions, ref.Workspace, ref.ID), box.NotSaved)
			if _, partly := errors.AsType[*saves.LeftOut](err); partly {
				warn(fmt.Sprintf("%s: %v", ref.ID, err))
			} else if err != nil {
				return fmt.Errorf("cannot move the files of %s: %w", ref.ID, err)
			}
			return nil
		})
	}
	err = all.Wait()
	return Moved{Files: to.files, Sessions: int64(len(sessions))}, err
}

func sessionsWithFiles(ctx context.Context, dir datadir.Dir, db *store.DB, workspace string) (refs []store.Ref, err error) {
	err = db.Read(ctx, workspace, func(tx *store.Tx) error {
		for q := (store.SessionQuery{Query: store.Query{Limit: 1000, Archived: true}}); ; {
			page, more, err := tx.Sessions(q)
			if err != nil {
				return err
			}
			for _, session := range page {
				if _, err := os.Stat(dir.Join(datadir.Sessions, workspace, session.ID)); err == nil {
					refs = append(refs, store.Ref{Workspace: workspace, ID: session.ID})
				} else if !errors.Is(err, fs.ErrNotExist) {
					return err
				}
				q.After = session.Position
			}
			if !more {
				return nil
			}
		}
	})
	return refs, err
}

// checked is a storage that reads back each object that it is given.
type checked struct {
	objects.Store

	mu sync.Mutex
	// files counts the blobs, whose keys are the same in every run, and own has the other keys.
	files int64
	own   []string
}

// Has reports false, since what an earlier run has left may be what it failed on.
func (*checked) Has(context.Context, string) (bool, error) { return false, nil }

func (c *checked) Put(ctx context.Context, key string, content io.ReaderAt, size int64) error {
	c.mu.Lock()
	if strings.HasPrefix(key, "files/") {
		c.files++
	} else {
		c.own = append(c.own, key)
	}
	c.mu.Unlock()
	sent, stored := sha256.New(), sha256.New()
	if n, err := io.Copy(sent, io.NewSectionReader(content, 0, size+1)); err != nil {
		return err
	} else if n != size {
		return fmt.Errorf("%s does not have the %d bytes that the database knows of", key, size)
	}
	if err := c.Store.Put(ctx, key, content, size); err != nil {
		return err
	}
	back, err := c.Get(ctx, key)
	if err != nil {
		return err
	}
	defer back.Close()
	if _, err := io.Copy(stored, back); err != nil {
		return err
	} else if !bytes.Equal(sent.Sum(nil), stored.Sum(nil)) {
		return fmt.Errorf("the storage gives back another %s than it was sent", key)
	}
	return nil
}

// takeBack deletes what no later run would replace, as far as it can.
func (c *checked) takeBack() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, key := range c.own {
		if c.Delete(ctx, key) != nil {
			return
		}
	}
}
