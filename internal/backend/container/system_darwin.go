package container

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/mountinfo"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// The engine runs in a Linux machine of its own here, and shares the Mac's files with it.

func (b Backend) checkSystem() error {
	if !b.Features().Image {
		return errors.New("image = \"host\" needs a Linux host, since a container cannot run this system's programs\nname a Linux image with --image")
	}
	return nil
}

// guest finds the Linux build of the program beside it.
func (b Backend) guest() (string, error) {
	path := filepath.Join(filepath.Dir(b.Guest), "paddock-linux-"+runtime.GOARCH)
	found, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", fmt.Errorf("the container back end needs the Linux guest %s\nbuild it with make guests, and put it there", text.Escape(path))
	}
	return found, nil
}

func openHandle(path string) (int, error) {
	dir, err := unix.Open(filepath.Dir(path), unix.O_EVTONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW_ANY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(dir)
	return unix.Openat(dir, filepath.Base(path), unix.O_EVTONLY|unix.O_SYMLINK|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}

func (*file) unlinked() bool { return false }

// The engine's machine sees neither the Mac's mounts as such, nor its sockets.

func hostMounts() ([]mountinfo.Mount, error) { return nil, nil }

func landlockABI() int { return 0 }

func socketCovers(plan.Plan, int) ([]plan.Cover, error) { return nil, nil }

func hasIPv6() bool { return false }

func bootID() string { return "" }
