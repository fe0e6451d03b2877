package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/text"
)

const (
	downloadsAtOnce = 3
	attempts        = 3
)

func (r Request) registry(ref reference) source {
	return source{open: func(string) (*contents, error) { return r.pull(r.newClient(ref)) }}
}

func (r Request) pull(c *client) (*contents, error) {
	top, err := c.document(r.ctx, "manifests", c.ref.version)
	if err != nil {
		return nil, err
	}
	m, err := resolve(top, func(d descriptor) ([]byte, error) { return c.document(r.ctx, "manifests", d.Digest) })
	if err != nil {
		return nil, err
	}
	config, err := c.document(r.ctx, "blobs", m.Config.Digest)
	if err != nil {
		return nil, err
	}
	found, err := parseConfig(config, len(m.Layers))
	if err != nil {
		return nil, err
	}
	found.prepare = func(dir string) error {
		found.layer = func(i int) (io.ReadCloser, error) { return os.Open(filepath.Join(dir, hexOf(m.Layers[i].Digest))) }
		return r.download(c, m.Layers, dir)
	}
	return found, nil
}

// document checks what is asked for by digest.
func (c *client) document(ctx context.Context, kind, name string) ([]byte, error) {
	body, err := c.get(ctx, kind, name)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if !isDigest(name) {
		name = ""
	}
	return readDocument(body, name)
}

// download puts each layer in dir under its digest, unless an earlier attempt has.
func (r Request) download(c *client, layers []descriptor, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	wanted := make(chan descriptor, len(layers))
	seen := map[string]bool{}
	var total int64
	for _, layer := range layers {
		if _, err := os.Stat(filepath.Join(dir, hexOf(layer.Digest))); err != nil && !seen[layer.Digest] {
			seen[layer.Digest], total = true, total+layer.Size
			wanted <- layer
		}
	}
	close(wanted)
	ctx, fail := context.WithCancelCause(r.ctx)
	defer fail(nil)
	var got counter
	var workers sync.WaitGroup
	for range downloadsAtOnce {
		workers.Go(func() {
			for layer := range wanted {
				if err := c.saveBlob(ctx, layer, dir, &got); err != nil {
					fail(err)
					return
				}
			}
		})
	}
	done := make(chan struct{})
	go func() { workers.Wait(); close(done) }()
	for {
		r.Progress(fmt.Sprintf("pulling %s: %.1f of %.1f MB", text.Escape(r.Name), float64(got.Load())/1e6, float64(total)/1e6))
		select {
		case <-done:
			return context.Cause(ctx)
		case <-time.After(r.pace):
		}
	}
}

type counter struct{ atomic.Int64 }

func (c *counter) Write(data []byte) (int, error) {
	c.Add(int64(len(data)))
	return len(data), nil
}

func (c *client) saveBlob(ctx context.Context, blob descriptor, dir string, got *counter) error {
	path := filepath.Join(dir, hexOf(blob.Digest))
	defer os.Remove(path + ".part") //nolint:errcheck // it is gone if all went well
	for attempt := 1; ; attempt++ {
		size, digest, err := c.copyBlob(ctx, blob, path+".part", got)
		switch {
		case err == nil && (size != blob.Size || digest != blob.Digest):
			return errMismatch(blob.Digest)
		case err == nil:
			return os.Rename(path+".part", path)
		case attempt == attempts, ctx.Err() != nil, errors.Is(err, errNoSuchImage):
			return err
		}
		got.Add(-size)
		time.Sleep(time.Duration(attempt*attempt) * 250 * time.Millisecond)
	}
}

func (c *client) copyBlob(ctx context.Context, blob descriptor, path string, got *counter) (int64, string, error) {
	body, err := c.get(ctx, "blobs", blob.Digest)
	if err != nil {
		return 0, "", err
	}
	defer body.Close()
	file, err := os.Create(path)
	if err != nil {
		return 0, "", err
	}
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, sum, got), io.LimitReader(body, blob.Size+1))
	return size, digestFrom(sum), errors.Join(err, file.Close())
}
