package guest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/capture"
	"github.com/paddock/paddock/internal/confine"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/link/stream"
	"github.com/paddock/paddock/internal/text"
)

// KeeperSocket is where a Pod's guest finds the keeper. It connects twice: for its link, and for a
// lifeline that carries nothing, so that its end is seen however much waits on the link.
const KeeperSocket = "@paddock-keeper"

// keeperWait is how long the keeper's container may take to start after this one.
const keeperWait = 2 * time.Minute

const podAdvice = "check what the cluster's admission and its container runtime add to a Pod"

// runPod is PID 1 of the sandbox's container in a Pod.
func runPod() error {
	if os.Getpid() != 1 {
		return errors.New("the guest is not its container's first process\nthe Pod must not share a process namespace")
	}
	socket, err := reachKeeper()
	if err != nil {
		return err
	}
	lifeline, err := reachKeeper()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, lifeline)
		endAll()
		os.Exit(0)
	}()
	defer endAll()
	conn, closed := stream.Guest(socket), false
	for {
		frame, err := conn.Receive()
		if err != nil {
			return err
		}
		switch m := frame.Message.(type) {
		case *link.CloseNetwork:
			err = closeNetwork()
			closed = err == nil
			err = link.Answer(conn, frame.ID, err)
		case *link.Probe:
			err = conn.Send(frame.ID, probe(m))
		case *link.Expect:
			return Serve(conn, podPlace(frame.ID, m, closed))
		default:
			err = unexpected(frame)
		}
		if err != nil {
			return err
		}
	}
}

func reachKeeper() (net.Conn, error) {
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("unix", KeeperSocket)
		if err == nil {
			return conn, nil
		} else if time.Since(start) > keeperWait {
			return nil, fmt.Errorf("reach the Pod's keeper: %w", err)
		}
	}
}

// endAll comes before the exit, which closes the lifeline while other processes may still write.
func endAll() {
	for start := time.Now(); time.Since(start) < 5*time.Second; time.Sleep(time.Millisecond) {
		_ = unix.Kill(-1, unix.SIGKILL) // it fails if there is none
		if all, states, _ := processes(); !slices.ContainsFunc(all, func(pid int) bool { return states[pid] != 'Z' }) {
			return
		}
	}
}

func closeNetwork() error {
	err := capture.TakeDown()
	if err == nil {
		var name string
		if name, err = interfaceUp(); name != "" {
			err = fmt.Errorf("%s is still up", name)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot close the Pod's network: %w\nthe guest needs NET_ADMIN and a runtime that honours it; otherwise use network = \"proxy\"", err)
	}
	return nil
}

func podPlace(id uint32, want *link.Expect, closed bool) Place {
	place := Place{Prepare: func(conn link.Conn, awaitNetwork func() error) error {
		if err := preparePod(want, closed, awaitNetwork); err != nil {
			return errors.Join(err, link.Answer(conn, id, err))
		}
		return conn.Send(id, &link.Hello{Env: os.Environ(), Landlock: uint8(confine.LandlockABI())})
	}}
	if !closed {
		place.Network = func() (*capture.Network, error) { return capture.Proxy(errors.New("the Pod has no NET_ADMIN")) }
	}
	return place
}

func preparePod(want *link.Expect, closed bool, awaitNetwork func() error) error {
	if err := awaitNetwork(); err != nil {
		return err
	}
	// Again, since a Pod may have waited for long.
	if closed {
		if name, err := interfaceUp(); err != nil {
			return err
		} else if name != "" {
			return fmt.Errorf("the interface %s has come up since the Pod's network was closed\ncheck the cluster's network plug-in", name)
		}
	}
	if os.Getuid() != int(want.UID) || os.Getgid() != int(want.GID) {
		if err := becomeCaller(want); err != nil {
			return fmt.Errorf("become the user %d: %w\n%s", want.UID, err, podAdvice)
		}
	}
	if err := checkPod(want); err != nil {
		return err
	}
	unix.Umask(0o022)
	if err := makeLinks(want.Links); err != nil {
		return err
	}
	unix.Umask(int(want.Umask))
	if key := missingLimit(want, "/sys/fs/cgroup"); key != "" {
		return fmt.Errorf("the node has not applied %s\nremove the limit, or check the kubelet's cgroup settings", key)
	}
	return FindWorkspace(want.Workspace)
}

func checkPod(want *link.Expect) error {
	for _, dir := range []string{"/var/run/secrets", "/run/secrets"} {
		if _, err := os.Lstat(dir + "/kubernetes.io/serviceaccount/token"); err == nil {
			return fmt.Errorf("the Pod has been given a service account's token\n%s", podAdvice)
		}
	}
	for _, m := range slices.Concat([]link.Mounted{{Path: "/"}}, want.Mounts) {
		place, err := filepath.EvalSymlinks(m.Path)
		if err == nil {
			err = checkMount(place, m, false)
		}
		if err != nil {
			return fmt.Errorf("the Pod does not have %s as asked: %s\n%s", text.Escape(m.Path), text.Escape(err.Error()), podAdvice)
		}
	}
	return nil
}
