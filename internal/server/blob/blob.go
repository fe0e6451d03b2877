// Package blob keeps the bytes of files and skills on disk, within each workspace's quota.
//
// A blob never changes, and exists while the store has its record. Whenever a crash could leave
// the two at odds, the blob also has a name in the pending directory, and the next start settles it.
//
// Replicas keep the bytes as objects, whose ledger sees to that, and the directory is then a cache.
package blob

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// leastCharge makes the quota bound the number of files too.
const leastCharge = 4096

// record counts the files, versions and sessions that use a blob.
type record struct {
	ID   string `json:"id"`
	Size int64  `json:"size"`
	Uses int    `json:"uses"`
	// Digest is the SHA-256 of one that was made as an object.
	Digest string `json:"sha256,omitempty"`
}

// usage is the sum of a workspace's blobs.
type usage struct {
	Bytes int64 `json:"bytes"`
}

const usageID = "blobs"

var (
	records = store.Kind[record]{Name: "blob", Index: func(r *record) store.Index { return store.Index{ID: r.ID, Created: wire.Now()} }}
	usages  = store.Kind[usage]{Name: "storage", Index: func(*usage) store.Index { return store.Index{ID: usageID, Created: wire.Now()} }}
)

// Store holds every workspace's blobs. Its methods may be called concurrently.
type Store struct {
	dir   string
	db    *store.DB
	quota func(workspace string) int64
	// objects and cache are nil for a server that is alone.
	objects *objects.Ledger
	cache   *cache

	mu sync.Mutex
	// arriving counts each workspace's bytes that are on disk and not yet in its usage.
	arriving map[string]int64
}

// Open makes dir if it is missing, and clears up after a crash.
func Open(ctx context.Context, dir string, db *store.DB, quota func(workspace string) int64) (*Store, error) {
	s := &Store{dir: dir, db: db, quota: quota, arriving: map[string]int64{}}
	if err := errors.Join(os.MkdirAll(s.pendingDir(), 0o700), hostfile.SyncDir(filepath.Dir(dir))); err != nil {
		return nil, err
	}
	left, err := os.ReadDir(s.pendingDir())
	if err != nil {
		return nil, err
	}
	for _, entry := range left {
		id, workspace, _ := strings.Cut(entry.Name(), ".")
		err := db.Read(ctx, workspace, func(tx *store.Tx) error {
			kept, err := records.Find(tx, id)
			if err == nil && store.CheckWorkspace(workspace) == nil {
				s.settle(workspace, id, kept != nil)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// pendingDir has a name that no workspace can.
func (s *Store) pendingDir() string { return filepath.Join(s.dir, ".pending") }

func (s *Store) pending(workspace, id string) string {
	return filepath.Join(s.pendingDir(), id+"."+workspace)
}

// Path is where a blob lies, or on a replica its copy while there is one. The caller only reads it.
func (s *Store) Path(workspace, id string) string { return filepath.Join(s.dir, workspace, id) }

// settle leaves to the next start what it cannot remove.
func (s *Store) settle(workspace, id string, kept bool) {
	if !kept {
		if err := os.Remove(s.Path(workspace, id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
	_ = os.Remove(s.pending(workspace, id))
}

// Hold adds a use of a blob.
func Hold(tx *store.Tx, id string) error {
	r, err := records.Get(tx, id)
	if err != nil {
		return err
	}
	r.Uses++
	return records.Put(tx, r)
}

// Release ends a use of a blob. The last one takes the bytes with it.
func (s *Store) Release(tx *store.Tx, id string) error {
	r, err := records.Get(tx, id)
	if err != nil {
		return err
	}
	if r.Uses--; r.Uses > 0 {
		return records.Put(tx, r)
	}
	if s.objects != nil {
		tx.Signal(deletedTopic, id, nil)
		if err := s.objects.Discard(tx, itemOf(tx.Workspace, id)); err != nil {
			return err
		}
	} else {
		// It may fail on a full disk, which is when deleting has to work.
		_ = os.Link(s.Path(tx.Workspace, id), s.pending(tx.Workspace, id))
		tx.AfterCommit(func() { s.settle(tx.Workspace, id, false) })
	}
	_, err = charge(tx, -max(r.Size, leastCharge))
	return errors.Join(err, records.Delete(tx, id))
}

// Used returns the bytes that count against the workspace's quota.
func Used(tx *store.Tx) (int64, error) {
	u, err := usages.Find(tx, usageID)
	if u == nil {
		return 0, err
	}
	return u.Bytes, err
}

func charge(tx *store.Tx, bytes int64) (total int64, err error) {
	if total, err = Used(tx); err != nil {
		return 0, err
	}
	total += bytes
	return total, usages.Put(tx, &usage{total})
}
