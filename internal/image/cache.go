package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// The cache's layout. Whatever is in namesDir and disksDir has arrived whole, by a rename.
const (
	// cacheLock is shared by every Get, and Prune takes it alone.
	cacheLock = "lock"
	namesDir  = "names"
	disksDir  = "disks"
	workDir   = "work"

	diskName = "root.ext4"
	infoName = "image.json"
	version  = 1
)

// Cache holds one user's images.
type Cache struct{ dir string }

// Open touches nothing on disk.
func Open(dirs state.Dirs) Cache { return Cache{filepath.Join(dirs.Cache, "v1", "images")} }

// named is what a name stood for when it was last fetched.
type named struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Stamp   string `json:"stamp,omitempty"`
	ID      string `json:"id"`
}

type info struct {
	Version int      `json:"version"`
	Env     []string `json:"env"`
}

// use keeps Prune away until the file is closed.
func (c Cache) use() (held *os.File, err error) {
	if err = os.MkdirAll(c.dir, 0o700); err == nil {
		held, err = hostpath.Lock(filepath.Join(c.dir, cacheLock), os.O_RDWR|os.O_CREATE, syscall.LOCK_SH)
	}
	for _, dir := range []string{namesDir, disksDir, workDir} {
		if err == nil {
			err = os.MkdirAll(filepath.Join(c.dir, dir), 0o700)
		}
	}
	if err != nil {
		_ = held.Close()
		return nil, fmt.Errorf("%w\nmake room, or set XDG_CACHE_HOME to a directory that you can write", err)
	}
	return held, nil
}

func fileName(key string) string { return hexOf(digestOf([]byte(key))) }

func readJSON(path string, into any) bool {
	data, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(data, into) == nil
}

// lookUp takes a damaged entry for none.
func (c Cache) lookUp(key string) (image *Image, stamp string) {
	var entry named
	if !readJSON(filepath.Join(c.dir, namesDir, fileName(key)), &entry) || entry.Version != version || !isDigest(entry.ID) {
		return nil, ""
	}
	return c.open(entry.ID), entry.Stamp
}

func (c Cache) open(id string) *Image {
	dir := filepath.Join(c.dir, disksDir, hexOf(id))
	var about info
	if !readJSON(filepath.Join(dir, infoName), &about) || about.Version != version {
		return nil
	}
	disk, err := hostpath.Lock(filepath.Join(dir, diskName), os.O_RDONLY, syscall.LOCK_SH)
	if err != nil {
		return nil
	}
	return &Image{ID: id, Env: about.Env, Disk: disk}
}

// work is the place where one name is fetched, by one process at a time.
type work struct {
	// blobs outlives an attempt that fails, and scratch does not.
	blobs, scratch string
	done           bool
	lock           *os.File
}

func (c Cache) work(ctx context.Context, key string, waiting func()) (*work, error) {
	path := filepath.Join(c.dir, workDir, fileName(key))
	held, err := hostpath.Lock(path+".lock", os.O_RDWR|os.O_CREATE, syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		waiting()
	}
	// Nothing could interrupt a wait in the kernel.
	for errors.Is(err, syscall.EWOULDBLOCK) && ctx.Err() == nil {
		time.Sleep(50 * time.Millisecond)
		held, err = hostpath.Lock(path+".lock", os.O_RDWR, syscall.LOCK_EX|syscall.LOCK_NB)
	}
	if err != nil {
		return nil, err
	}
	w := &work{blobs: path + ".blobs", scratch: path + ".scratch", lock: held}
	if err := errors.Join(os.RemoveAll(w.scratch), os.Mkdir(w.scratch, 0o700)); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

// close leaves what it cannot remove to Prune.
func (w *work) close() {
	_ = os.RemoveAll(w.scratch)
	if w.done {
		_ = os.RemoveAll(w.blobs)
	}
	_ = w.lock.Close()
}

func (c Cache) build(r Request, found *contents, w *work) (*Image, error) {
	if found.prepare != nil {
		if err := found.prepare(w.blobs); err != nil {
			return nil, err
		}
	}
	layers, err := os.Create(filepath.Join(w.scratch, "layers"))
	if err != nil {
		return nil, err
	}
	defer layers.Close()
	stop := r.follow("checking the layers of "+text.Escape(r.Name), layers.Name())
	err = found.writeLayers(r.ctx, layers)
	if stop(); err != nil {
		if r.ctx.Err() == nil {
			_ = os.RemoveAll(w.blobs) // they would fail again
		}
		return nil, err
	}
	made := filepath.Join(w.scratch, "made")
	if err := os.Mkdir(made, 0o700); err != nil {
		return nil, err
	}
	disk, err := os.Create(filepath.Join(made, diskName))
	if err != nil {
		return nil, err
	}
	defer disk.Close()
	defer r.follow("making a disk from "+text.Escape(r.Name), disk.Name())()
	if err := r.Build(layers, disk); err != nil {
		return nil, err
	}
	if err := errors.Join(disk.Chmod(0o400), disk.Sync(), writeJSON(filepath.Join(made, infoName), info{version, found.env})); err != nil {
		return nil, err
	}
	return c.publish(made, found.id)
}

func (c Cache) publish(made, id string) (*Image, error) {
	// The same image may be on its way under another name.
	alone, err := hostpath.Lock(filepath.Join(c.dir, disksDir), os.O_RDONLY, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer alone.Close()
	if image := c.open(id); image != nil {
		return image, nil
	}
	final := filepath.Join(c.dir, disksDir, hexOf(id))
	if err := errors.Join(os.RemoveAll(final), os.Rename(made, final)); err != nil {
		return nil, err
	}
	if image := c.open(id); image != nil {
		return image, nil
	}
	return nil, &fs.PathError{Op: "open", Path: final, Err: fs.ErrNotExist}
}

func (c Cache) name(key, stamp, id string, w *work) error {
	path := filepath.Join(w.scratch, "name")
	if err := writeJSON(path, named{version, key, stamp, id}); err != nil {
		return err
	}
	return os.Rename(path, filepath.Join(c.dir, namesDir, fileName(key)))
}

// writeJSON does not sync: after a crash a short file reads as no entry.
func writeJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
