package image

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/text"
)

const (
	keptDir   = "image"
	draftDir  = "image.new"
	layerName = "layer.ext4"
	// keptVersion is not the cache's, whose format may change at the cost of a pull.
	keptVersion = 1
)

// Kept is the root that a named sandbox keeps in its own directory. A writable layer
// makes sense only over the very disk that it began on, so that disk is kept beside it,
// whatever becomes of the cache.
type Kept struct {
	Version int      `json:"version"`
	Name    string   `json:"name"`
	ID      string   `json:"id"`
	Env     []string `json:"env"`

	dir string
}

// Base returns the path of the image's disk.
func (k *Kept) Base() string { return filepath.Join(k.dir, diskName) }

// Layer returns the path of the writable disk.
func (k *Kept) Layer() string { return filepath.Join(k.dir, layerName) }

// IsKept reports whether the sandbox with this directory has a writable layer.
func IsKept(sandbox string) bool {
	_, err := os.Lstat(filepath.Join(sandbox, keptDir))
	return !errors.Is(err, fs.ErrNotExist)
}

// FindKept returns nil if a sandbox keeps no root yet.
func FindKept(sandbox string) (*Kept, error) {
	if !IsKept(sandbox) {
		return nil, nil
	}
	k := &Kept{dir: filepath.Join(sandbox, keptDir)}
	read := readJSON(filepath.Join(k.dir, infoName), k)
	_, baseErr := os.Stat(k.Base())
	_, layerErr := os.Stat(k.Layer())
	if k.Version > keptVersion {
		return nil, fmt.Errorf("the sandbox's root in %s is in format %d, which this Paddock does not know\nupgrade to use it", text.Escape(k.dir), k.Version)
	}
	if !read || k.Version != keptVersion || baseErr != nil || layerErr != nil {
		return nil, fmt.Errorf("the sandbox's root in %s is damaged\n"+
			"move that directory away to start again from the image", text.Escape(k.dir))
	}
	return k, nil
}

// Keep gives a sandbox its root, all at once. format makes the layer, at a path.
func (i *Image) Keep(sandbox, name string, format func(path string) error) (*Kept, error) {
	k := &Kept{Version: keptVersion, Name: name, ID: i.ID, Env: i.Env, dir: filepath.Join(sandbox, draftDir)}
	if err := errors.Join(os.RemoveAll(k.dir), os.Mkdir(k.dir, 0o700)); err != nil {
		return nil, err
	}
	defer os.RemoveAll(k.dir) //nolint:errcheck // it is gone if all went well
	if err := format(k.Layer()); err != nil {
		return nil, err
	}
	record, err := json.Marshal(k)
	if err == nil {
		err = writeSparse(filepath.Join(k.dir, infoName), bytes.NewReader(record))
	}
	if err == nil && os.Link(i.Disk.Name(), k.Base()) != nil {
		err = writeSparse(k.Base(), i.Disk) // the cache is on another file system
	}
	if err == nil {
		err = errors.Join(syncPath(k.Layer()), syncPath(k.dir))
	}
	if err == nil {
		err = os.Rename(k.dir, filepath.Join(sandbox, keptDir))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep the sandbox's root: %w\nmake room there, or set XDG_STATE_HOME", err)
	}
	k.dir = filepath.Join(sandbox, keptDir)
	return k, syncPath(sandbox)
}

// Discard takes a sandbox's root away, all at once.
func Discard(sandbox string) error {
	draft := filepath.Join(sandbox, draftDir)
	return errors.Join(os.RemoveAll(draft), os.Rename(filepath.Join(sandbox, keptDir), draft), os.RemoveAll(draft))
}

// writeSparse makes a read-only file, with holes where it would hold only zeros.
func writeSparse(path string, from io.ReaderAt) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	defer file.Close()
	chunk, zeros := make([]byte, 64<<10), make([]byte, 64<<10)
	for at := int64(0); ; {
		n, readErr := from.ReadAt(chunk, at)
		if !bytes.Equal(chunk[:n], zeros[:n]) {
			if _, err := file.WriteAt(chunk[:n], at); err != nil {
				return err
			}
		}
		if at += int64(n); errors.Is(readErr, io.EOF) {
			return errors.Join(file.Truncate(at), file.Sync())
		}
		if readErr != nil {
			return readErr
		}
	}
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// Superseded reports whether the kept image's name has come to stand for another in the cache.
func (c Cache) Superseded(k *Kept) bool {
	ref, err := parseReference(k.Name)
	if err != nil {
		return false
	}
	current, _ := c.known(k.Name, ref)
	defer current.Close()
	return current != nil && current.ID != k.ID
}

// SameName reports whether two names are spellings of one. A short name is not
// the same as Docker Hub's, since an engine may have another image for it.
func SameName(a, b string) bool {
	refA, errA := parseReference(a)
	refB, errB := parseReference(b)
	return a == b || errA == nil && errB == nil && refA == refB
}
