package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/tree"
)

// scriptedKeeper returns a client with one writable copy, each of whose requests gets what answer writes.
func scriptedKeeper(t *testing.T, answer func(*wire, io.Writer) error) (*Client, *copied) {
	t.Parallel()
	here, there := net.Pipe()
	c, keeper, served := NewClient(here), newWire(there), make(chan struct{})
	one := &copied{Place: Place{Mount: plan.Mount{Source: t.TempDir(), Writable: true}}, pushed: true}
	c.copies = []*copied{one}
	go func() {
		defer close(served)
		for {
			if _, in := keeper.receive(); in.finish() != nil {
				return
			}
			out := &outgoing{w: keeper}
			out.end(answer(keeper, out))
		}
	}()
	t.Cleanup(func() {
		c.wire.close()
		<-served
	})
	return c, one
}

// sendFile writes a stream that adds one file, and removes nothing.
func sendFile(out io.Writer, scratch, name string, size int) error {
	dir, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.WriteFile(name, []byte(strings.Repeat("x", size)), 0o644); err != nil {
		return err
	}
	_, _, err = tree.Write(context.Background(), out, root, nil, tree.Options{})
	return err
}

func TestPullsThatAreEachSmallCannotFillTheHost(t *testing.T) {
	const limit, pulls = 256 << 10, 100
	for name, piles := range map[string]bool{"each replaces the last": false, "each adds a file": true} {
		t.Run(name, func(t *testing.T) {
			scratch, n := t.TempDir(), 0
			c, one := scriptedKeeper(t, func(_ *wire, out io.Writer) error {
				if piles {
					n++
				}
				return sendFile(out, scratch, fmt.Sprint(n), limit/4)
			})
			one.size = -1 << 30 // so that the bound is the limit
			c.limit.Store(limit)
			var err error
			for range pulls {
				err = c.Pull(t.Context())
			}
			files, _ := os.ReadDir(one.Source)
			if !piles {
				must(t, err)
			} else if !errors.Is(err, tree.ErrTooLarge) || len(files) > pulls/5 {
				t.Errorf("the host has %d files, and the last pull gave %v", len(files), err)
			}
		})
	}
}

func TestNoticesAfterTheWatchDoNotHoldUpTheLastPull(t *testing.T) {
	scratch := t.TempDir()
	c, one := scriptedKeeper(t, func(keeper *wire, out io.Writer) error {
		for range 2 * cap(keeper.notices) {
			keeper.notify(notice{Kind: noticePause})
		}
		return sendFile(out, scratch, "kept", 1)
	})
	closed, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := c.WatchDisk(closed, backend.DiskWatch{})
	must(t, err)
	defer time.AfterFunc(time.Minute, c.wire.close).Stop()
	c.Finish()
	_, err = os.Stat(filepath.Join(one.Source, "kept"))
	must(t, errors.Join(c.Lost(), err))
}
