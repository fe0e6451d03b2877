package rootfs

import (
	"fmt"
	"path"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/plan"
)

// NewOver is New for a root that starts as the directory at a path, and stays writable.
// What is in the way of a mount point there is moved aside.
func NewOver(dir string) (*Root, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, fmt.Errorf("make the mounts private: %w", err)
	}
	fd, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err == nil {
		err = unix.MoveMount(fd, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err != nil {
		return nil, fmt.Errorf("attach the root: %w", err)
	}
	// There is no stage yet to pin /run with.
	r := &Root{fd: fd, owners: map[string]owner{"/": private}, pinned: map[string]bool{path.Dir(plan.RunDir): true}}
	for _, own := range ownDirs() {
		if err := r.addFS(own, "tmpfs", inert, "mode=0755"); err != nil {
			return nil, fmt.Errorf("mount %s: %w", own, err)
		}
	}
	return r, r.addSystem()
}

// ownDirs are part of the root, unless that is an image.
func ownDirs() []string { return []string{"/dev", plan.RunDir} }

func (r *Root) isImage() bool { return r.owners["/"] == private }

// seal makes read-only all that holds Paddock's own files.
func (r *Root) seal() error {
	sealed := &unix.MountAttr{Attr_set: readOnly}
	if !r.isImage() {
		return unix.MountSetattr(r.fd, "", unix.AT_EMPTY_PATH, sealed)
	}
	for _, own := range ownDirs() {
		if err := unix.MountSetattr(r.fd, own[1:], unix.AT_SYMLINK_NOFOLLOW, sealed); err != nil {
			return err
		}
	}
	// A mode does not stop the root of an image.
	return r.coverAll([]plan.Cover{{Kind: plan.Hide, Path: stageGate}})
}
