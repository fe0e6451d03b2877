package container

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/backend/hostsockets"
	"github.com/paddock/paddock/internal/confine"
	"github.com/paddock/paddock/internal/mountinfo"
	"github.com/paddock/paddock/internal/plan"
)

func (Backend) checkSystem() error {
	if bootID() == "" {
		return errors.New("cannot read /proc/sys/kernel/random/boot_id, by which a container's mounts are checked\nmount /proc, or use another back end")
	}
	return nil
}

func (b Backend) guest() (string, error) { return b.Guest, nil }

func openHandle(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}

// unlinked notices a name that was removed, and then given to the same file again.
func (f *file) unlinked() bool {
	name, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(f.fd))
	return err != nil || name != f.path
}

func hostMounts() ([]mountinfo.Mount, error) { return mountinfo.Read() }

func landlockABI() int { return confine.LandlockABI() }

func socketCovers(p plan.Plan, abi int) ([]plan.Cover, error) { return hostsockets.Covers(p, abi) }

func hasIPv6() bool { return unix.Access("/proc/sys/net/ipv6/conf/all/disable_ipv6", unix.F_OK) == nil }

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
