package podtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/confine"
	"github.com/paddock/paddock/internal/guest"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/rootfs"
)

// The node's addresses, which a Pod reaches unless its network is closed. It listens on Port, for
// TCP and UDP, and on no other.
const (
	Node4 = "10.88.0.1"
	Node6 = "fd88::1"
	Port  = "5353"
)

const role = "__podtest"

// spec is what the node is told, in a file.
type spec struct {
	Binary, IP   string
	Keeper       []string
	Root         plan.Plan
	Capabilities uint64
}

// Main comes first in TestMain. It does not return in a process that is a node or a container.
func Main() {
	if len(os.Args) != 4 || os.Args[1] != role {
		return
	}
	runtime.LockOSThread()
	var s spec
	data, err := os.ReadFile(os.Args[3])
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err == nil {
		err = map[string]func() error{"node": s.node, "keeper": s.keeper, "sandbox": s.sandbox}[os.Args[2]]()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, os.Args[2]+":", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// node returns when both containers have ended. It is a PID 1, so they also end with it.
func (s spec) node() error {
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1)) // the test has gone
		os.Exit(1)
	}()
	listener, err := net.Listen("tcp", ":"+Port)
	if err != nil {
		return err
	}
	defer listener.Close()
	datagrams, err := net.ListenPacket("udp", ":"+Port)
	if err != nil {
		return err
	}
	go func() {
		for buffer := make([]byte, 512); ; {
			if n, from, err := datagrams.ReadFrom(buffer); err == nil {
				_, _ = datagrams.WriteTo(buffer[:n], from)
			}
		}
	}()
	ip := func(script string) error {
		cmd := exec.Command(s.IP, "-batch", "-")
		cmd.Stdin, cmd.Stderr = strings.NewReader(strings.ReplaceAll(script, "; ", "\n")+"\n"), os.Stderr
		return cmd.Run()
	}
	// One thread moves to the Pod's network, and starts what runs there.
	wired, nodeWired, ended := make(chan error), make(chan struct{}), make(chan error)
	go func() {
		runtime.LockOSThread()
		err := unix.Unshare(unix.CLONE_NEWNET)
		if err == nil {
			err = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
		}
		if err == nil {
			err = ip("link set lo up; link add eth0 type veth peer name pod netns 1; link set eth0 up; address add 10.88.0.2/24 dev eth0; " +
				"address add fd88::2/64 dev eth0 nodad; route add default via " + Node4 + "; route add default via " + Node6)
		}
		wired <- err
		<-nodeWired
		ended <- containers()
	}()
	if err := <-wired; err != nil {
		return err
	} else if err := ip("link set lo up; link set pod up; address add " + Node4 + "/24 dev pod; address add " + Node6 + "/64 dev pod nodad"); err != nil {
		return err
	}
	close(nodeWired)
	return <-ended
}

func containers() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var all []*exec.Cmd
	for _, name := range []string{"keeper", "sandbox"} {
		cmd := exec.Command(self, role, name, os.Args[3])
		cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS}
		if err := cmd.Start(); err != nil {
			return err
		}
		all = append(all, cmd)
	}
	// As a kubelet does when it drains a node.
	evicted := make(chan os.Signal, 1)
	signal.Notify(evicted, unix.SIGTERM)
	go func() {
		<-evicted
		for _, cmd := range all {
			_ = cmd.Process.Signal(unix.SIGTERM)
		}
	}()
	return errors.Join(all[0].Wait(), all[1].Wait())
}

func (s spec) keeper() error {
	// With cgo, as under the race detector, dropping capabilities looks for the threads there.
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	return become(0, s.Binary, s.Keeper...)
}

func (s spec) sandbox() error {
	unix.Umask(0)
	root, err := rootfs.New()
	if err == nil {
		err = guest.EnterRoot(root, s.Root, func() error { return nil })
	}
	if err != nil {
		return err
	}
	return become(s.Capabilities, plan.Binary, guest.RolePod)
}

func become(capabilities uint64, program string, args ...string) error {
	if err := confine.DropCapabilities(capabilities); err != nil {
		return err
	}
	return unix.Exec(program, append([]string{program}, args...), []string{"GOMAXPROCS=2"})
}
