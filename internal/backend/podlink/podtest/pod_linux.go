package podtest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/podlink"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/keeper"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/link/resume"
	"github.com/paddock/paddock/internal/mirror"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/volume"
)

// Backend is a backend.Backend. The host's system stands in for an image.
type Backend struct {
	// Restricted leaves the guest no capability, and the network open.
	Restricted bool
	// Lease is by default longer than any stall of a busy machine.
	Lease time.Duration

	t         testing.TB
	guest, ip string

	mu     sync.Mutex
	latest *Pod
}

// New skips the test on a machine that cannot make a Pod. guest is the paddock binary.
func New(t testing.TB, guest string) *Backend {
	t.Helper()
	ip, err := exec.LookPath("ip")
	if err != nil {
		ip = "/usr/sbin/ip"
	}
	try := exec.Command(ip, "-batch", "-")
	try.Stdin, try.SysProcAttr = strings.NewReader("link add eth0 type veth peer name pod\naddress add fd88::1/64 dev eth0\n"), namespaces()
	if out, err := try.CombinedOutput(); err != nil {
		t.Skipf("this needs iproute2, and user namespaces with veth and IPv6: %v: %s", err, out)
	}
	return &Backend{Lease: 2 * time.Minute, t: t, guest: guest, ip: ip}
}

func namespaces() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
}

// Name is not that of a real back end.
func (*Backend) Name() string { return "podtest" }

// Features has only the limit that the keeper applies.
func (*Backend) Features() backend.Features {
	return backend.Features{HostPaths: true, Covers: true, FixedMounts: true, Limits: backend.Limits{Disk: true}}
}

// Start takes the steps that package podlink lists.
func (b *Backend) Start(awaitPlan func() (plan.Plan, error)) (backend.Instance, error) {
	p, err := awaitPlan()
	if err != nil {
		return nil, err
	}
	pod, err := b.Boot(p)
	if err == nil && !b.Restricted {
		err = pod.CloseNetwork(context.Background())
	}
	if err == nil {
		_, err = pod.Enter(context.Background(), pod.Places, &pod.Want)
	}
	if err != nil {
		return nil, err
	}
	return pod, nil
}

// Latest returns the Pod that was made last.
func (b *Backend) Latest() *Pod {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.latest
}

// Pod is a backend.Instance. It ends with the test at the latest.
type Pod struct {
	*podlink.Pod
	// Places and Want are for Enter.
	Places []mirror.Place
	Want   link.Expect
	// Ended is closed when both containers have.
	Ended chan struct{}

	dir  string
	node *exec.Cmd

	mu       sync.Mutex
	execs    []*execution
	isolated bool
}

// Boot returns a Pod whose keeper answers.
func (b *Backend) Boot(p plan.Plan) (*Pod, error) {
	dir, err := os.MkdirTemp("", "pod")
	if err != nil {
		return nil, err
	}
	b.t.Cleanup(func() { _ = volume.RemoveTree(dir) })
	pod := &Pod{dir: dir, Ended: make(chan struct{}), Want: link.Expect{Umask: 0o022, Workspace: p.Workspace}}
	s := spec{Binary: dir + "/paddock", IP: b.ip, Keeper: keeper.Args(dir+"/keeper", b.Lease, time.Minute), Root: p}
	if !b.Restricted {
		s.Capabilities = 1<<unix.CAP_NET_ADMIN | 1<<unix.CAP_SETPCAP
	}
	dirs, files := pod.layOut(&s.Root)
	s.Root.Mounts = append(s.Root.Mounts, plan.Mount{Kind: plan.Bind, Path: plan.Binary, Source: s.Binary})
	if out, err := exec.Command(b.guest, keeper.InstallArgs(s.Binary, dirs, files)...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("install: %w: %s", err, out)
	}
	data, _ := json.Marshal(s) // it is text and numbers
	if err := os.WriteFile(dir+"/spec", data, 0o600); err != nil {
		return nil, err
	}
	pod.node = exec.Command("/proc/self/exe", role, "node", dir+"/spec")
	pod.node.Stderr, pod.node.SysProcAttr = b.t.Output(), namespaces()
	if _, err := pod.node.StdinPipe(); err != nil {
		return nil, err
	} else if err := pod.node.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = pod.node.Wait() // it has said why
		close(pod.Ended)
	}()
	b.t.Cleanup(pod.Lose)
	b.mu.Lock()
	b.latest = pod
	b.mu.Unlock()
	pod.Pod, err = podlink.Open(context.Background(), podlink.Config{Exec: pod.exec, Private: dir + "/keeper", Lease: b.Lease})
	return pod, err
}

