package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// unfinished ends the name of an object that is being written.
const unfinished = ".new"

// directory holds its top open, so that it never writes into the bare mount point.
type directory struct{ *os.Root }

// openDirectory does not make it, since a missing one is most likely not mounted.
func openDirectory(dir string) (Store, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("%w\nmake or mount the directory that storage.url names", err)
	}
	return directory{root}, nil
}

func (d directory) Put(ctx context.Context, key string, content io.ReaderAt, size int64) error {
	file, err := d.create(key + unfinished)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, io.NewSectionReader(content, 0, size), size)
	if err = cmp.Or(err, ctx.Err(), file.Sync(), file.Close()); err == nil {
		err = d.Rename(key+unfinished, key)
	}
	if err != nil {
		_ = d.Remove(key + unfinished) // or Delete will
	}
	for dir := key; err == nil && dir != "."; {
		dir = path.Dir(dir)
		err = d.sync(dir)
	}
	return err
}

// create tries again, since a Delete may take away the directory while that is empty.
func (d directory) create(name string) (file *os.File, err error) {
	for range 10 {
		if err = d.MkdirAll(path.Dir(name), 0o700); err == nil {
			file, err = d.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return file, err
}

func (d directory) sync(name string) error {
	dir, err := d.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func (d directory) Get(_ context.Context, key string) (io.ReadCloser, error) {
	file, err := d.Open(key)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (d directory) Has(_ context.Context, key string) (bool, error) {
	_, err := d.Stat(key)
	return err == nil, unlessMissing(err)
}

func (d directory) Delete(_ context.Context, key string) error {
	err := errors.Join(unlessMissing(d.Remove(key+unfinished)), unlessMissing(d.Remove(key)))
	if strings.Count(key, "/") > 2 {
		_ = d.Remove(path.Dir(key)) // it is a session's, and this fails unless it is empty
	}
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
