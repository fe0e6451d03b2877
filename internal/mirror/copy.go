package mirror

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/disk"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/tree"
)

// copied is a place, with what is known of its copy.
type copied struct {
	Place
	// skip are its mount points. To replace one from outside the sandbox would undo the mount.
	skip []string
	// known is the last manifest of the Source, and size its bytes at the last push.
	known *tree.Manifest
	size  int64
	// pushed says that the last push has arrived whole, and pulled the same of a pull since then.
	pushed, pulled bool
	// unmeasured counts the bytes pulled since the Source was last measured. mostUsed is set the first time.
	unmeasured int64
	mostUsed   uint64
}

func mountPoints(place Place, all []Place) (within []string) {
	for _, other := range all {
		if name, inside := strings.CutPrefix(other.Path, place.Path+"/"); inside && other.Kind != plan.Symlink {
			within = append(within, name)
		}
	}
	return within
}

func (c *Client) push(one *copied, filling bool) error {
	r := request{Op: opFile, Remote: one.Remote, Filling: filling, Mode: 0o444}
	switch one.Kind {
	case plan.Tmpfs:
		return nil
	case plan.Symlink:
		r.Op, r.Target = opLink, one.Source
		return c.exchange(r, nil, nil)
	case plan.File:
		return c.exchange(r, sending(bytes.NewReader(one.Data)), nil)
	case plan.Bind:
	}
	if found, err := filepath.EvalSymlinks(one.Source); err != nil {
		return err
	} else if found != one.Source {
		return errors.New("a symbolic link has appeared on its path")
	}
	file, err := os.OpenFile(one.Source, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	switch info, err := file.Stat(); {
	case err != nil:
		return err
	case info.IsDir():
		return c.pushDirectory(one, filling)
	case !info.Mode().IsRegular() || one.Writable:
		return errors.New("only directories and read-only files can be copied")
	case !one.NoExec:
		r.Mode |= uint32(info.Mode() & 0o111)
	}
	return c.exchange(r, sending(file), nil)
}

func sending(content io.Reader) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := io.Copy(out, content)
		return err
	}
}

func (c *Client) pushDirectory(one *copied, filling bool) error {
	unchanged := one.pushed && !one.Writable
	one.pushed, one.pulled = false, false
	root, err := os.OpenRoot(one.Source)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, point := range one.skip {
		if err := makeWay(root, path.Dir(point), one.Private); err != nil {
			return err
		}
	}
	c.wire.pace.reads(one.Source)
	var base *tree.Manifest
	if unchanged {
		base = one.known
	} else if !filling {
		err = c.exchange(request{Op: opScan, Remote: one.Remote, Skip: one.skip}, nil, func(in *bufio.Reader) (err error) {
			base, err = tree.DecodeManifest(in, tree.Options{})
			return err
		})
		if err != nil {
			return err
		}
	}
	r := request{Op: opPush, Remote: one.Remote, Skip: one.skip, Filling: filling, NoExec: one.NoExec && !one.Writable}
	err = c.exchange(r, func(out io.Writer) error {
		now, changed, err := tree.Write(context.Background(), out, root, base, tree.Options{Skip: skipping(one.skip), Known: one.known})
		if err != nil {
			return err
		}
		if one.known, one.size = now, now.Bytes; !changed && !filling {
			return errNeedless
		}
		return nil
	}, nil)
	one.pushed = err == nil
	return err
}

// makeWay makes the directories that lead to a mount point. Whatever else an earlier run has left
// there would take their place in the copy, and so take the mount with it.
func makeWay(root *os.Root, dir string, private bool) error {
	if dir == "." {
		return nil
	} else if err := makeWay(root, path.Dir(dir), private); err != nil {
		return err
	}
	switch info, err := root.Lstat(dir); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case info.IsDir() && (info.Mode()&0o700 == 0o700 || !private):
		return nil
	case info.IsDir():
		return root.Chmod(dir, info.Mode()|0o700)
	case !private:
		return fmt.Errorf("%s is in the way of a mount", text.Escape(dir))
	default:
		if err := root.Remove(dir); err != nil {
			return err
		}
	}
	return root.Mkdir(dir, 0o755)
}

