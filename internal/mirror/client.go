package mirror

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// longest bounds one call even if it makes progress, since the keeper could send for ever.
const longest = 30 * time.Minute

// Client is the host side's end, and a backend.Mirrored. It trusts nothing that it reads.
type Client struct {
	wire *wire
	// patience is how far the keeper may fall behind in a call.
	patience time.Duration
	// limit is that of the disk watch, or 0.
	limit atomic.Uint64
	lost  atomic.Pointer[error]

	// mu is held for a whole call, and guards what follows.
	mu       sync.Mutex
	copies   []*copied
	finished bool
}

var _ backend.Mirrored = (*Client)(nil)

// NewClient takes over rw, which leads to Serve, and may be silent for a lease while it mends itself.
func NewClient(rw io.ReadWriteCloser, lease time.Duration) *Client {
	return &Client{wire: newWire(rw), patience: usualPatience + lease}
}

// call returns when ctx ends, but lets the work go on: the two sides have to stay in step.
func (c *Client) call(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		defer time.AfterFunc(longest, c.wire.close).Stop()
		defer c.wire.pace.watch(c.patience, c.wire.giveUp)()
		if err := ctx.Err(); err != nil {
			done <- err
		} else {
			done <- work()
		}
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// errNeedless is from a body that is whole, but would change nothing.
var errNeedless = errors.New("nothing has changed")

// exchange sends a request and reads its answer. body and answer may be nil.
func (c *Client) exchange(r request, body func(io.Writer) error, answer func(*bufio.Reader) error) error {
	c.wire.pace.request()
	out := &outgoing{w: c.wire}
	err := json.NewEncoder(out).Encode(r)
	if err == nil && body != nil {
		err = body(out)
	}
	if errors.Is(err, errNeedless) {
		if err = nil; !out.begun {
			return nil
		}
	}
	out.end(err)
	reader, in := c.wire.receive()
	var answerErr error
	if err == nil && answer != nil {
		answerErr = answer(reader)
	}
	theirs := in.finish()
	if errors.Is(theirs, backend.ErrUnreachable) {
		return theirs
	}
	return cmp.Or(err, theirs, answerErr) // in this order, since each causes the next
}

// Fill makes the first copy of each place. It is called once, before any command runs. A failure ends the connection.
func (c *Client) Fill(ctx context.Context, places []Place) (err error) {
	defer func() {
		if err != nil {
			c.wire.close()
		}
	}()
	return c.call(ctx, func() error {
		var copies []*copied
		for _, place := range places {
			if place.Remote == "" {
				continue
			}
			one := &copied{Place: place, skip: mountPoints(place, places)}
			if err := c.push(one, true); err != nil {
				return fmt.Errorf("cannot copy %s into the sandbox: %w", text.Escape(place.Path), err)
			} else if place.Kind == plan.Bind {
				copies = append(copies, one)
			}
		}
		c.copies = copies
		return nil
	})
}

// Push is backend.Mirrored's.
func (c *Client) Push(ctx context.Context, sources ...string) error {
	return c.call(ctx, func() error {
		for _, one := range c.copies {
			if c.finished || !slices.Contains(sources, one.Source) {
				continue
			}
			if err := c.push(one, false); err != nil {
				return fmt.Errorf("cannot copy %s into the sandbox: %w", text.Escape(one.Path), err)
			}
		}
		return nil
	})
}

// Pull is backend.Mirrored's.
func (c *Client) Pull(ctx context.Context, sources ...string) error {
	return c.call(ctx, func() error {
		if c.finished {
			return c.Lost()
		}
		return c.pullAll(sources)
	})
}

// pullAll goes on after a failure, to save what it can.
func (c *Client) pullAll(sources []string) (first error) {
	for _, one := range c.copies {
		if !one.Writable || len(sources) > 0 && !slices.Contains(sources, one.Source) {
			continue
		}
		if err := c.pull(one); err != nil && (first == nil || errors.Is(first, backend.ErrLeftOut)) {
			first = fmt.Errorf("cannot fetch %s from the sandbox: %w", text.Escape(one.Path), err)
		}
	}
	return first
}

// Finish waits for the guest's end, pulls for the last time, and closes the connection.
func (c *Client) Finish() {
	_ = c.call(context.Background(), func() error {
		if !c.finished && len(c.copies) > 0 {
			_ = c.exchange(request{Op: opEnd}, nil, nil) // the pull then fails too
			if err := c.pullAll(nil); err != nil {
				c.lost.Store(new(fmt.Errorf("%w: %w", backend.ErrChangesLost, err)))
			}
		}
		c.finished = true
		c.wire.close()
		return nil
	})
}

// Lost is backend.Mirrored's.
func (c *Client) Lost() error {
	if err := c.lost.Load(); err != nil {
		return *err
	}
	return nil
}

// WatchDisk is backend.Mirrored's.
func (c *Client) WatchDisk(ctx context.Context, w backend.DiskWatch) (used uint64, err error) {
	c.limit.Store(w.Limit)
	defer func() { go c.wire.ignoreNotices() }() // the keeper's watch goes on through the last pull
	err = c.call(ctx, func() error {
		r := request{Op: opWatch, Limit: w.Limit}
		for _, one := range c.copies {
			if slices.Contains(w.Sources, one.Source) {
				r.Dirs = append(r.Dirs, one.Remote)
			}
		}
		return c.exchange(r, nil, nil)
	})
	var resume func()
	var asking atomic.Bool
	for warned := false; ; {
		select {
		case <-ctx.Done():
			return 0, nil
		case <-c.wire.closed:
			return 0, nil // the sandbox has ended too
		default:
			if err != nil {
				return 0, err
			}
		}
		var n notice
		select {
		case <-ctx.Done():
		case <-c.wire.closed:
		case n = <-c.wire.notices:
		}
		switch {
		case n.Kind == noticeOver && n.Error != "":
			return 0, errors.New(text.Escape(n.Error))
		case n.Kind == noticeOver:
			return max(n.Bytes, w.Limit), nil
		case n.Kind == noticeStartedOver && !warned:
			warned = true
			w.StartedOver(n.Bytes)
		case n.Kind == noticePause && resume == nil:
			resume = w.Pause()
			go c.wire.notify(notice{Kind: noticePause})
		case n.Kind == noticeResume && resume != nil:
			resume()
			resume = nil
		case n.Kind == noticeUnlinked && !asking.Swap(true):
			go func() {
				bytes := w.Unlinked()
				asking.Store(false)
				c.wire.notify(notice{Kind: noticeUnlinked, Bytes: bytes})
			}()
		}
	}
}
