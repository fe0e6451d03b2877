package vminit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
)

const (
	baseDevice = "/dev/vda"
	// secondDevice is the writable layer, or the image's layers in a VM that unpacks them.
	secondDevice = "/dev/vdb"

	baseDir  = "/image/base"
	layerDir = "/image/layer"
	rootDir  = "/image/root"

	// The tables of inodes are holes in a sparse file, and so are zeroed already.
	diskOptions = "noinit_itable"
	diskFlags   = unix.MS_NOATIME | unix.MS_NODEV | unix.MS_NOSUID
)

// lastingLayer is open from the start, so that it hears of every write that fails.
var lastingLayer atomic.Pointer[os.File]

// mountImage runs in the init, as root, before the guest starts.
func mountImage(boot *link.Boot) error {
	if err := mount(baseDevice, baseDir, "ext4", diskFlags|unix.MS_RDONLY, diskOptions); err != nil {
		return fmt.Errorf("mount the image: %w", err)
	}
	if err := mount(secondDevice, layerDir, "ext4", diskFlags, diskOptions+",discard"); err != nil {
		return fmt.Errorf("mount the writable layer: %w", err)
	}
	if boot.Lasting {
		dir, err := os.Open(layerDir)
		if err != nil {
			return err
		}
		lastingLayer.Store(dir)
		if err := growLayer(); err != nil {
			fmt.Fprintln(os.Stderr, "paddock: grow the writable layer:", err)
		}
		// What a crash can lose of a running command's writes, in hundredths of a second.
		_ = os.WriteFile("/proc/sys/vm/dirty_expire_centisecs", []byte("200"), 0)
		_ = os.WriteFile("/proc/sys/vm/dirty_writeback_centisecs", []byte("100"), 0)
	}
	const upper, work = layerDir + "/upper", layerDir + "/work"
	// Without redirect_dir the image's directories could not be renamed, without index
	// its hard links would part when written to, and without xino it would seem several devices.
	const options = "lowerdir=" + baseDir + ",upperdir=" + upper + ",workdir=" + work + ",redirect_dir=on,index=on,xino=on,metacopy=off"
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o700), mount("image", rootDir, "overlay", diskFlags, options)); err != nil {
		return fmt.Errorf("put the writable layer over the image: %w", err)
	}
	return nil
}

// growLayer lets the file system fill its disk, which grows with limits.disk.
func growLayer() error {
	device, err := os.Open(secondDevice)
	if err != nil {
		return err
	}
	defer device.Close()
	size, err := device.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	dir, err := os.Open(layerDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	const resize = 0x40086610 // EXT4_IOC_RESIZE_FS
	blocks := uint64(size / BlockSize)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, dir.Fd(), resize, uintptr(unsafe.Pointer(&blocks))); errno != 0 {
		return errno
	}
	return nil
}

// syncLayer comes before a command's end is reported, so that no crash can undo what it has done.
// It reports a failure once.
func syncLayer() error {
	dir := lastingLayer.Load()
	if dir == nil {
		return nil
	}
	err := unix.Syncfs(int(dir.Fd()))
	if errors.Is(err, unix.ENOSPC) {
		err = nil // that is the layer's own limit: whatever the host refuses is EIO here
	}
	// A file system that has turned read-only after an error has nothing to write out.
	var stat unix.Statfs_t
	if err == nil && unix.Fstatfs(int(dir.Fd()), &stat) == nil && stat.Flags&unix.ST_RDONLY != 0 {
		err = unix.EROFS
	}
	if err != nil {
		lastingLayer.Store(nil)
	}
	return err
}

// serveUnpack is all that a VM does which makes an image's disk. It answers Boot at once, and Mount at the end.
func serveUnpack(host link.Conn) error {
	if err := link.Answer(host, 0, nil); err != nil {
		return err
	}
	frame, err := host.Receive()
	if err != nil {
		return err
	}
	if err := link.Answer(host, frame.ID, unpack()); err != nil {
		return err
	}
	_, err = host.Receive() // until the host side has read the answer
	return err
}

func unpack() error {
	layers, err := os.Open(secondDevice)
	if err != nil {
		return err
	}
	defer layers.Close()
	if err := mount(baseDevice, baseDir, "ext4", diskFlags, diskOptions); err != nil {
		return fmt.Errorf("mount the disk: %w", err)
	}
	// Opened first, so that it hears of every write that fails.
	dir, err := os.Open(baseDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := os.Remove(baseDir + "/lost+found"); err != nil {
		return err
	}
	if err := unpackLayers(layers, baseDir); err != nil {
		return err
	}
	if err := errors.Join(unix.Syncfs(int(dir.Fd())), unix.Mount("", baseDir, "", unix.MS_REMOUNT|unix.MS_RDONLY, "")); err != nil {
		return fmt.Errorf("write the disk: %w", err)
	}
	return nil
}
