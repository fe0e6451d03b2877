package workspace

import (
	"fmt"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/text"
)

// blameFullDisk words a failure to write in dir if its disk is full, and otherwise returns nil.
// Git often leaves that cause out. Where it names it, it may have freed the room again.
func blameFullDisk(what, dir string, err error) error {
	var disk syscall.Statfs_t
	named := strings.Contains(strings.ToLower(err.Error()), syscall.ENOSPC.Error())
	if advised := strings.Contains(err.Error(), "\n"); advised || !named && (syscall.Statfs(dir, &disk) != nil || !isFull(disk)) {
		return nil
	}
	return fmt.Errorf("%s: %w\nthe disk that holds %s is full: make room, then try again", what, err, text.Escape(dir))
}

// isFull allows for the lock files that git has removed since. A total of 0 is no limit.
func isFull(disk syscall.Statfs_t) bool {
	const few = 16
	return disk.Blocks > 0 && disk.Bavail < few || disk.Files > 0 && disk.Ffree < few
}
