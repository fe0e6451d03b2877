package vminit

import (
	"archive/tar"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
)

// A layer's marks for what it removes from the layers beneath.
const (
	whiteout = ".wh."
	opaque   = whiteout + whiteout + ".opq"
)

// unpackLayers applies an image's layers, as image.Request.Build gets them, to a directory.
func unpackLayers(layers io.ReaderAt, root string) error {
	result := make(chan error)
	go func() {
		// With a root of its own, this thread follows the image's links as the image
		// means them. It is never unlocked, and so ends with the goroutine.
		runtime.LockOSThread()
		err := unix.Unshare(unix.CLONE_FS)
		if err == nil {
			unix.Umask(0)
			err = unix.Chroot(root)
		}
		if err == nil {
			err = applyLayers(layers)
		}
		result <- err
	}()
	return <-result
}

func applyLayers(layers io.ReaderAt) error {
	var length [8]byte
	for at, number := int64(0), 1; ; number++ {
		if _, err := layers.ReadAt(length[:], at); err != nil {
			return err
		}
		size := int64(binary.BigEndian.Uint64(length[:]))
		if size == 0 {
			return nil
		}
		at += int64(len(length))
		// Removals come first, because wherever they stand they must spare the layer's own
		// files. Directories' times come last, because each new entry changes them.
		for _, pass := range []func(string, *tar.Header, io.Reader) error{clearFor, extract, dateDirectory} {
			if err := eachEntry(io.NewSectionReader(layers, at, size), pass); err != nil {
				return fmt.Errorf("layer %d: %w", number, err)
			}
		}
		at += size
	}
}

func eachEntry(layer io.Reader, do func(name string, header *tar.Header, content io.Reader) error) error {
	entries := tar.NewReader(layer)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		name := path.Clean("/" + header.Name)
		if err := do(name, header, entries); err != nil {
			return fmt.Errorf("%.200s: %w", name, err)
		}
	}
}

// clearFor removes what an entry hides in the layers beneath.
func clearFor(name string, header *tar.Header, _ io.Reader) (err error) {
	dir, base := path.Split(name)
	switch hidden, marks := strings.CutPrefix(base, whiteout); {
	case base == opaque:
		var entries []os.DirEntry
		entries, err = os.ReadDir(dir)
		for _, entry := range entries {
			err = errors.Join(err, os.RemoveAll(dir+entry.Name()))
		}
	case marks && strings.Trim(hidden, ".") == "" && len(hidden) <= len(".."):
		return errors.New("it is a whiteout that names no file")
	case marks:
		err = os.RemoveAll(dir + hidden)
	case header.Typeflag == tar.TypeDir:
		// Otherwise a mark within it would act on the target of a link that it replaces.
		if info, statErr := os.Lstat(name); statErr == nil && !info.IsDir() {
			err = os.Remove(name)
		}
	}
	if hostpath.Missing(err) {
		return nil
	}
	return err
}

func extract(name string, header *tar.Header, content io.Reader) error {
	if strings.HasPrefix(path.Base(name), whiteout) {
		return nil
	}
	err := create(name, header, content)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err = os.MkdirAll(path.Dir(name), 0o755); err == nil {
			err = create(name, header, content)
		}
	case !errors.Is(err, fs.ErrExist):
	case header.Typeflag == tar.TypeDir && isDirectory(name), header.Typeflag == tar.TypeLink && path.Clean("/"+header.Linkname) == name:
		err = nil
	case name == "/":
		err = errors.New("the root is not a directory")
	default:
		if err = os.RemoveAll(name); err == nil {
			err = create(name, header, content)
		}
	}
	if err != nil || header.Typeflag == tar.TypeLink {
		return err
	}
	return describe(name, header)
}

func isDirectory(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}

// create reads nothing unless it has made the file.
func create(name string, header *tar.Header, content io.Reader) error {
	device := int(unix.Mkdev(uint32(header.Devmajor), uint32(header.Devminor)))
	switch header.Typeflag {
	case tar.TypeDir:
		return unix.Mkdir(name, 0o700)
	case tar.TypeSymlink:
		return unix.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return unix.Link(path.Clean("/"+header.Linkname), name)
	case tar.TypeChar:
		return unix.Mknod(name, unix.S_IFCHR, device)
	case tar.TypeBlock:
		return unix.Mknod(name, unix.S_IFBLK, device)
	case tar.TypeFifo:
		return unix.Mknod(name, unix.S_IFIFO, 0)
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		fd, err := unix.Open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), name)
		_, err = io.CopyN(file, content, header.Size)
		return errors.Join(err, file.Close())
	}
	return fmt.Errorf("it has the unknown type %q", header.Typeflag)
}

// describe sets the owner first, because that clears setuid modes and file capabilities.
func describe(name string, header *tar.Header) error {
	if min(header.Uid, header.Gid) < 0 || max(header.Uid, header.Gid) >= math.MaxUint32 {
		return errors.New("its owner is out of range")
	}
	if err := unix.Lchown(name, header.Uid, header.Gid); err != nil {
		return err
	}
	if header.Typeflag != tar.TypeSymlink {
		if err := unix.Chmod(name, uint32(header.Mode)&0o7777); err != nil {
			return err
		}
	}
	for key, value := range header.PAXRecords {
		attribute, ok := strings.CutPrefix(key, "SCHILY.xattr.")
		// The first would steer the overlay, and the second is the building host's.
		if !ok || strings.HasPrefix(attribute, "trusted.") || attribute == "security.selinux" {
			continue
		}
		// Other systems have attributes that Linux lacks, or keeps off links.
		if err := unix.Lsetxattr(name, attribute, []byte(value), 0); err != nil && !errors.Is(err, unix.ENOTSUP) && !errors.Is(err, unix.EPERM) {
			return fmt.Errorf("set %.100s: %w", attribute, err)
		}
	}
	return date(name, header)
}

func date(name string, header *tar.Header) error {
	modified := unix.Timespec{Sec: header.ModTime.Unix(), Nsec: int64(header.ModTime.Nanosecond())}
	return unix.UtimesNanoAt(unix.AT_FDCWD, name, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

func dateDirectory(name string, header *tar.Header, _ io.Reader) error {
	if header.Typeflag != tar.TypeDir || !isDirectory(name) {
		return nil
	}
	return date(name, header)
}
