// Package interrupt lets a context end a wait or a long copy.
package interrupt

import (
	"context"
	"io"
	"time"
)

// Sleep waits for length, and is false if ctx has ended first.
func Sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// Reader fails with ctx's error once it has ended. It does not end a Read that is blocked.
func Reader(ctx context.Context, from io.Reader) io.Reader { return reader{ctx, from} }

type reader struct {
	ctx  context.Context
	from io.Reader
}

func (r reader) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.from.Read(into)
}
