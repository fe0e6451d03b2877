package guest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/mountinfo"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// An engine follows links, adds to what it was asked for and ignores what it cannot do.
// So the guest looks at the container before any command runs.

const engineAdvice = "check the engine's own configuration, or use another engine or back end"

func checkNetwork() error {
	if name, err := interfaceUp(); err != nil {
		return fmt.Errorf("%w\n%s", err, engineAdvice)
	} else if name != "" {
		return fmt.Errorf("the engine has given the container the network interface %s\n%s", name, engineAdvice)
	}
	return nil
}

// interfaceUp names one that leads out, if there is any.
func interfaceUp() (string, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return "", fmt.Errorf("list the network interfaces: %w", err)
	}
	for _, i := range interfaces {
		// Some drivers put a device that is down in every namespace.
		if i.Flags&net.FlagLoopback == 0 && i.Flags&net.FlagUp != 0 {
			return text.Escape(i.Name), nil
		}
	}
	return "", nil
}

func wrongMount(path string, fault error) error {
	return fmt.Errorf("the engine has not mounted %s as asked: %s\nif it changed during the start, run again; otherwise %s",
		text.Escape(path), text.Escape(fault.Error()), engineAdvice)
}

func checkMounts(want *link.Expect) error {
	sameKernel := want.BootID != "" // only a host that is not Linux has none
	if sameKernel && want.BootID != readFile("/proc/sys/kernel/random/boot_id") {
		return errors.New("the container does not run on this machine's kernel, as with Docker Desktop, Kata or gVisor, so its mounts and guards cannot be checked\n" +
			"use Docker Engine or Podman with runc or crun, or the vm back end for a kernel of its own")
	}
	for _, path := range []string{"/", "/sys", "/proc/sys"} {
		if err := checkFlags(path, link.Mounted{}); err != nil {
			return wrongMount(path, err)
		}
	}
	// The image's own links may lead a mount elsewhere. No others may.
	asked, found := hostpath.Tree[string]{}, hostpath.Tree[link.Mounted]{}
	for _, m := range want.Mounts {
		place, err := filepath.EvalSymlinks(m.Path)
		if outer, outerPlace, ok := asked.Nearest(hostpath.Parent(m.Path)); err == nil && ok && place != outerPlace+m.Path[len(outer):] {
			if !isEngineFile(m.Path) || found[outerPlace].Writable {
				err = errors.New("a symbolic link has appeared on its path")
			}
		}
		if err == nil {
			err = checkMount(place, m, sameKernel)
		}
		if err != nil {
			return wrongMount(m.Path, err)
		}
		asked[m.Path], found[place] = place, m
	}
	var own unix.Stat_t
	if err := unix.Stat(plan.RunDir, &own); err != nil || sameKernel && int(own.Uid) != os.Getuid() {
		return fmt.Errorf("the engine maps users so that commands would not run as you\n%s", engineAdvice)
	}
	return checkOtherMounts(found)
}

func checkMount(place string, m link.Mounted, sameKernel bool) error {
	if !isMountRoot(place) {
		return errors.New("nothing is mounted there")
	}
	var stat unix.Stat_t
	var fs unix.Statfs_t
	if err := errors.Join(unix.Lstat(place, &stat), unix.Statfs(place, &fs)); err != nil {
		return err
	}
	switch {
	case m.Tmpfs && fs.Type != unix.TMPFS_MAGIC:
		return errors.New("it is not a tmpfs")
	case m.Size > 0 && (fs.Blocks == 0 || (fs.Blocks-1)*uint64(fs.Bsize) >= m.Size):
		return errors.New("it is larger than its limit")
	case !m.Tmpfs && sameKernel && (stat.Dev != m.Device || stat.Ino != m.Inode):
		return errors.New("it shows another file than the host's")
	}
	return checkFlags(place, m)
}

func checkFlags(place string, m link.Mounted) error {
	var fs unix.Statfs_t
	switch err := unix.Statfs(place, &fs); {
	case err != nil:
		return err
	case !m.Writable && fs.Flags&unix.ST_RDONLY == 0:
		return errors.New("it is writable")
	case m.NoExec && fs.Flags&unix.ST_NOEXEC == 0:
		return errors.New("its files can be executed")
	}
	return nil
}

// isMountRoot is false for a mount that another hides, or that commands cannot reach.
func isMountRoot(path string) bool {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT|unix.AT_STATX_DONT_SYNC, 0, &stat)
	if err != nil {
		return !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.EACCES)
	}
	return (stat.Attributes|^stat.Attributes_mask)&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// engineFiles are mounted in every container, through a link if one is in their place.
func engineFiles() []string {
	return []string{"/etc/hostname", "/etc/hosts", "/etc/resolv.conf", "/run/.containerenv"}
}

func isEngineFile(path string) bool { return slices.Contains(engineFiles(), path) }

// checkOtherMounts looks at the mounts that were not asked for by name.
func checkOtherMounts(found hostpath.Tree[link.Mounted]) error {
	all, err := mountinfo.Read()
	if err != nil {
		return fmt.Errorf("list the mounts: %w\n%s", err, engineAdvice)
	}
	usual := map[string]bool{"/": true}
	for _, path := range engineFiles() {
		if place, err := filepath.EvalSymlinks(path); err == nil {
			usual[place] = true
		}
	}
	kernels := hostpath.Tree[bool]{"/proc": true, "/sys": true, "/dev": true}
	for _, m := range all {
		other := m.Path
		place, outer, inside := found.Nearest(other)
		var err error
		switch {
		case place == other, !inside && kernels.Holds(other), !isMountRoot(other):
		case usual[other]:
			err = checkFlags(other, link.Mounted{Writable: !hostpath.Within(other, "/etc")})
		case inside && !outer.Own:
			err = checkFlags(other, outer) // one of the host's, which came along
		default:
			return fmt.Errorf("the engine has added a mount at %s, which the policy does not show\n"+
				"remove it from the engine's configuration, such as containers.conf or mounts.conf", text.Escape(other))
		}
		if err != nil {
			return wrongMount(other, err)
		}
	}
	return nil
}
