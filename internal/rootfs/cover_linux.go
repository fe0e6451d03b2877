package rootfs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// The stage holds what covers are made of. It lies behind a directory of mode 0
// in the read-only root, so only a process with capabilities can reach it.
const (
	stageGate = plan.RunDir + "/.private"
	stagePath = stageGate + "/stage"

	sealedFile = "sealed-file"
	sealedDir  = "sealed-dir"
	emptyFile  = "empty"
)

type stage struct{ fd int }

func (r *Root) newStage() (stage, error) {
	if err := r.addFS(stagePath, "tmpfs", inert, "mode=0700"); err != nil {
		return stage{}, err
	}
	fd, err := open(r.fd, stagePath)
	if err != nil {
		return stage{}, err
	}
	return stage{fd}, errors.Join(
		unix.Fchmodat(r.fd, stageGate[1:], 0, 0),
		writeFile(fd, sealedFile, nil, 0),
		writeFile(fd, emptyFile, nil, 0o444),
		// It lists as empty, so that tools which walk the tree carry on.
		unix.Mkdirat(fd, sealedDir, 0o444),
	)
}

// Restore applies again those covers that the kernel has dropped. The caller has
// joined the user and mount namespaces of a running sandbox.
func Restore(covers []plan.Cover) error {
	root, err := open(unix.AT_FDCWD, "/")
	if err != nil {
		return err
	}
	defer closeFD(root)
	fd, err := open(root, stagePath)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	for _, c := range covers {
		err := stage{fd}.cover(root, c, true)
		// The host may replace a file again while it is being covered.
		for tries := 0; errors.Is(err, unix.ENOENT) && tries < 100; tries++ {
			err = stage{fd}.cover(root, c, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s stage) cover(root int, c plan.Cover, restoring bool) error {
	target, err := open(root, c.Path)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	if err == nil {
		defer closeFD(target)
		err = s.coverHandle(target, c, restoring)
	}
	if err != nil {
		return fmt.Errorf("guard %s: %w", text.Escape(c.Path), explain(err))
	}
	return nil
}

func (s stage) coverHandle(target int, c plan.Cover, restoring bool) error {
	var stat unix.Statx_t
	if err := unix.Statx(target, "", unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE, &stat); err != nil {
		return err
	}
	isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if mounted := stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0; mounted {
		if c.Kind == plan.Pin || restoring && s.holds(target, c.Kind) {
			return nil
		}
	}
	switch {
	case c.Kind == plan.Pin && isDir:
		return s.pinDir(target)
	case c.Kind == plan.Pin:
		return bind(target, "", target, 0)
	case c.Kind == plan.ReadOnly:
		return bind(target, "", target, readOnly)
	case isDir:
		return bind(s.fd, sealedDir, target, readOnly)
	case c.Kind == plan.Replace:
		return s.replace(target, c.Data)
	}
	return bind(s.fd, sealedFile, target, readOnly)
}

// holds reports whether the mount at target already does what a cover would.
func (s stage) holds(target int, kind plan.CoverKind) bool {
	if kind == plan.ReadOnly {
		var fs unix.Statfs_t
		return unix.Fstatfs(target, &fs) == nil && fs.Flags&unix.ST_RDONLY != 0
	}
	var ours, theirs unix.Stat_t
	return unix.Fstat(s.fd, &ours) == nil && unix.Fstat(target, &theirs) == nil && ours.Dev == theirs.Dev
}

func (s stage) replace(target int, data []byte) error {
	name := emptyFile
	if len(data) > 0 {
		name = uniqueName()
		if err := writeFile(s.fd, name, data, 0o444); err != nil {
			return err
		}
	}
	return bind(s.fd, name, target, readOnly)
}

// pinDir makes a directory a mount point without mounting anything at its path.
// The kernel refuses to rename a directory that is a mount point anywhere in the
// namespace, so a mount on a second view of it will do. A mount at the path
// itself would make every rename into or out of it fail with EXDEV.
func (s stage) pinDir(dir int) error {
	name := uniqueName()
	spot, err := entry(s.fd, name, true, sandbox)
	if err != nil {
		return err
	}
	defer closeFD(spot)
	if err := bind(dir, "", spot, 0); err != nil {
		return err
	}
	view, err := open(s.fd, name)
	if err != nil {
		return err
	}
	defer closeFD(view)
	return bind(s.fd, sealedDir, view, 0)
}

func uniqueName() string { return strconv.FormatUint(rand.Uint64(), 36) }