// mostBytes leaves room for what a sandbox writes before the disk watch has stopped it.
func (c *Client) mostBytes(one *copied) int64 {
	const overshoot = 1 << 30
	if limit := c.limit.Load(); limit > 0 && limit < math.MaxInt64/4 {
		return one.size + int64(limit) + overshoot
	}
	return 0
}

// checkRoom comes before a stream is applied. A bound on each does not bound their sum, since only
// the keeper, which is not trusted, looks at the whole directory.
func (one *copied) checkRoom(stream, most int64) error {
	const inflation = 1024 // a few bytes make a directory, which takes a block
	if one.unmeasured += stream; most == 0 || one.unmeasured < most/inflation {
		return nil
	}
	used, err := disk.Used(one.Source)
	if err != nil {
		return err
	}
	if one.mostUsed = cmp.Or(one.mostUsed, used+2*uint64(most)); used > one.mostUsed {
		return fmt.Errorf("%w: what has been fetched takes %d bytes", tree.ErrTooLarge, used)
	}
	one.unmeasured = stream
	return nil
}

func (c *Client) pull(one *copied) error {
	if !one.pushed {
		return errors.New("its last change on the host has not arrived there, and would be undone")
	}
	root, err := os.OpenRoot(one.Source)
	if err != nil {
		return err
	}
	defer root.Close()
	ctx, options := context.Background(), tree.Options{Skip: skipping(one.skip), Known: one.known}
	r := request{Op: opPull, Remote: one.Remote, Skip: one.skip, Again: one.pulled, MostBytes: c.mostBytes(one)}
	var manifest func(io.Writer) error
	if !r.Again {
		if one.known, err = tree.Scan(ctx, root, options); err != nil {
			return err
		}
		manifest = one.known.Encode
	}
	c.wire.pace.reads(one.Source)
	one.pulled, options.MostBytes = false, r.MostBytes
	// All of it arrives first, so that a Pod which is lost halfway leaves the Source as it was.
	held := &spool{dir: filepath.Dir(one.Source), most: r.MostBytes}
	defer held.close()
	err = c.exchange(r, manifest, func(in *bufio.Reader) error {
		_, err := in.WriteTo(held)
		return err
	})
	if err == nil {
		err = one.checkRoom(held.size, r.MostBytes)
	}
	if err != nil {
		return err
	}
	stream := bufio.NewReaderSize(held.reader(), mostFrame)
	if err := tree.Apply(ctx, stream, root, options); err != nil {
		return err
	}
	one.pulled, one.known = true, nil // from here on the keeper's manifest serves
	if leftOut, _ := stream.Peek(1000); len(leftOut) > 0 {
		return fmt.Errorf("%w, such as %s", backend.ErrLeftOut, text.Escape(string(leftOut)))
	}
	return nil
}

// spool holds a stream: a short one in memory, and a long one in a file that has no name.
type spool struct {
	dir string
	// most bounds the stream's data, unless it is 0.
	most, size int64
	head       []byte
	file       *os.File
}

func (s *spool) Write(p []byte) (n int, err error) {
	const inMemory, forNames = 256 << 10, 512 << 20
	if s.size += int64(len(p)); s.most > 0 && s.size > s.most+forNames {
		return 0, tree.ErrTooLarge
	} else if s.size <= inMemory {
		s.head = append(s.head, p...)
		return len(p), nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, ".pull-"); err == nil {
			err = os.Remove(s.file.Name())
		}
		if err != nil {
			return 0, err
		}
	}
	return s.file.Write(p)
}

func (s *spool) reader() io.Reader {
	if s.file == nil {
		return bytes.NewReader(s.head)
	}
	return io.MultiReader(bytes.NewReader(s.head), io.NewSectionReader(s.file, 0, s.size))
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // it has been read, or is not wanted
	}
}
