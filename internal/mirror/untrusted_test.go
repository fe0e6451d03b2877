package mirror

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/tree"
)

// scriptedKeeper returns a client with one writable copy, each of whose requests gets what answer writes.
func scriptedKeeper(t *testing.T, answer func(*wire, io.Writer) error) (*Client, *copied) {
	t.Parallel()
	here, there := net.Pipe()
	c, keeper, served := NewClient(here, 0), newWire(there), make(chan struct{})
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

func TestAKeeperThatMakesNoProgressCannotHoldUpTheClose(t *testing.T) {
	for name, stall := range map[string]func(*wire){
		"silence":      func(*wire) {},
		"notices":      func(keeper *wire) { keeper.notify(notice{Kind: noticeResume, Error: strings.Repeat("x", 4000)}) },
		"empty frames": func(keeper *wire) { _ = keeper.send(frameData, nil) },
		"a trickle":    func(keeper *wire) { _ = keeper.send(frameData, []byte("x")) },
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := scriptedKeeper(t, func(keeper *wire, _ io.Writer) error {
				for {
					select {
					case <-keeper.ended:
						return nil
					case <-time.After(5 * time.Millisecond):
						stall(keeper)
					}
				}
			})
			c.patience = 100 * time.Millisecond
			go c.wire.ignoreNotices()
			defer time.AfterFunc(2*time.Minute, c.wire.close).Stop()
			c.Finish()
			if err := c.Lost(); !errors.Is(err, backend.ErrChangesLost) || !strings.Contains(err.Error(), errStalled.Error()) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAKeeperIsGivenTimeForWhatItSendsAndReads(t *testing.T) {
	dir := t.TempDir()
	data := make([]byte, 4<<20)
	_, _ = rand.Read(data) // so that no file system stores less
	must(t, os.WriteFile(filepath.Join(dir, "large"), data, 0o600))
	const ms = time.Millisecond
	for name, one := range map[string]struct {
		// The keeper sends a burst, and then bytes after each wait. The host then works by itself.
		burst, waits, bytes int
		wait, work          time.Duration
		reads, givenUp      bool
	}{
		"slow and steady":         {waits: 100, wait: 50 * ms, bytes: 1 << 10},
		"too slow":                {waits: 100, wait: 50 * ms, bytes: 1 << 8, givenUp: true},
		"silent after a burst":    {burst: 1 << 30, waits: 1, wait: 120 * ms, givenUp: true},
		"reading":                 {waits: 1, wait: 300 * ms, reads: true},
		"reading for too long":    {waits: 1, wait: 400 * ms, reads: true, givenUp: true},
		"while the host is at it": {work: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var p pace
				givenUp := false
				stop := p.watch(100*ms, func() { givenUp = true })
				if one.reads {
					p.reads(dir) // which is worth 250 more
				}
				p.wait(func() int { return one.burst })
				for range one.waits {
					p.wait(func() int { time.Sleep(one.wait); return one.bytes })
				}
				time.Sleep(one.work)
				if stop(); givenUp != one.givenUp {
					t.Errorf("given up: %v", givenUp)
				}
			})
		})
	}
}
