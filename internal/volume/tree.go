package volume

import (
	"io/fs"
	"os"
	"syscall"
)

// Size returns the bytes on disk beneath dir. It follows no link, counts a file
// with several names once, and passes over what cannot be read.
func Size(dir string) (bytes int64) {
	seen := map[uint64]bool{}
	walk(dir, func(_ *os.Root, info fs.FileInfo) {
		stat, ok := info.Sys().(*syscall.Stat_t)
		if !ok || seen[stat.Ino] {
			return
		}
		if stat.Nlink > 1 && !info.IsDir() {
			seen[stat.Ino] = true
		}
		bytes += stat.Blocks * 512
	})
	return bytes
}

// RemoveTree also removes directories that were made read-only, as module caches are.
func RemoveTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	walk(dir, func(parent *os.Root, info fs.FileInfo) {
		if info.IsDir() {
			_ = parent.Chmod(info.Name(), 0o700) // RemoveAll reports what stays locked
		}
	})
	return os.RemoveAll(dir)
}

// walk visits each entry beneath dir, and a directory before what it holds.
func walk(dir string, visit func(parent *os.Root, info fs.FileInfo)) {
	if root, err := os.OpenRoot(dir); err == nil {
		walkRoot(root, visit)
	}
}

// walkRoot closes root. Through it, not even a link that appears meanwhile leads out.
func walkRoot(root *os.Root, visit func(*os.Root, fs.FileInfo)) {
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return
	}
	names, _ := dir.Readdirnames(0)
	_ = dir.Close()
	for _, name := range names {
		info, err := root.Lstat(name)
		if err != nil {
			continue
		}
		if visit(root, info); !info.IsDir() {
			continue
		}
		// With the dot, a pipe that has taken its place is an error and not a wait.
		if child, err := root.OpenRoot(name + "/."); err == nil {
			walkRoot(child, visit)
		}
	}
}
