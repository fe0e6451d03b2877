package rootfs

import (
	"strings"

	"golang.org/x/sys/unix"
)

// Everything here works on descriptors, so that a path is resolved once, and
// what was checked is what gets mounted.

const (
	inert    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = unix.MOUNT_ATTR_RDONLY
)

// open returns a handle on a path, and fails if it passes through a symbolic
// link. If the path itself is one, the handle is on the link.
func open(dir int, path string) (int, error) {
	if dir != unix.AT_FDCWD {
		path = "./" + strings.TrimPrefix(path, "/")
	}
	return unix.Openat2(dir, path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}

func closeFD(fd int) { _ = unix.Close(fd) }

// typeOf returns the S_IFMT bits of a handle's mode.
func typeOf(fd int) (uint32, error) {
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	return stat.Mode & unix.S_IFMT, err
}

// newFS makes a file system that is not yet attached anywhere. Options are
// written as "key=value".
func newFS(kind string, attributes int, options ...string) (int, error) {
	config, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer closeFD(config)
	for _, option := range append(options, "source="+kind) {
		key, value, _ := strings.Cut(option, "=")
		if err := unix.FsconfigSetString(config, key, value); err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, attributes)
}

// bind shows name in dir, with the mounts beneath it, at target. An empty name
// is dir itself. The attributes hold before the mount can be seen.
func bind(dir int, name string, target int, attributes uint64) error {
	tree, err := unix.OpenTree(dir, name,
		unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return err
	}
	defer closeFD(tree)
	if attributes != 0 {
		err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
		if err != nil {
			return err
		}
	}
	return attach(tree, target)
}

func attach(tree, target int) error {
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func writeFile(dir int, name string, data []byte, mode uint32) error {
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	for len(data) > 0 {
		n, err := unix.Write(fd, data)
		if err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}
