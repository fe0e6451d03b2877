//go:build stress

package stress

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

// NeedIsolation fails a test that is not in the mount and PID namespaces of make stress.
func NeedIsolation(t *testing.T) {
	t.Helper()
	if first, _ := os.ReadFile("/proc/1/environ"); !bytes.Contains(first, []byte("PADDOCK_STRESS=1\x00")) {
		t.Fatal("this test needs namespaces of its own\nrun make stress")
	}
}

// Peak returns the most memory that a running process has held, in MiB.
func Peak(t *testing.T, pid int) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)
	if found == nil {
		t.Fatalf("process %d has ended (%v)", pid, err)
	}
	size, _ := strconv.Atoi(string(found[1])) // they are digits
	return size >> 10
}

// WantPeak reports a process's peak memory, and checks that it is at most so many MiB.
func WantPeak(t *testing.T, pid, most int) {
	t.Helper()
	peak := Peak(t, pid)
	if t.Logf("peak memory: %d MiB", peak); peak > most {
		t.Errorf("want at most %d MiB", most)
	}
}

// TempInMemory puts the test's temporary files in memory, where a sync costs nothing.
func TempInMemory(t *testing.T) {
	t.Helper()
	NeedIsolation(t)
	// Not t.TempDir, whose names are too long for a socket's path.
	dir, err := os.MkdirTemp("", "")
	if err == nil {
		err = unix.Mount("tmpfs", dir, "tmpfs", 0, "size=2g,nr_inodes=1m")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = unix.Unmount(dir, unix.MNT_DETACH), os.Remove(dir) }) // at worst it stays, empty
	t.Setenv("TMPDIR", dir)
}

// Disk is a file system in memory, whose room can be changed while it is in use.
type Disk struct {
	t   *testing.T
	dir string
}

const roomy = "size=256m,nr_inodes=100000"

// NewDisk mounts one at dir until the test ends, and first sees that it can be full.
func NewDisk(t *testing.T, dir string) *Disk {
	t.Helper()
	NeedIsolation(t)
	if err := errors.Join(os.MkdirAll(dir, 0o700), unix.Mount("tmpfs", dir, "tmpfs", 0, roomy+",mode=700")); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) }) // the namespace ends anyway
	d := &Disk{t, dir}
	d.LeavePages(1)
	err := os.WriteFile(dir+"/trial", make([]byte, 2*os.Getpagesize()), 0o600)
	if !errors.Is(err, unix.ENOSPC) || os.Remove(dir+"/trial") != nil {
		t.Fatalf("the disk's size does not hold: %v", err)
	}
	d.Free()
	return d
}

// LeavePages leaves room for so many more pages of data.
func (d *Disk) LeavePages(n int) {
	// To the kernel, 0 is no limit.
	d.remount(func(s unix.Statfs_t) string { return fmt.Sprint("nr_blocks=", max(1, s.Blocks-s.Bfree+uint64(n))) })
}

// LeaveFiles leaves room for so many more files and directories.
func (d *Disk) LeaveFiles(n int) {
	d.remount(func(s unix.Statfs_t) string { return fmt.Sprint("nr_inodes=", s.Files-s.Ffree+uint64(n)) })
}

// Free gives it all its room back.
func (d *Disk) Free() { d.remount(func(unix.Statfs_t) string { return roomy }) }

func (d *Disk) remount(options func(unix.Statfs_t) string) {
	var err error
	// It fails if more has been written since the look.
	for range 100 {
		var now unix.Statfs_t
		if err = unix.Statfs(d.dir, &now); err == nil {
			err = unix.Mount("", d.dir, "", unix.MS_REMOUNT, options(now))
		}
		if err == nil {
			return
		}
	}
	d.t.Fatal(err)
}
