package view

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// notWorldReadable lists what other users may not read beneath root, without
// what lies in a directory that it lists. What it cannot examine is listed too.
// Nothing is cached, because a chmod leaves no mark on the directory.
func notWorldReadable(root string) []string {
	var found []string
	var walk func(parent int, name, path string)
	walk = func(parent int, name, path string) {
		fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			found = append(found, path)
			return
		}
		dir := os.NewFile(uintptr(fd), path)
		defer func() { _ = dir.Close() }()
		entries, err := dir.ReadDir(-1)
		if err != nil {
			found = append(found, path)
			return
		}
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				continue
			}
			var stat unix.Stat_t
			err := unix.Fstatat(fd, entry.Name(), &stat, unix.AT_SYMLINK_NOFOLLOW)
			switch {
			case errors.Is(err, unix.ENOENT):
			case err != nil || stat.Mode&unix.S_IROTH == 0 || entry.IsDir() && stat.Mode&unix.S_IXOTH == 0:
				found = append(found, path+"/"+entry.Name())
			case entry.IsDir():
				walk(fd, entry.Name(), path+"/"+entry.Name())
			}
		}
	}
	walk(unix.AT_FDCWD, root, root)
	slices.Sort(found)
	return found
}
