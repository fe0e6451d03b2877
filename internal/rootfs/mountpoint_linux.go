package rootfs

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"
)

// mountOf returns the path of the mount that a new entry would be made in.
func (r *Root) mountOf(entry string) string {
	for {
		entry = path.Dir(entry)
		if _, ok := r.owners[entry]; ok {
			return entry
		}
	}
}

// mountPoint returns a handle on the place for a mount, made if need be.
func (r *Root) mountPoint(at string, isDir bool) (int, error) {
	if at == "/" || !path.IsAbs(at) || path.Clean(at) != at {
		return -1, errors.New("it is not a clean, absolute path below the root")
	}
	dir, err := r.parent(at)
	if err != nil {
		return -1, err
	}
	defer closeFD(dir)
	return entry(dir, path.Base(at), isDir, r.owners[r.mountOf(at)])
}

// parent returns a handle on the directory that holds a path, made if need be.
func (r *Root) parent(of string) (int, error) {
	at := path.Dir(of)
	mount := r.mountOf(of)
	if at == mount || r.owners[mount] == user {
		return open(r.fd, at)
	}
	dir, err := r.mountPoint(at, true)
	if err != nil || r.owners[mount] != private || r.pinned[at] {
		return dir, err
	}
	// Unpinned, it could be renamed from under the mounts of a concurrent run.
	r.pinned[at] = true
	if err := r.stage.pinDir(dir); err != nil {
		closeFD(dir)
		return -1, err
	}
	return dir, nil
}

// entry returns a handle on a directory or file in dir. It follows no symbolic
// link: one that an earlier run has planted is moved out of the way.
func entry(dir int, name string, isDir bool, in owner) (int, error) {
	// A concurrent run may be doing the same, so a first attempt can be undone.
	for range 4 {
		if in != user {
			if err := create(dir, name, isDir); err != nil && !errors.Is(err, unix.EEXIST) {
				return -1, err
			}
		}
		fd, err := open(dir, name)
		if in == private && errors.Is(err, unix.ENOENT) {
			continue
		}
		if err != nil {
			return -1, err
		}
		kind, err := typeOf(fd)
		if err == nil && kind != unix.S_IFLNK && (kind == unix.S_IFDIR) == isDir {
			return fd, nil
		}
		closeFD(fd)
		if in != private {
			break
		}
		if err := moveAside(dir, name); err != nil {
			return -1, err
		}
	}
	return -1, errors.New("a symbolic link or another kind of file is in its place")
}

func create(dir int, name string, isDir bool) error {
	if isDir {
		return unix.Mkdirat(dir, name, 0o755)
	}
	return unix.Mknodat(dir, name, unix.S_IFREG|0o644, 0)
}

// moveAside renames rather than removes, because it may be someone's work.
func moveAside(dir int, name string) error {
	err := unix.Renameat(dir, name, dir, name+".moved-"+uniqueName())
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}
