// Package hostfile writes files that Paddock keeps on the host, and has them reach the disk.
// It follows links, so it is not for a directory that a sandbox can write. It also lends an open
// file's descriptor.
package hostfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace gives a file new content in one step, and the mode 0600. It does not wait
// for the disk, so a power cut may leave the file empty.
func Replace(path string, data []byte) error {
	return replace(path, data, func(*os.File) error { return nil })
}

// ReplaceSynced is Replace after which even a power cut leaves the old content or
// the new. SyncDir then makes sure of the new.
func ReplaceSynced(path string, data []byte, mode fs.FileMode) error {
	return replace(path, data, func(draft *os.File) error { return errors.Join(draft.Chmod(mode), draft.Sync()) })
}

func replace(path string, data []byte, finish func(*os.File) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, finish(draft), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return err
}

// Copy makes a new file with another's content. It fails if the name is taken.
func Copy(from, to string, mode fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// SyncDir returns when a directory's names are on the disk.
func SyncDir(path string) error { return withOpen(path, (*os.File).Sync) }

// SyncAll flushes the file system that holds path. That waits for the disk once, and not for each file.
func SyncAll(path string) error { return withOpen(path, syncAll) }

func withOpen(path string, use func(*os.File) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}
