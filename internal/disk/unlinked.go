package disk

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// Unlinked adds up the deleted files that some processes on Linux hold open in the mounts
// under, apart from the mounts except. With an error, it is the sum for the other processes.
func Unlinked(pids []int, under, except []string) (bytes uint64, failure error) {
	seen := map[[2]uint64]bool{}
	for _, pid := range pids {
		dir := fmt.Sprintf("/proc/%d/fd/", pid)
		entries, err := os.ReadDir(dir)
		if err != nil && !ended(pid) {
			failure = err
		}
		for _, entry := range entries {
			// A path that is too long to tell could be anywhere.
			name, err := os.Readlink(dir + entry.Name())
			if !errors.Is(err, syscall.ENAMETOOLONG) && (!strings.HasSuffix(name, " (deleted)") || nearest(under, name) <= nearest(except, name)) {
				continue
			}
			var stat syscall.Stat_t
			if syscall.Stat(dir+entry.Name(), &stat) == nil && stat.Nlink == 0 && !seen[identity(&stat)] {
				seen[identity(&stat)] = true
				bytes += uint64(stat.Blocks) * 512
			}
		}
	}
	return bytes, failure
}

// ended is true of a zombie too.
func ended(pid int) bool {
	_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESRCH)
}

// nearest returns the length of the longest of dirs that holds a path, or 0.
func nearest(dirs []string, path string) (length int) {
	for _, dir := range dirs {
		if strings.HasPrefix(path, dir+"/") {
			length = max(length, len(dir))
		}
	}
	return length
}
