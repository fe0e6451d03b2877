// Package gitrepo reads git's files without running git. A sandbox may have
// written any of them, so every read is bounded and none can block.
package gitrepo

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrNotRegular reports a directory, pipe or device where a file should be.
var ErrNotRegular = errors.New("not a regular file")

// openRegular looks before it opens, because opening a device can have effects,
// and again afterwards, because the path may have been swapped.
func openRegular(path string) (fd int, size int64, err error) {
	var st unix.Stat_t
	if err = unix.Stat(path, &st); err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = ErrNotRegular
	}
	if err == nil {
		fd, err = unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	}
	if err == nil {
		if err = unix.Fstat(fd, &st); err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
			err = ErrNotRegular
		}
		if err == nil {
			return fd, st.Size, nil
		}
		_ = unix.Close(fd)
	}
	return -1, 0, &fs.PathError{Op: "open", Path: path, Err: err}
}

// ReadFile returns the content of a regular file of at most limit bytes.
func ReadFile(path string, limit int) ([]byte, error) {
	fd, size, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	if size > int64(limit) {
		return nil, &fs.PathError{Op: "read", Path: path, Err: unix.EFBIG}
	}
	data := make([]byte, 0, size+1)
	for len(data) <= limit {
		if len(data) == cap(data) {
			data = append(data, 0)[:len(data)]
		}
		n, err := unix.Read(fd, data[len(data):cap(data)])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, &fs.PathError{Op: "read", Path: path, Err: err}
		case n == 0:
			return data, nil
		}
		data = data[:len(data)+n]
	}
	return nil, &fs.PathError{Op: "read", Path: path, Err: unix.EFBIG}
}

// ReadPointer returns the path that a .git, commondir or gitdir file names, made
// absolute but not cleaned, or "" if the file is empty.
func ReadPointer(path string) (string, error) {
	data, err := ReadFile(path, 8<<10)
	if err != nil || len(data) == 0 {
		return "", err
	}
	target, ok := strings.TrimRight(string(data), "\r\n"), true
	if filepath.Base(path) == ".git" {
		target, ok = strings.CutPrefix(target, "gitdir: ")
	}
	if !ok || target == "" || strings.Contains(target, "\x00") {
		return "", &fs.PathError{Op: "read", Path: path, Err: errors.New("does not name a path")}
	}
	return Join(filepath.Dir(path), target), nil
}

// Join makes path absolute against dir. It keeps "..", whose meaning depends on
// the symbolic links before it.
func Join(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return strings.TrimSuffix(dir, "/") + "/" + path
}

// realPath returns "" for a path that does not lead anywhere.
func realPath(path string) string {
	if path == "" {
		return ""
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return ""
	}
	return resolved
}
