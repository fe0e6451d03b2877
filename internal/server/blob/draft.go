package blob

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Draft is a blob that is being written. Write it, Sync it, Keep it in a transaction, and always Close it.
type Draft struct {
	ID   string
	Size int64

	ctx       context.Context
	store     *Store
	workspace string
	file      *os.File
	sum       hash.Hash
	// room is what the quota had left at the start.
	most, room int64
	kept       bool
	// On a replica, announced is set once the ledger knows of it, and refusal if that would not keep it.
	announced bool
	refusal   error
}

// Draft starts a blob of at most so many bytes.
func (s *Store) Draft(ctx context.Context, workspace string, most int64) (*Draft, error) {
	d := &Draft{ID: wire.NewID("blob"), ctx: ctx, store: s, workspace: workspace, sum: sha256.New(), most: most}
	err := s.db.Read(ctx, workspace, func(tx *store.Tx) error {
		bytes, err := Used(tx)
		d.room = s.quota(workspace) - bytes
		return err
	})
	if err != nil {
		return nil, err
	}
	if d.file, err = os.OpenFile(s.pending(workspace, d.ID), os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o444); err != nil {
		return nil, err
	}
	return d, nil
}

func (s *Store) arrive(workspace string, bytes int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arriving[workspace] += bytes
	return s.arriving[workspace]
}

func (d *Draft) overQuota() error {
	return wire.TooLarge("this workspace's files and skills may take at most %d bytes together; delete some first", d.store.quota(d.workspace))
}

// Write fails with a 413 past the draft's limit or the quota, which uploads that run at once share.
func (d *Draft) Write(p []byte) (int, error) {
	d.Size += int64(len(p))
	if together := d.store.arrive(d.workspace, int64(len(p))); d.Size > d.most {
		return 0, wire.TooLarge("it may have at most %d bytes", d.most)
	} else if together > d.room {
		return 0, d.overQuota()
	}
	d.sum.Write(p)
	return d.file.Write(p)
}

// ReadAt reads what has been written.
func (d *Draft) ReadAt(p []byte, offset int64) (int, error) { return d.file.ReadAt(p, offset) }

// Digest is the SHA-256 of what has been written.
func (d *Draft) Digest() []byte { return d.sum.Sum(nil) }

// Sync returns once the bytes and their name are on disk, or in the storage.
func (d *Draft) Sync() error {
	if d.store.objects != nil {
		return d.upload()
	}
	path := d.store.Path(d.workspace, d.ID)
	dir := filepath.Dir(path)
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := os.Link(d.file.Name(), path); err != nil {
		return err
	}
	return errors.Join(d.file.Sync(), hostfile.SyncDir(dir), hostfile.SyncDir(d.store.dir))
}

// Keep records the blob, with one use.
func (d *Draft) Keep(tx *store.Tx) error {
	total, err := charge(tx, max(d.Size, leastCharge))
	if err != nil {
		return err
	} else if total > d.store.quota(d.workspace) {
		return d.overQuota()
	}
	r := &record{ID: d.ID, Size: d.Size, Uses: 1}
	if d.store.objects != nil {
		if d.refusal = d.store.objects.Keep(tx, itemOf(d.workspace, d.ID)); d.refusal != nil {
			return d.refusal
		}
		r.Digest = hex.EncodeToString(d.Digest())
	}
	tx.AfterCommit(func() { d.kept = true })
	return records.Put(tx, r)
}

// Close discards the draft, unless a transaction has kept it.
func (d *Draft) Close() {
	_ = d.file.Close() // Sync has told of any failure
	if d.store.objects != nil {
		d.leaveShared()
	} else {
		d.store.settle(d.workspace, d.ID, d.kept)
	}
	d.store.arrive(d.workspace, -d.Size)
}
