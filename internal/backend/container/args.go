package container

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/guest"
	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// maxPids is the most that the kernel has, and that a cgroup takes.
const maxPids = 1 << 22

// runArgs spells out even what is the default, since the user's configuration of the
// engine and the image can change a default.
func (b Backend) runArgs(e *engine, l *layout, image string, want *link.Expect) ([]string, error) {
	args := []string{
		"run", "--rm", "--interactive", "--pull=never", "--name=paddock-" + l.stage.id(), "--label=paddock.name=" + b.Config.Name,
		// The link is on the standard streams, so nothing may log them or act on them.
		"--log-driver=none", "--sig-proxy=false", "--stop-timeout=0", "--init=false", "--no-healthcheck",
		"--network=none", "--ipc=private", "--cgroupns=private", "--read-only", "--security-opt=no-new-privileges",
		// Otherwise SELinux would need the user's files relabelled.
		"--security-opt=label=disable",
		"--cap-drop=ALL", "--cap-add=NET_ADMIN", "--cap-add=SETPCAP", "--cap-add=SETUID", "--cap-add=SETGID",
		"--sysctl=net.ipv4.ip_unprivileged_port_start=0", "--hostname=" + hostname(),
		"--user=0:0", "--workdir=/", "--entrypoint=" + plan.Binary,
		// The guest is a Go program, and an image may have settings for its own.
		"--env=GOMAXPROCS=2", "--env=GODEBUG=",
	}
	for _, label := range l.stage.labels() {
		args = append(args, "--label="+label)
	}
	if hasIPv6() {
		args = append(args, "--sysctl=net.ipv6.conf.all.disable_ipv6=0") // Docker turns it off, even on loopback
	}
	if e.kind == podman {
		args = append(args, "--detach-keys=", "--read-only-tmpfs=false", "--image-volume=ignore", "--systemd=false",
			"--http-proxy=false", "--env-host=false", "--passwd=false", "--no-hosts", "--pid=private", "--uts=private", "--tz=")
	}
	if e.kind == podman && os.Geteuid() != 0 {
		args = append(args, "--userns=keep-id")
	} else {
		args = append(args, "--userns=host") // the files are the caller's only under the caller's ID
	}
	args = append(args, limitArgs(e, want)...)
	for _, path := range l.paths() {
		arg, err := mountArg(e.kind, path, l.mounts[path])
		if err != nil {
			return nil, err
		}
		args = append(args, arg)
	}
	return append(args, image, guest.RoleContainer), nil
}

// hostname is the host's, which /etc/hosts names inside.
func hostname() string {
	if name, err := os.Hostname(); err == nil && name != "" && len(name) <= 64 {
		return name
	}
	return "localhost"
}

func limitArgs(e *engine, want *link.Expect) (args []string) {
	if want.MilliCPUs > 0 {
		// Not --cpus, with which Docker refuses more than the machine has.
		args = append(args, "--cpu-period=100000", fmt.Sprint("--cpu-quota=", want.MilliCPUs*100))
	}
	if want.Memory > 0 {
		args = append(args, fmt.Sprint("--memory=", want.Memory), fmt.Sprint("--memory-swap=", want.Memory))
	}
	switch {
	case want.Tasks > 0:
		args = append(args, fmt.Sprint("--pids-limit=", want.Tasks))
	case e.kind == podman && !e.noCgroup:
		// This lifts Podman's own. Some of its versions and runtimes take 0 and -1 for one process.
		args = append(args, fmt.Sprint("--pids-limit=", maxPids))
	}
	return args
}

func mountArg(kind, path string, m mount) (string, error) {
	for _, p := range []string{path, m.source} {
		if why := unspeakable(p, m.owner == tmpfs); why != "" {
			return "", fmt.Errorf("cannot give %s the path %s: it %s\nrename it, or use the native back end", kind, text.Escape(p), why)
		}
	}
	if m.owner == tmpfs {
		return tmpfsArg(kind, path, m), nil
	}
	// Unlike --volume, --mount creates no missing source. Its value is a line of CSV.
	quote := func(field string) string { return `"` + strings.ReplaceAll(field, `"`, `""`) + `"` }
	fields := []string{"type=bind", quote("source=" + m.source), quote("target=" + path)}
	if !m.writable {
		fields = append(fields, "readonly")
	}
	switch {
	case kind == podman && m.noExec:
		fields = append(fields, "nosuid", "nodev", "noexec")
	case kind == podman:
		fields = append(fields, "nosuid", "nodev")
	case m.noExec:
		return "", fmt.Errorf("docker cannot keep the files in %s from being executed\nallow it in the mount's rule, or use Podman or the native back end", text.Escape(path))
	}
	return "--mount=" + strings.Join(fields, ","), nil
}

func tmpfsArg(kind, path string, m mount) string {
	options := []string{"rw", "exec", "nosuid", "nodev", "mode=1777"}
	if !m.writable {
		options[0] = "ro"
	}
	if m.noExec {
		options[1] = "noexec"
	}
	if m.size > 0 {
		options = append(options, "size="+strconv.FormatUint(m.size, 10))
	}
	if kind == podman {
		options = append(options, "notmpcopyup")
	}
	return "--tmpfs=" + path + ":" + strings.Join(options, ",")
}

// unspeakable says why an engine would take a path for another, if it would.
func unspeakable(path string, isTmpfs bool) string {
	switch {
	case !utf8.ValidString(path):
		return "is not UTF-8"
	case strings.Contains(path, "\r"):
		return "holds a carriage return"
	case strings.TrimSpace(path) != path:
		return "ends in white space"
	case isTmpfs && strings.Contains(path, ":"):
		return "holds a colon"
	}
	return ""
}

// expect lists for the guest what the engine is asked for.
func (b Backend) expect(l *layout, workspace string) *link.Expect {
	limits := b.Policy.Limits
	want := &link.Expect{
		UID: uint64(os.Geteuid()), GID: uint64(os.Getegid()), Umask: umask(), BootID: bootID(), Workspace: workspace,
		MilliCPUs: uint64(math.Round(limits.CPUs.Value * 1000)), Memory: uint64(limits.Memory.Value), Tasks: uint64(backend.Tasks(limits)),
	}
	groups, _ := os.Getgroups() // with none, commands may do less
	for _, group := range groups {
		want.Groups = append(want.Groups, uint64(group))
	}
	for _, path := range l.paths() {
		m := l.mounts[path]
		want.Mounts = append(want.Mounts, link.Mounted{
			Path: path, Tmpfs: m.owner == tmpfs, Writable: m.writable, NoExec: m.noExec, Own: m.owner == tmpfs || m.owner == staged,
			Device: m.device, Inode: m.inode, Size: m.size,
		})
	}
	for path, target := range l.tmpfsLinks {
		want.Links = append(want.Links, link.Symlink{Path: path, Target: target})
	}
	return want
}

func umask() uint16 {
	if mask, known := hostfile.Umask(); known {
		return mask
	}
	return 0o022
}
