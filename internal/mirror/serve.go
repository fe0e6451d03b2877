package mirror

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/disk"
	"github.com/paddock/paddock/internal/tree"
)

type server struct {
	*wire
	ctx      context.Context
	endGuest func()
	// known has the last manifest of each directory.
	known map[string]*tree.Manifest
	// filled is a time after the first copies, and before the first command.
	filled time.Time
}

// Serve is the keeper's side. It returns when rw ends. endGuest returns once no process of the sandbox is left.
func Serve(rw io.ReadWriteCloser, endGuest func()) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s := &server{wire: newWire(rw), ctx: ctx, endGuest: endGuest, known: map[string]*tree.Manifest{}}
	go func() {
		<-s.ended
		cancel()
	}()
	for ctx.Err() == nil {
		body, in := s.receive()
		out, r := &outgoing{w: s.wire}, request{}
		line, err := body.ReadBytes('\n')
		if err == nil {
			err = json.Unmarshal(line, &r)
		}
		if err == nil {
			err = s.handle(r, body, in, out)
		}
		if r.Filling {
			s.filled = time.Now()
		}
		out.end(cmp.Or(in.finish(), err))
	}
}

func (s *server) handle(r request, body *bufio.Reader, in *incoming, out io.Writer) error {
	switch r.Op {
	case opScan, opPush, opPull:
		return s.directory(r, body, in, out)
	case opFile:
		return writeInPlace(r.Remote, body, fs.FileMode(r.Mode))
	case opLink:
		return errors.Join(os.MkdirAll(filepath.Dir(r.Remote), 0o755), os.Symlink(r.Target, r.Remote))
	case opWatch:
		go s.watch(r, s.filled)
		return nil
	case opEnd:
		s.endGuest()
		return nil
	}
	return fmt.Errorf("the Pod's paddock does not know the request %q; use a guest image of this release", r.Op)
}

func skipping(paths []string) func(string) bool {
	return func(path string) bool { return slices.Contains(paths, path) }
}

func (s *server) directory(r request, body *bufio.Reader, in *incoming, out io.Writer) error {
	if err := os.MkdirAll(r.Remote, 0o755); err != nil {
		return err
	}
	// A command can take the permissions from the top of its mount, but cannot replace it.
	if info, err := os.Stat(r.Remote); err == nil && info.Mode()&0o700 != 0o700 {
		_ = os.Chmod(r.Remote, info.Mode()|0o700) // or else the next step fails
	}
	root, err := os.OpenRoot(r.Remote)
	if err != nil {
		return err
	}
	defer root.Close()
	options := tree.Options{Skip: skipping(r.Skip), MostBytes: r.MostBytes, Known: s.known[r.Remote]}
	if r.Op == opPush {
		if err = tree.Apply(s.ctx, body, root, options); err == nil && r.NoExec {
			err = withoutExec(root)
		}
		return err
	}
	base := options.Known
	if r.Op == opPull && !r.Again {
		base, err = tree.DecodeManifest(body, tree.Options{})
	}
	// The host side reads no answer before it has sent its whole message.
	if err = cmp.Or(in.finish(), err); err != nil {
		return err
	}
	var now *tree.Manifest
	if r.Op == opPull {
		var leftOut string
		options.LeftOut = func(path, why string) { leftOut = cmp.Or(leftOut, fmt.Sprintf("%.200q, because %s", path, why)) }
		if now, _, err = tree.Write(s.ctx, out, root, base, options); err == nil {
			_, err = io.WriteString(out, leftOut)
		}
	} else if now, err = tree.Scan(s.ctx, root, options); err == nil {
		err = now.Encode(out)
	}
	if err == nil {
		s.known[r.Remote] = now
	}
	return err
}

// withoutExec stands in for a mount flag that a volume lacks. Commands cannot change a read-only copy.
func withoutExec(root *os.Root) error {
	return filepath.WalkDir(root.Name(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil || info.Mode()&0o111 == 0 {
			return err
		}
		return os.Chmod(path, info.Mode()&^0o111)
	})
}

// writeInPlace keeps the inode, which the sandbox may have mounted.
func writeInPlace(path string, content io.Reader, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	_ = os.Chmod(path, 0o600) // it may not be there yet
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode), file.Close())
}

// watch runs here, where the disk is. What only the guest can do is asked of the host side.
func (s *server) watch(r request, start time.Time) {
	paused, unlinked := make(chan struct{}, 1), make(chan uint64, 1)
	go func() {
		for {
			select {
			case <-s.ended:
				return
			case n := <-s.notices:
				if n.Kind == noticeUnlinked {
					unlinked <- n.Bytes // there is one question at a time
					continue
				}
				select {
				case paused <- struct{}{}:
				default:
				}
			}
		}
	}()
	w := disk.Watch{Dirs: r.Dirs, Limit: r.Limit, Start: start}
	w.StartedOver = func(used uint64) { s.notify(notice{Kind: noticeStartedOver, Bytes: used}) }
	w.Unlinked, w.Again = disk.Ask(func() uint64 {
		s.notify(notice{Kind: noticeUnlinked})
		select {
		case bytes := <-unlinked:
			return bytes
		case <-s.ended:
			return 0
		}
	}, s.ended)
	w.Pause = func() func() {
		select {
		case <-paused: // the late answer to an earlier one
		default:
		}
		s.notify(notice{Kind: noticePause})
		select {
		case <-paused:
		case <-time.After(2 * time.Second):
		}
		return func() { s.notify(notice{Kind: noticeResume}) }
	}
	if used, err := w.Run(s.ended); err != nil {
		s.notify(notice{Kind: noticeOver, Error: fmt.Sprintf("%.2000v", err)})
	} else if used > 0 {
		s.notify(notice{Kind: noticeOver, Bytes: used})
	}
}
