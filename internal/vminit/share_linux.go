package vminit

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
)

func mountShares(boot *link.Boot) error {
	for _, share := range []struct {
		tag   string
		flags uintptr
		cache string // for 9p; with virtiofs it is the server that decides
	}{
		{LiveTag, 0, "mmap"},
		{CachedTag, unix.MS_RDONLY, "loose"},
	} {
		options := ""
		if boot.Share == "9p" {
			options = "trans=virtio,version=9p2000.L,msize=262144,access=any,cache=" + share.cache
		}
		flags := share.flags | unix.MS_NOSUID | unix.MS_NODEV
		if err := mount(share.tag, ShareDir+"/"+share.tag, boot.Share, flags, options); err != nil {
			return fmt.Errorf("mount the host's files over %s: %w", boot.Share, err)
		}
	}
	if boot.Inodes > 0 {
		go boundInodes(boot.Inodes)
	}
	return nil
}

// boundInodes has the kernel forget files before the file server runs out of descriptors.
func boundInodes(limit uint64) {
	// About the least that a file costs, so a command learns of at most limit more between two counts.
	const lookup = 40 * time.Microsecond
	every := min(max(time.Duration(limit)*lookup, 5*time.Millisecond), 250*time.Millisecond)
	// Those that stay are in use or in memory only, and dropping again would not help.
	var stay uint64
	for range time.Tick(every) {
		count := countInodes()
		if stay = min(stay, count); count > stay+limit {
			_ = os.WriteFile("/proc/sys/vm/drop_caches", []byte("2"), 0)
			stay = countInodes()
		}
	}
}

func countInodes() (count uint64) {
	data, _ := os.ReadFile("/proc/sys/fs/inode-nr")
	_, _ = fmt.Sscan(string(data), &count)
	return count
}
