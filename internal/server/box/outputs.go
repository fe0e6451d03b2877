package box

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// The bounds on a session's outputs.
const (
	mostOutputs       = 1000
	mostOutputEntries = 10_000
	mostOutputDepth   = 16
	mostOutputPath    = 1024
	// mostInCollection bounds what one Collect reads.
	mostInCollection = 2 << 30
)

// collected remembers an output, even once its file has been deleted, so that it is not collected again.
type collected struct {
	Session string `json:"session_id"`
	Path    string `json:"path"`
	// ID is the first file's, and File the latest's.
	ID   string `json:"id"`
	File string `json:"file_id"`
	// Stamp spares reading one that has not been touched.
	Stamp  string `json:"stamp"`
	Digest string `json:"sha256"`
}

var outputs = store.Kind[collected]{Name: "output", Index: func(c *collected) store.Index {
	return store.Index{ID: c.ID, Parent: c.Session, Created: wire.Now()}
}}

// collection is one walk. The sandbox may be changing what it reads, so each name is opened from its
// directory's descriptor, and none through a link.
type collection struct {
	*Box
	// known is nil until a file has been met.
	known        map[string]*collected
	entries      int
	bytes        int64
	firstSkipped string
	skipped      int
}

// Collect stores what is new or changed in /mnt/session/outputs as files of the session. Call it before a turn's
// idle event. The error is safe to show to the tenant, and tells of what was left out: the rest is collected.
func (b *Box) Collect(ctx context.Context) error {
	b.collecting.Lock()
	defer b.collecting.Unlock()
	top, err := os.Open(filepath.Join(b.dir, outputsDir))
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil
	case errors.Is(err, os.ErrPermission):
		return wire.Invalid("%s was not collected, because it cannot be read", outputsPath)
	case err != nil:
		return b.worded(err)
	}
	defer top.Close()
	c := &collection{Box: b}
	if err := c.walk(ctx, top, "", 0); err != nil || c.skipped == 0 {
		return b.worded(err)
	}
	return wire.TooLarge("%d of the entries in %s were not collected; the first is %s", c.skipped, outputsPath, c.firstSkipped)
}

func (c *collection) skip(path, why string) {
	if c.skipped++; c.skipped == 1 {
		c.firstSkipped = fmt.Sprintf("%.200q: %s", path, why)
	}
}

func (c *collection) walk(ctx context.Context, dir *os.File, prefix string, depth int) error {
	names, _ := dir.Readdirnames(max(mostOutputEntries-c.entries, 0) + 1) // one that has gone is empty
	if c.entries += len(names); c.entries > mostOutputEntries && len(names) > 0 {
		c.skip(prefix, fmt.Sprintf("only %d entries are looked at", mostOutputEntries))
		names = names[:len(names)-1]
	}
	slices.Sort(names)
	for _, name := range names {
		var stat unix.Stat_t
		if ctx.Err() != nil {
			return ctx.Err()
		} else if unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
			continue
		} else if kind := stat.Mode & unix.S_IFMT; kind != unix.S_IFDIR && kind != unix.S_IFREG {
			continue
		}
		if err := c.visit(ctx, dir, name, prefix+name, depth); err != nil {
			return err
		}
	}
	return nil
}

func (c *collection) visit(ctx context.Context, dir *os.File, name, path string, depth int) error {
	if depth > mostOutputDepth || len(path) > mostOutputPath || !utf8.ValidString(name) ||
		strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || r == '\\' }) {
		c.skip(path, "its path is too deep or too long, or is not plain text")
		return nil
	}
	// If a pipe has just taken its place, this does not wait, and nothing is read.
	fd, err := unix.Openat(int(dir.Fd()), name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		c.skip(path, err.Error())
		return nil
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return c.walk(ctx, file, path+"/", depth+1)
	case unix.S_IFREG:
		err = c.take(ctx, file, path, &stat)
	}
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		c.skip(path, refusal.Message)
		return nil
	}
	return err
}

func (c *collection) recall(ctx context.Context) error {
	c.known = map[string]*collected{}
	return c.m.config.DB.Read(ctx, c.spec.Workspace, func(tx *store.Tx) error {
		all, _, err := outputs.List(tx, store.Query{Parent: c.spec.Session})
		for _, one := range all {
			c.known[one.Path] = one
		}
		return err
	})
}

// stampOf is empty for a file that could change again within the same tick of the clock.
func stampOf(stat *unix.Stat_t) string {
	if time.Since(time.Unix(0, stat.Ctim.Nano())) < 20*time.Millisecond {
		return ""
	}
	return fmt.Sprint(stat.Ino, stat.Size, stat.Ctim.Nano())
}

func (c *collection) take(ctx context.Context, file *os.File, path string, stat *unix.Stat_t) error {
	if c.known == nil {
		if err := c.recall(ctx); err != nil {
			return err
		}
	}
	earlier, now := c.known[path], collected{Session: c.spec.Session, Path: path, Stamp: stampOf(stat)}
	switch {
	case earlier != nil && now.Stamp != "" && earlier.Stamp == now.Stamp:
		return nil
	case earlier == nil && len(c.known) >= mostOutputs:
		return wire.TooLarge("a session may have at most %d outputs", mostOutputs)
	case stat.Size > blob.MostFileBytes:
		return wire.TooLarge("it may have at most %d bytes", blob.MostFileBytes)
	case c.bytes+stat.Size > mostInCollection:
		return wire.TooLarge("at most %d bytes are collected after one turn", int64(mostInCollection))
	}
	c.bytes += stat.Size
	draft, err := c.m.config.Blobs.Draft(ctx, c.spec.Workspace, blob.MostFileBytes)
	if err != nil {
		return err
	}
	defer draft.Close()
	if _, err := io.Copy(draft, io.LimitReader(file, stat.Size)); err != nil {
		return err
	}
	described := draft.Describe(path)
	described.Scope = &wire.FileScope{ID: c.spec.Session, Type: "session"}
	now.ID, now.File, now.Digest = described.ID, described.ID, hex.EncodeToString(draft.Digest())
	same := earlier != nil && earlier.Digest == now.Digest
	if earlier != nil {
		now.ID = earlier.ID
	}
	if same {
		now.File = earlier.File
	} else if err := draft.Sync(); err != nil {
		return err
	}
	err = c.m.config.DB.Write(ctx, c.spec.Workspace, func(tx *store.Tx) error {
		if err := c.fence.Check(tx); err != nil {
			return err
		}
		if _, err := tx.Session(c.spec.Session); err != nil {
			return err
		}
		if err := outputs.Put(tx, &now); err != nil || same {
			return err
		}
		if earlier != nil {
			if err := c.m.deleteIfThere(tx, earlier.File); err != nil {
				return err
			}
		}
		return draft.KeepAs(tx, described)
	})
	if err == nil {
		c.known[path] = &now
	}
	return err
}

func (m *Manager) deleteIfThere(tx *store.Tx, id string) error {
	if file, err := blob.Files.Find(tx, id); file == nil || err != nil {
		return err
	}
	return m.config.Blobs.DeleteFile(tx, id)
}

func (m *Manager) forgetOutputs(tx *store.Tx, session string) error {
	all, _, err := outputs.List(tx, store.Query{Parent: session})
	for _, one := range all {
		err = errors.Join(err, m.deleteIfThere(tx, one.File))
	}
	return errors.Join(err, outputs.DeleteAll(tx, session))
}
