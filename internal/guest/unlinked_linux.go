package guest

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/confine"
	"github.com/paddock/paddock/internal/link"
)

// refusePreallocation leaves writing as the only way to take disk space, which is slow
// enough to be watched. Programs take the error as the cue to write.
func refusePreallocation() error {
	const (
		punchHole = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
		// XFS's older calls for the same, which every file system answers.
		allocSP, allocSP64, reserveSP, reserveSP64, zeroRange = 0x4030580a, 0x40305824, 0x40305828, 0x4030582a, 0x40305839
	)
	return confine.Filter([]confine.Rule{
		{Call: unix.SYS_FALLOCATE, Errno: unix.EOPNOTSUPP, Tests: []confine.Test{confine.NoneOf(1, punchHole, unix.FALLOC_FL_COLLAPSE_RANGE)}},
		{Call: unix.SYS_IOCTL, Errno: unix.EOPNOTSUPP, Tests: []confine.Test{confine.OneOf(1, allocSP, allocSP64, reserveSP, reserveSP64, zeroRange)}},
	})
}

// findUnlinked adds up the deleted files that processes hold open.
func findUnlinked(m *link.FindUnlinked) *link.Unlinked {
	found, seen := &link.Unlinked{}, map[[2]uint64]bool{}
	all, _, _ := processes()
	for _, pid := range all {
		dir := fmt.Sprintf("/proc/%d/fd/", pid)
		entries, _ := os.ReadDir(dir) // it may have ended
		for _, entry := range entries {
			name, _ := os.Readlink(dir + entry.Name())
			if !strings.HasSuffix(name, " (deleted)") || nearest(m.Under, name) <= nearest(m.Except, name) {
				continue
			}
			var stat unix.Stat_t
			if unix.Stat(dir+entry.Name(), &stat) == nil && stat.Nlink == 0 && !seen[[2]uint64{stat.Dev, stat.Ino}] {
				seen[[2]uint64{stat.Dev, stat.Ino}] = true
				found.Bytes += uint64(stat.Blocks) * 512
			}
		}
	}
	return found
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
