package blob

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const deletedTopic = "blob deleted"

// OpenShared is Open for a replica, whose blobs are objects. dir is emptied, and then has drafts and at most cacheBytes of copies that are not in use.
func OpenShared(dir string, db *store.DB, quota func(workspace string) int64, ledger *objects.Ledger, cacheBytes int64) (*Store, error) {
	s := &Store{dir: dir, db: db, quota: quota, arriving: map[string]int64{}, objects: ledger, cache: &cache{most: cacheBytes, byPath: map[string]*cached{}}}
	if err := cmp.Or(os.RemoveAll(dir), os.MkdirAll(s.pendingDir(), 0o700)); err != nil {
		return nil, err
	}
	db.OnSignal(deletedTopic, func(deleted store.Signal) { s.cache.drop(s.Path(deleted.Workspace, deleted.ID)) })
	return s, nil
}

func itemOf(workspace, id string) objects.Item {
	return objects.Item{Key: path.Join("files", workspace, id)}
}

// upload is Sync for a replica.
func (d *Draft) upload() error {
	s, item := d.store, itemOf(d.workspace, d.ID)
	if err := s.db.Write(d.ctx, d.workspace, func(tx *store.Tx) error { return s.objects.Announce(tx, item) }); err != nil {
		return err
	}
	d.announced = true
	return s.objects.Put(d.ctx, item.Key, d.file, d.Size)
}

// leaveShared is the end of Close for a replica.
func (d *Draft) leaveShared() {
	s, draft := d.store, d.store.pending(d.workspace, d.ID)
	if d.kept {
		// It is only a cache.
		_ = s.cache.with(d.ctx, s.Path(d.workspace, d.ID), func() (int64, error) { return d.Size, s.place(draft, d.workspace, d.ID) }, func() error { return nil })
	} else if d.announced {
		s.objects.Abandon(d.workspace, itemOf(d.workspace, d.ID), d.refusal)
	}
	_ = os.Remove(draft) // the next start empties the directory
}

func (s *Store) place(from, workspace, id string) error {
	return cmp.Or(os.MkdirAll(filepath.Join(s.dir, workspace), 0o700), os.Rename(from, s.Path(workspace, id)))
}

// With calls use with the path of a blob, which it only reads or links to. It fails with fs.ErrNotExist if the blob has been
// deleted. On a replica it may wait for the storage, so it is not for a transaction, and the path lasts no longer than the call.
func (s *Store) With(ctx context.Context, workspace, id string, use func(path string) error) error {
	at := s.Path(workspace, id)
	if s.objects == nil {
		return use(at)
	}
	return s.cache.with(ctx, at, func() (int64, error) { return s.fetch(ctx, workspace, id) }, func() error { return use(at) })
}

// Content opens a blob, as With does.
func (s *Store) Content(ctx context.Context, workspace, id string) (content *os.File, err error) {
	err = s.With(ctx, workspace, id, func(path string) (err error) {
		content, err = os.Open(path)
		return err
	})
	return content, err
}

func (s *Store) record(ctx context.Context, workspace, id string) (r *record, err error) {
	err = s.db.Read(ctx, workspace, func(tx *store.Tx) (err error) {
		if r, err = records.Find(tx, id); err == nil && r == nil {
			return fs.ErrNotExist
		}
		return err
	})
	return r, err
}

func (s *Store) fetch(ctx context.Context, workspace, id string) (int64, error) {
	r, err := s.record(ctx, workspace, id)
	if err != nil {
		return 0, err
	}
	key := itemOf(workspace, id).Key
	content, err := s.objects.Get(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		_, err := s.record(ctx, workspace, id)
		return 0, cmp.Or(err, fmt.Errorf("the storage has lost %s", key))
	} else if err != nil {
		return 0, err
	}
	defer content.Close()
	file, err := os.OpenFile(s.pending(workspace, wire.NewID("copy")), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o444)
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // it is gone if all went well
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, sum), io.LimitReader(content, r.Size+1))
	if err = cmp.Or(err, file.Close()); err != nil {
		return 0, err
	} else if size != r.Size || r.Digest != "" && r.Digest != hex.EncodeToString(sum.Sum(nil)) {
		return 0, fmt.Errorf("%s in the storage is not what was put there", key)
	}
	return size, s.place(file.Name(), workspace, id)
}

// Export puts a workspace's blobs in a storage, from the directory of a server that was alone, and that has stopped.
func Export(ctx context.Context, db *store.DB, to objects.Store, workspace, dir string) error {
	for q := (store.Query{Limit: 1000}); ; {
		var page []*record
		err := db.Read(ctx, workspace, func(tx *store.Tx) (err error) {
			page, q.After, err = records.List(tx, q)
			return err
		})
		for i := 0; err == nil && i < len(page); i++ {
			err = export(ctx, to, filepath.Join(dir, workspace, page[i].ID), itemOf(workspace, page[i].ID).Key, page[i].Size)
		}
		if err != nil || q.After == 0 {
			return err
		}
	}
}

func export(ctx context.Context, to objects.Store, source, key string, size int64) error {
	if done, err := to.Has(ctx, key); done || err != nil {
		return err
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	return to.Put(ctx, key, file, size)
}
