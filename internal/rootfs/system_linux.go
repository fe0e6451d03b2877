package rootfs

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/plan"
)

const noExec = unix.MOUNT_ATTR_NOEXEC

// addSystem adds what the kernel and Paddock provide to every sandbox.
func (r *Root) addSystem() error {
	for _, step := range []struct {
		what string
		do   func() error
	}{
		{plan.RunDir, r.addRunDir},
		{"/dev", r.addDev},
		{"/proc", r.addProc},
		{"/sys", r.addSys},
	} {
		if err := step.do(); err != nil {
			return fmt.Errorf("mount %s: %w", step.what, err)
		}
	}
	return nil
}

func (r *Root) addRunDir() (err error) {
	if r.stage, err = r.newStage(); err != nil {
		return err
	}
	binary, err := unix.Open("/proc/self/exe", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(binary)
	target, err := r.mountPoint(plan.Binary, false)
	if err != nil {
		return err
	}
	defer closeFD(target)
	return bind(binary, "", target, inert|readOnly)
}

func (r *Root) addDev() error {
	dev, err := r.mountPoint("/dev", true)
	if err != nil {
		return err
	}
	defer closeFD(dev)
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		if err := addDevice(dev, name); err != nil {
			return err
		}
	}
	for _, link := range [][2]string{
		{"fd", "/proc/self/fd"}, {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"},
		{"stderr", "/proc/self/fd/2"}, {"ptmx", "pts/ptmx"},
	} {
		if err := unix.Symlinkat(link[1], dev, link[0]); err != nil {
			return err
		}
	}
	if err := r.addFS("/dev/pts", "devpts", unix.MOUNT_ATTR_NOSUID|noExec, "ptmxmode=0666", "mode=0620"); err != nil {
		return err
	}
	return r.addFS("/dev/shm", "tmpfs", inert, "mode=1777")
}

// AddDevice shows one more of the devices in the host's /dev.
func (r *Root) AddDevice(name string) error {
	dev, err := open(r.fd, "/dev")
	if err != nil {
		return err
	}
	defer closeFD(dev)
	return addDevice(dev, name)
}

func addDevice(dev int, name string) error {
	target, err := entry(dev, name, false, sandbox)
	if err != nil {
		return err
	}
	defer closeFD(target)
	// A read-only mount still lets a device be written to, but keeps root
	// from changing the mode of the host's node.
	if err := bind(unix.AT_FDCWD, "/dev/"+name, target, unix.MOUNT_ATTR_NOSUID|readOnly); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (r *Root) addProc() error {
	attributes := inert | noExec
	covers := []plan.Cover{{Kind: plan.ReadOnly, Path: "/proc/sys"}}
	hidden := []string{"keys"}
	if os.Getuid() == 0 {
		// Root needs no capability for root's files, and every driver may add
		// a writable one, so no list of them would be complete.
		attributes |= readOnly
		covers = nil
		hidden = append(hidden, "kcore", "kpagecgroup", "kpagecount", "kpageflags", "pagetypeinfo",
			"slabinfo", "timer_list", "vmallocinfo")
	}
	if err := r.addFS("/proc", "proc", attributes); err != nil {
		return err
	}
	for _, name := range hidden {
		covers = append(covers, plan.Cover{Kind: plan.Hide, Path: "/proc/" + name})
	}
	return r.coverAll(covers)
}

func (r *Root) addSys() error {
	err := r.addFS("/sys", "sysfs", inert|noExec|readOnly)
	if errors.Is(err, unix.EPERM) {
		// The host's own /sys is partly covered, as in a container. Few
		// programs miss it, and an empty one shows less.
		return nil
	}
	if err != nil || os.Getuid() != 0 {
		return err
	}
	return r.coverAll([]plan.Cover{
		{Kind: plan.Hide, Path: "/sys/firmware"},
		{Kind: plan.Hide, Path: "/sys/devices/virtual/dmi"},
		{Kind: plan.Hide, Path: "/sys/devices/virtual/powercap"},
	})
}

func (r *Root) coverAll(covers []plan.Cover) error {
	for _, c := range covers {
		if err := r.stage.cover(r.fd, c, false); err != nil {
			return err
		}
	}
	return nil
}
