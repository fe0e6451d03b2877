package container

import (
	"fmt"
	"os"
	"strings"

	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// notRun is a start in which the guest never spoke.
type notRun struct {
	engine, image string
	// links are what the image holds, if it is the empty one.
	links map[string]string
	// ran is false if the start ended before the engine was asked to run.
	ran  bool
	said string
	// lacks is a file of the host's that the engine needed as a mount point.
	lacks string
}

func (n *notRun) Error() string {
	advice := "check that the engine runs on this machine and can reach its files, that paddock is built with CGO_ENABLED=0, and run paddock doctor"
	execFailed := strings.Contains(n.said, "exec "+plan.Binary) || strings.Contains(n.said, "exec user process")
	switch {
	case n.lacks != "":
		advice = fmt.Sprintf("the engine mounts a file over %s, which this machine lacks: make it with sudo touch %s, or name an image with --image",
			text.Escape(n.lacks), text.Shell(n.lacks))
	case n.engine == docker && execFailed && strings.Contains(n.said, "operation not permitted"):
		advice = "Docker from a snap fails like this, since AppArmor lets it start nothing under no-new-privileges: " +
			"install Docker from a package such as docker.io, or install Podman and set container.engine = \"podman\""
	}
	return fmt.Sprintf("%s cannot start the container: %s\n%s", n.engine, n.said, advice)
}

func (n *notRun) blamesCgroup() bool {
	return strings.Contains(n.said, "cgroup") || strings.Contains(n.said, "pids")
}

// missingMountPoint returns the host's file that an engine has complained of, if it is
// one that engines mount in every container, and is not there.
func (l *layout) missingMountPoint(said string) string {
	for _, path := range []string{"/etc/hostname", "/etc/hosts", "/etc/resolv.conf"} {
		if outer, onHost, inside := l.outer(path); inside && outer.owner == user && strings.Contains(said, path) {
			if _, err := os.Stat(onHost); absent(err) {
				return onHost
			}
		}
	}
	return ""
}

// lostGuard ends a container that would need another mount.
type lostGuard struct {
	path string
	// replaced is false for a path that had no guard.
	replaced bool
}

func (g *lostGuard) Error() string {
	if g.replaced {
		return text.Escape(g.path) + " was replaced on the host, which takes its guard off, and a container engine cannot put one back"
	}
	return text.Escape(g.path) + " needs a guard that it did not need at the start, and a container engine cannot add one"
}

// Advice says what to do next.
func (g *lostGuard) Advice() string {
	if g.replaced {
		return "your files are kept: check that one, then run again; --workspace git keeps the sandbox apart from changes to the checkout"
	}
	return "your files are kept: run again, and it is guarded from the start; if it is the sandbox's to use, as a new .env may be, add --unprotect " + text.Shell(g.path)
}
