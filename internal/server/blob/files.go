package blob

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"mime"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// MostFileBytes bounds an upload, and an output of a session.
const MostFileBytes = 500 << 20

// File is one of the Files API.
type File struct {
	wire.File
	Blob string `json:"blob"`
}

// Files holds them. An output's parent is its session.
var Files = store.Kind[File]{Name: "file", Index: func(f *File) store.Index {
	index := store.Index{ID: f.ID, Created: f.CreatedAt}
	if f.Scope != nil {
		index.Parent = f.Scope.ID
	}
	return index
}}

// expiry is created at the time when its file expires, so that a query finds those that are due.
type expiry struct {
	File string    `json:"file"`
	At   time.Time `json:"at"`
}

var expiries = store.Kind[expiry]{Name: "file_expiry", Index: func(e *expiry) store.Index { return store.Index{ID: e.File, Created: e.At} }}

// Describe returns a new file for a draft that is complete. Its type goes by its name, or else by its content.
func (d *Draft) Describe(name string) wire.File {
	// These are not in Go's own table, and a host may have no other.
	kind := map[string]string{".txt": "text/plain", ".md": "text/markdown", ".csv": "text/csv"}[strings.ToLower(path.Ext(name))]
	if kind == "" {
		kind = mime.TypeByExtension(path.Ext(name))
	}
	if kind == "" {
		start, _ := io.ReadAll(io.NewSectionReader(d, 0, 512)) // it is only a guess
		kind = http.DetectContentType(start)
	}
	kind, _, _ = strings.Cut(kind, ";")
	return wire.File{ID: wire.NewID("file"), Type: "file", Filename: name, MimeType: kind, SizeBytes: d.Size, Downloadable: true, CreatedAt: wire.Now()}
}

// KeepAs is Keep, for a file.
func (d *Draft) KeepAs(tx *store.Tx, file wire.File) error {
	if err := d.Keep(tx); err != nil {
		return err
	}
	if file.ExpiresAt != nil {
		if err := expiries.Put(tx, &expiry{file.ID, *file.ExpiresAt}); err != nil {
			return err
		}
	}
	return Files.Put(tx, &File{file, d.ID})
}

// Usable returns a file that has not expired, or a 404.
func Usable(tx *store.Tx, id string) (*File, error) {
	file, err := Files.Get(tx, id)
	if err == nil && file.ExpiresAt != nil && time.Now().After(*file.ExpiresAt) {
		return nil, wire.NotFound(Files.Name, id)
	}
	return file, err
}

// OpenFile returns a file with its bytes, which the caller closes, or a 404.
func (s *Store) OpenFile(ctx context.Context, workspace, id string) (wire.File, *os.File, error) {
	var file *File
	err := s.db.Read(ctx, workspace, func(tx *store.Tx) (err error) {
		file, err = Usable(tx, id)
		return err
	})
	if err != nil {
		return wire.File{}, nil, err
	}
	content, err := s.Content(ctx, workspace, file.Blob)
	if errors.Is(err, fs.ErrNotExist) {
		err = wire.NotFound(Files.Name, id) // it has just been deleted
	}
	return file.File, content, err
}

// DeleteFile deletes a file, or returns a 404.
func (s *Store) DeleteFile(tx *store.Tx, id string) error {
	file, err := Files.Get(tx, id)
	if err == nil && file.ExpiresAt != nil {
		err = expiries.Delete(tx, id)
	}
	if err != nil {
		return err
	}
	return errors.Join(s.Release(tx, file.Blob), Files.Delete(tx, id))
}

// ExpireOften calls Expire until ctx ends.
func (s *Store) ExpireOften(ctx context.Context, log *slog.Logger) {
	for {
		if err := s.Expire(ctx, time.Now()); err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrClosed) {
			log.Error("expired files cannot be deleted", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Minute):
		}
	}
}

// Expire deletes the files of every workspace that have expired by then.
func (s *Store) Expire(ctx context.Context, then time.Time) error {
	if s.cache != nil {
		s.cache.expire(then)
	}
	workspaces, err := s.db.Workspaces(ctx)
	for _, workspace := range workspaces {
		err = errors.Join(err, s.db.Write(ctx, workspace, func(tx *store.Tx) error {
			due, _, err := expiries.List(tx, store.Query{Until: then, Limit: 1000})
			for _, e := range due {
				err = errors.Join(err, s.DeleteFile(tx, e.File))
			}
			return err
		}))
	}
	return err
}
