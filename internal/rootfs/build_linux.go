package rootfs

import (
	"errors"
	"fmt"
	"path"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// owner says whose directories a mount holds, which decides whether mount
// points may be made in it.
type owner uint8

const (
	user    owner = iota // the user's own files: nothing is ever made here
	sandbox              // memory that goes with the sandbox
	private              // a directory that earlier runs have written to
)

// Root is a root file system under construction.
type Root struct {
	fd     int
	stage  stage
	owners map[string]owner
	pinned map[string]bool
}

// New starts a root that holds what every sandbox has. It needs no plan, so it
// can run while the host side is still making one.
func New() (*Root, error) {
	// Private, so that nothing mounted on the host later shows up inside.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, fmt.Errorf("make the mounts private: %w", err)
	}
	fd, err := newFS("tmpfs", inert, "mode=0755")
	if err != nil {
		return nil, fmt.Errorf("make the root: %w", err)
	}
	// On top of the old root it needs no directory of the host's, and absolute
	// paths still lead to the host's files until the pivot.
	if err := unix.MoveMount(fd, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return nil, fmt.Errorf("attach the root: %w", err)
	}
	r := &Root{fd: fd, owners: map[string]owner{"/": sandbox}, pinned: map[string]bool{}}
	return r, r.addSystem()
}

// Fill carries out a plan.
func (r *Root) Fill(p plan.Plan) error {
	for _, m := range p.Mounts {
		if err := r.add(m); err != nil {
			return fmt.Errorf("show %s in the sandbox: %w", text.Escape(m.Path), explain(err))
		}
	}
	return r.coverAll(p.Covers)
}

// Enter makes this the root of the mount namespace, and lets go of the host's.
func (r *Root) Enter() error {
	defer closeFD(r.fd)
	defer closeFD(r.stage.fd)
	if err := r.seal(); err != nil {
		return fmt.Errorf("make the root read-only: %w", err)
	}
	if err := unix.Fchdir(r.fd); err != nil {
		return fmt.Errorf("enter the root: %w", err)
	}
	// This leaves the old root on top of the new one, where "." unmounts it.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot to the root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the host's files: %w", err)
	}
	return unix.Chdir("/")
}

func explain(err error) error {
	if errors.Is(err, unix.ELOOP) {
		return errors.New("a symbolic link has appeared on its path")
	}
	return err
}

func (r *Root) add(m plan.Mount) error {
	switch m.Kind {
	case plan.Bind:
		return r.addBind(m)
	case plan.Tmpfs:
		options := []string{"mode=1777"}
		if m.Size > 0 {
			options = append(options, "size="+strconv.FormatUint(m.Size, 10))
			// An empty file takes none of the size, but about 1 KiB of the kernel's memory.
			options = append(options, "nr_inodes="+strconv.FormatUint(m.Size>>10+1<<14, 10))
		}
		return r.addFS(m.Path, "tmpfs", int(attributesOf(m)), options...)
	case plan.File:
		return r.addFile(m)
	case plan.Symlink:
		return r.addSymlink(m.Path, m.Source)
	}
	return fmt.Errorf("unknown kind of mount %d", m.Kind)
}

func (r *Root) addBind(m plan.Mount) error {
	source, err := open(unix.AT_FDCWD, m.Source)
	if err != nil {
		return err
	}
	defer closeFD(source)
	kind, err := typeOf(source)
	if err != nil {
		return err
	}
	if kind == unix.S_IFLNK {
		return unix.ELOOP
	}
	target, err := r.mountPoint(m.Path, kind == unix.S_IFDIR)
	if err != nil {
		return err
	}
	defer closeFD(target)
	r.owners[m.Path] = user
	if m.Private {
		r.owners[m.Path] = private
	}
	return bind(source, "", target, attributesOf(m))
}

func attributesOf(m plan.Mount) uint64 {
	attributes := uint64(inert)
	if m.Kind == plan.Bind && !m.Writable {
		attributes |= readOnly
	}
	if m.NoExec {
		attributes |= noExec
	}
	return attributes
}

func (r *Root) addFS(at, kind string, attributes int, options ...string) error {
	target, err := r.mountPoint(at, true)
	if err != nil {
		return err
	}
	defer closeFD(target)
	tree, err := newFS(kind, attributes, options...)
	if err != nil {
		return err
	}
	defer closeFD(tree)
	r.owners[at] = sandbox
	return attach(tree, target)
}

func (r *Root) addFile(m plan.Mount) error {
	if r.mountOf(m.Path) == "/" && !r.isImage() {
		// The root becomes read-only anyway, which saves a mount.
		dir, err := r.parent(m.Path)
		if err != nil {
			return err
		}
		defer closeFD(dir)
		return writeFile(dir, path.Base(m.Path), m.Data, 0o444)
	}
	target, err := r.mountPoint(m.Path, false)
	if err != nil {
		return err
	}
	defer closeFD(target)
	return r.stage.replace(target, m.Data)
}

func (r *Root) addSymlink(at, target string) error {
	dir, err := r.parent(at)
	if err != nil {
		return err
	}
	defer closeFD(dir)
	name := path.Base(at)
	existing := make([]byte, len(target)+1)
	if n, err := unix.Readlinkat(dir, name, existing); err == nil && string(existing[:n]) == target {
		return nil
	}
	switch r.owners[r.mountOf(at)] {
	case user:
		return errors.New("it is not the symbolic link that it was a moment ago")
	case private:
		if err := moveAside(dir, name); err != nil {
			return err
		}
	case sandbox:
	}
	if err := unix.Symlinkat(target, dir, name); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil // a concurrent run has just made it
}
