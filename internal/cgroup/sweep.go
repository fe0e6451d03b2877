package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/hostpath"
)

// prefix and sixteen hexadecimal digits make a group's name.
const prefix = "paddock-"

func isGroup(name string) bool {
	digits, ok := strings.CutPrefix(name, prefix)
	return ok && len(digits) == 16 && strings.Trim(digits, "0123456789abcdef") == ""
}

func groupsIn(parent string) (dirs []string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if isGroup(entry.Name()) {
			dirs = append(dirs, parent+"/"+entry.Name())
		}
	}
	return dirs
}

// Sweep removes the user's groups whose makers were killed, wherever those ran.
func Sweep() {
	for _, top := range MountPoints() {
		_ = filepath.WalkDir(top, func(dir string, entry fs.DirEntry, err error) error {
			if err != nil || !isGroup(entry.Name()) && entry.Name() != callersName {
				return nil //nolint:nilerr // what cannot be read is not the user's
			}
			if isMine(dir) {
				tidy(filepath.Dir(dir))
			}
			return fs.SkipDir
		})
	}
}

func isMine(dir string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(dir, &stat) == nil && int(stat.Uid) == os.Geteuid()
}

func tidy(parent string) {
	if unlock, err := lock(parent); err == nil {
		defer unlock()
		removeAbandoned(parent)
		restore(parent)
	}
}

// removeAbandoned needs the parent locked. The kernel keeps a group that holds a process.
func removeAbandoned(parent string) {
	for _, dir := range groupsIn(parent) {
		if !isMine(dir) {
			continue
		}
		if free, err := tryLock(dir); err == nil {
			_ = os.Remove(dir)
			_ = free.Close()
		}
	}
}

// lock keeps other Paddocks from changing a cgroup's children.
func lock(dir string) (unlock func(), err error) {
	var file *os.File
	if !until(time.Now().Add(time.Minute), func() bool {
		file, err = tryLock(dir)
		return !errors.Is(err, syscall.EWOULDBLOCK)
	}) {
		return nil, fmt.Errorf("another process keeps %s locked", dir)
	}
	return func() { _ = file.Close() }, err
}

func tryLock(dir string) (*os.File, error) {
	return hostpath.Lock(dir, os.O_RDONLY, syscall.LOCK_EX|syscall.LOCK_NB)
}
