// Command node runs a command beside a real Kubernetes node:
//
//	node [-dir DIR] COMMAND...
//	node -guest PADDOCK        loads a guest into the node that is up, and prints the image's name
//
// The kubelet and containerd change sysctls and cgroups, so they run in an emulated machine.
// That, the control plane and the command share namespaces of their own, with only loopback,
// and all end together. The command finds the node through package kubetest, or KUBECONFIG.
//
// It needs a quiet host: with less than half a processor containerd misses deadlines that
// cannot be set, and no Pod starts.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/kubetest"
)

func main() {
	dir := flag.String("dir", "", "a new `directory` for the node's files and logs, which is then kept")
	guest := flag.String("guest", "", "a build of `paddock` to load")
	flag.Parse()
	var err error
	switch {
	case *guest != "":
		err = loadGuest(*guest)
	case flag.NArg() == 0:
		err = errors.New("name a command to run beside the node")
	case os.Getpid() == 1 && os.Getenv(kubetest.Variable) != "":
		err = inside(&kubetest.Node{Dir: os.Getenv(kubetest.Variable)}, flag.Args())
	default:
		err = outside(*dir, flag.Args())
	}
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.Exited() {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "node:", err)
		os.Exit(1)
	}
}

func loadGuest(paddock string) error {
	n, err := kubetest.Open()
	if err != nil {
		return err
	}
	image, err := n.LoadGuest(paddock)
	if err == nil {
		fmt.Println(image)
	}
	return err
}

// outside runs this program again as the first process of new namespaces.
func outside(dir string, command []string) (err error) {
	if err := lacks(); err != nil {
		return err
	}
	unix.Umask(0o022)
	if dir == "" {
		if dir, err = os.MkdirTemp("", "paddock-node-"); err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
	} else if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	// Pdeathsig goes by the thread that started the child.
	runtime.LockOSThread()
	cmd := exec.Command("/proc/self/exe", append([]string{"--"}, command...)...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), kubetest.Variable+"="+dir), os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, unix.SIGINT, unix.SIGTERM)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		<-interrupted
		_ = cmd.Process.Kill()
	}()
	return cmd.Wait()
}

func inside(n *kubetest.Node, command []string) error {
	began := time.Now()
	if err := start(n); err != nil {
		return fmt.Errorf("%s\n%s", err.Error(), endsOfLogs(n))
	}
	fmt.Fprintf(os.Stderr, "node: ready after %.0f s\n", time.Since(began).Seconds())
	// A PID namespace below this one lets a shell adopt the command's orphans.
	cmd := exec.Command("unshare", append([]string{"--pid", "--fork", "--mount-proc", "bash", "-c", `"$@"; exit`, "bash"}, command...)...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+n.Kubeconfig()), os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

func start(n *kubetest.Node) error {
	network, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return err
	}
	if err := errors.Join(
		unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""),
		unix.Mount("run", "/run", "tmpfs", 0, "mode=755"),
		run(findProgram("ip"), "link", "set", "lo", "up"),
		os.WriteFile(filepath.Join(n.Dir, "network"), []byte(network), 0o644),
		os.MkdirAll(machineDir(n), 0o755),
	); err != nil {
		return err
	}
	api, err := writeCredentials(n)
	if err != nil {
		return err
	}
	var both errgroup.Group
	both.Go(func() error { return startControlPlane(n, api) })
	both.Go(func() error {
		if err := startMachine(n); err != nil {
			return err
		}
		return loadImages(n)
	})
	if err := both.Wait(); err != nil {
		return err
	}
	if err := enforcePolicies(n, api); err != nil {
		return err
	}
	return awaitNode(api)
}
