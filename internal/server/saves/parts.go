package saves

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/tree"
)

// A save is one stream, compressed with zstd and cut into parts. So it takes little memory and no disk, whatever its size.
const (
	partBytes = 8 << 20
	window    = 1 << 20
	// mostWindow leaves room for a later release.
	mostWindow = 64 << 20
)

var compressors = sync.Pool{New: func() any {
	// The options are valid.
	z, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window))
	return z
}}

type partWriter struct {
	ctx context.Context
	to  objects.Store
	// announce is called before the first part is sent, and begun is set from then on.
	announce func(objects.Item) error
	begun    bool
	save     save
	part     []byte
}

func newPartWriter(ctx context.Context, to objects.Store, ref store.Ref, announce func(objects.Item) error) *partWriter {
	item := objects.Item{Key: path.Join("sessions", ref.Workspace, ref.ID, wire.NewID("save")), Series: true}
	return &partWriter{ctx: ctx, to: to, announce: announce, save: save{Item: item}}
}

// write sends what differs from base. If there is a base and nothing does, it sends nothing.
func (w *partWriter) write(dir string, base *tree.Manifest, options tree.Options) (*tree.Manifest, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	z := compressors.Get().(*zstd.Encoder)
	defer func() { z.Reset(nil); compressors.Put(z) }()
	z.Reset(w)
	now, changed, err := tree.Write(w.ctx, counted{z, &w.save.Plain}, root, base, options)
	if err != nil || !changed && base != nil {
		return now, err
	} else if err := z.Close(); err != nil {
		return nil, err
	}
	return now, w.flush()
}

func (w *partWriter) Write(p []byte) (int, error) {
	if len(w.part)+len(p) > partBytes {
		if err := w.flush(); err != nil {
			return 0, err
		}
	}
	w.part = append(w.part, p...)
	return len(p), nil
}

func (w *partWriter) flush() error {
	if !w.begun {
		if err := w.announce(w.save.Item); err != nil {
			return err
		}
		w.begun = true
	}
	if err := w.to.Put(w.ctx, w.save.Part(w.save.Parts), bytes.NewReader(w.part), int64(len(w.part))); err != nil {
		return err
	}
	w.save.Parts++
	w.save.Bytes += int64(len(w.part))
	w.part = w.part[:0]
	return nil
}

type counted struct {
	io.Writer
	sum *int64
}

func (c counted) Write(p []byte) (int, error) {
	*c.sum += int64(len(p))
	return c.Writer.Write(p)
}

type partReader struct {
	ctx  context.Context
	from objects.Store
	save save
	next int
	part io.ReadCloser
	// failed is the storage's own error, which those who read through this may have put in other words.
	failed error
}

func (r *partReader) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 {
		if r.failed != nil {
			return 0, r.failed
		}
		if r.part == nil {
			if r.next == r.save.Parts {
				return 0, io.EOF
			}
			if r.part, r.failed = r.from.Get(r.ctx, r.save.Part(r.next)); r.failed != nil {
				return 0, r.failed
			}
			r.next++
		}
		if n, err = r.part.Read(p); errors.Is(err, io.EOF) {
			r.close()
		} else if err != nil {
			r.failed = err
			return n, err
		}
	}
	return n, nil
}

func (r *partReader) close() {
	if r.part != nil {
		_ = r.part.Close() // it was only read
		r.part = nil
	}
}