// layOut puts copies in the place of all that is not the host's system.
func (pod *Pod) layOut(root *plan.Plan) (dirs, files []string) {
	copies := hostpath.Tree[string]{}
	root.Mounts = append([]plan.Mount{}, root.Mounts...)
	for n, m := range root.Mounts {
		place, points := mirror.Place{Mount: m}, []string{}
		if top, remote, inside := copies.Nearest(m.Path); inside {
			points = append(points, remote+m.Path[len(top):])
		}
		if m.Kind == plan.File || m.Kind == plan.Bind && m.Source != m.Path {
			place.Remote = pod.dir + "/copies/" + strconv.Itoa(n)
			points, copies[m.Path] = append(points, place.Remote), place.Remote
			root.Mounts[n] = plan.Mount{Kind: plan.Bind, Path: m.Path, Source: place.Remote, Writable: m.Writable}
			pod.Want.Mounts = append(pod.Want.Mounts, link.Mounted{Path: m.Path, Writable: m.Writable})
		}
		if info, err := os.Stat(m.Source); m.Kind == plan.Tmpfs || err == nil && info.IsDir() {
			dirs = append(dirs, points...)
		} else {
			files = append(files, points...)
		}
		pod.Places = append(pod.Places, place)
	}
	return dirs, files
}

// Restore has nothing to do.
func (*Pod) Restore([]plan.Cover) error { return nil }

// Explain knows nothing more.
func (pod *Pod) Explain(err error) error {
	pod.Stop()
	return err
}

// Lose kills the Pod, as the loss of its node does.
func (pod *Pod) Lose() {
	_ = pod.node.Process.Kill()
	<-pod.Ended
	pod.Cut()
}

// Evict sends each container a SIGTERM.
func (pod *Pod) Evict() { _ = pod.node.Process.Signal(unix.SIGTERM) }

// Cut kills every exec, and returns how many there have been since the last time.
func (pod *Pod) Cut() int {
	pod.mu.Lock()
	defer pod.mu.Unlock()
	execs := pod.execs
	for _, e := range execs {
		_ = e.cmd.Process.Kill()
	}
	pod.execs = nil
	return len(execs)
}

// Isolate is Cut, and lets no further exec through.
func (pod *Pod) Isolate() {
	pod.mu.Lock()
	pod.isolated = true
	pod.mu.Unlock()
	pod.Cut()
}

type execution struct {
	io.Reader
	io.Writer
	cmd     *exec.Cmd
	closing sync.Once
}

func (e *execution) Close() error {
	e.closing.Do(func() { _, _ = e.cmd.Process.Kill(), e.cmd.Wait() })
	return nil
}

func (pod *Pod) exec(_ context.Context, args []string) (io.ReadWriteCloser, error) {
	select {
	case <-pod.Ended:
		return nil, resume.ErrGone
	default:
	}
	pod.mu.Lock()
	defer pod.mu.Unlock()
	if pod.isolated {
		return nil, errors.New("the node cannot be reached")
	}
	e := &execution{cmd: exec.Command(pod.dir+"/paddock", args...)}
	var inErr, outErr error
	e.Writer, inErr = e.cmd.StdinPipe()
	e.Reader, outErr = e.cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, e.cmd.Start()); err != nil {
		return nil, err
	}
	pod.execs = append(pod.execs, e)
	return e, nil
}
