package files

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"
)

// draft is a file that is not yet in its place. Where the file system allows, it has
// no name while it is written, so that a killed process leaves nothing.
type draft struct {
	dir  int
	file *os.File
	name string
}

func draftName(id uint64) string { return fmt.Sprintf(".paddock-%x.tmp", id) }

func newDraft(dir int, mode uint32) (*draft, error) {
	d := &draft{dir: dir}
	fd, err := openUnnamed(dir, mode)
	if err != nil {
		d.name = draftName(rand.Uint64())
		if fd, err = unix.Openat(dir, d.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode); err != nil {
			return nil, err
		}
	}
	d.file = os.NewFile(uintptr(fd), "draft")
	return d, nil
}

func (d *draft) fill(data []byte) error {
	if _, err := d.file.Write(data); err != nil {
		return err
	}
	return d.file.Sync()
}

// publish gives the draft a name that must be free.
func (d *draft) publish(name string) error {
	if d.name == "" {
		return unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", d.file.Fd()), d.dir, name, unix.AT_SYMLINK_FOLLOW)
	}
	err := unix.Linkat(d.dir, d.name, d.dir, name, 0)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOTSUP) {
		// The file system has no hard links.
		return unix.Renameat(d.dir, d.name, d.dir, name)
	}
	return err
}

// renameOver puts the draft in the place of a file whose lock the caller holds.
func (d *draft) renameOver(name string, inode uint64) error {
	if d.name == "" {
		// Only a named file can be renamed. The name comes from the locked file, so that
		// its next change clears what a kill between these two steps left.
		brief := draftName(inode)
		_ = unix.Unlinkat(d.dir, brief, 0)
		if err := d.publish(brief); err != nil {
			return err
		}
		d.name = brief
	}
	if err := unix.Renameat(d.dir, d.name, d.dir, name); err != nil {
		return err
	}
	d.name = ""
	return nil
}

func (d *draft) discard() {
	if d.name != "" {
		_ = unix.Unlinkat(d.dir, d.name, 0) // nothing more can be done
	}
	_ = d.file.Close() // synced, or not wanted
}
