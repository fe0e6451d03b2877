package workspace

import (
	"errors"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyAFullDiskIsBlamed(t *testing.T) {
	if err := blameFullDisk("cannot clone", t.TempDir(), errors.New("fatal: bad object")); err != nil {
		t.Errorf("with room: %v", err)
	}
	err := blameFullDisk("cannot clone", t.TempDir(), errors.New("fatal: write error: No space left on device"))
	if err == nil || !strings.Contains(err.Error(), "make room") {
		t.Errorf("got %v", err)
	}
	for _, c := range []struct {
		disk syscall.Statfs_t
		full bool
	}{
		{syscall.Statfs_t{Blocks: 900, Bavail: 1, Files: 900, Ffree: 500}, true},
		{syscall.Statfs_t{Blocks: 900, Bavail: 500, Files: 900, Ffree: 1}, true},
		{syscall.Statfs_t{Blocks: 900, Bavail: 500}, false},
		{syscall.Statfs_t{}, false},
	} {
		if isFull(c.disk) != c.full {
			t.Errorf("want %v for %+v", c.full, c.disk)
		}
	}
}
