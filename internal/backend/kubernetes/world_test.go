package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/kubetest"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/sandbox"
	hoststate "github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/internal/view"
)

// rights are those that the package's comment lists.
const rights = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: paddockd}
rules:
- {apiGroups: [""], resources: [pods], verbs: [create, list, watch, delete]}
- {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, list, update, delete]}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: paddockd}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: paddockd}
subjects: [{kind: ServiceAccount, name: default}]
`

var guestImage = sync.OnceValues(func() (string, error) {
	node, err := kubetest.Open()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "guest")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the node has a copy
	binary, err := testkit.Program(dir, "paddock")
	if err != nil {
		return "", err
	}
	return node.LoadGuest(binary)
})

// world is a namespace on the real node, and an account that has only the rights.
type world struct {
	*testing.T
	node   *kubetest.Node
	config Config
	// wire lies between the back end and the API server.
	wire *wire
}

func newWorld(t *testing.T, enforced bool) *world {
	t.Helper()
	w := &world{T: t, node: kubetest.Use(t)}
	t.Parallel()
	image, err := guestImage()
	must(t, err)
	w.config = Config{
		Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), Namespace: w.node.Namespace(t, enforced), GuestImage: image,
		ProbeAddress: kubetest.ServiceAddress + ":443", CPURequest: "1m", MemoryRequest: "16Mi",
		StartTimeout: kubetest.Patience, Lease: 5 * time.Minute, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	w.apply(rights)
	file, err := clientcmd.LoadFromFile(w.node.Kubeconfig())
	must(t, err)
	must(t, clientcmd.ResolveLocalPaths(file))
	current := file.Contexts[file.CurrentContext]
	w.wire = newWire(t, strings.TrimPrefix(file.Clusters[current.Cluster].Server, "https://"))
	file.Clusters[current.Cluster].Server = "https://" + w.wire.listener.Addr().String()
	file.AuthInfos[current.AuthInfo] = &clientcmdapi.AuthInfo{Token: w.kubectl("create", "token", "default", "--duration=2h")}
	must(t, clientcmd.WriteToFile(*file, w.config.Kubeconfig))
	return w
}

func (w *world) kubectl(args ...string) string {
	w.Helper()
	out, err := w.node.Kubectl("", append([]string{"--namespace", w.config.Namespace}, args...)...)
	must(w.T, err)
	return strings.TrimSpace(out)
}

func (w *world) apply(manifest string) {
	w.Helper()
	_, err := w.node.Kubectl(manifest, "--namespace", w.config.Namespace, "apply", "--server-side", "--validate=false", "--filename=-")
	must(w.T, err)
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	testkit.Poll(w, kubetest.Patience, 250*time.Millisecond, what, holds)
}

// open changes only its own copy of the world's config.
func (w *world) open(changes ...func(*Config)) *Cluster {
	w.Helper()
	config := w.config
	for _, change := range changes {
		change(&config)
	}
	var c *Cluster
	var err error
	w.eventually("the API server knows of the Role", func() bool {
		c, err = Open(w.Context(), config)
		return !refusedWith(err, 403)
	})
	must(w.T, err)
	w.Cleanup(c.Close)
	return c
}

// podsOf lists the names of the Pods that are not on their way out.
func (w *world) podsOf(c *Cluster) (names []string) {
	w.Helper()
	var found struct {
		Items []struct {
			Metadata struct{ Name, DeletionTimestamp string }
		}
	}
	must(w.T, c.client.list(w.Context(), pods, "", &found))
	for _, item := range found.Items {
		if item.Metadata.DeletionTimestamp == "" {
			names = append(names, item.Metadata.Name)
		}
	}
	return names
}

// session is a sandbox such as paddockd makes.
type session struct {
	*sandbox.Sandbox
	t              *testing.T
	workspace, pod string
}

// naming learns which Pod a sandbox has got.
type naming struct {
	backend.Backend
	pod *string
}

func (n naming) Start(awaitPlan func() (plan.Plan, error)) (backend.Instance, error) {
	i, err := n.Backend.Start(awaitPlan)
	if err == nil {
		*n.pod = i.(*instance).pod.name
	}
	return i, err
}

func (w *world) try(c *Cluster, toml string) (*session, error) {
	w.Helper()
	toml = fmt.Sprintf("image = %q\n%s", kubetest.BusyboxImage, toml)
	s, p, own := &session{t: w.T, workspace: w.TempDir()}, policyOf(w.T, toml), w.TempDir()
	mounts := []plan.Mount{
		{Kind: plan.Tmpfs, Path: "/tmp", Size: 8 << 20},
		{Kind: plan.Bind, Path: view.TenantWorkspace, Source: s.workspace, Writable: true, Private: true},
		{Kind: plan.Bind, Path: view.TenantHome, Source: w.TempDir(), Writable: true, Private: true},
	}
	b := c.Backend(backend.Config{Policy: p, Name: "test", Progress: func(news string) { w.Log(news) }})
	var err error
	s.Sandbox, err = sandbox.Start(naming{b, &s.pod}, sandbox.Config{
		Config: view.Config{Tenant: &view.Tenant{Mounts: mounts, State: own, Cache: own}, Policy: p, Workspace: view.TenantWorkspace, Name: "test"},
		Dirs:   hoststate.Dirs{State: own},
	})
	if err == nil {
		w.Cleanup(s.Close)
	}
	return s, err
}

func (w *world) start(c *Cluster, toml string) *session {
	w.Helper()
	s, err := w.try(c, toml)
	must(w.T, err)
	return s
}

func (w *world) wantRefusal(c *Cluster, parts ...string) {
	w.Helper()
	_, err := w.try(c, "")
	wantError(w.T, err, parts...)
	w.Logf("refused: %v", err)
}

// run returns what a script has printed, whatever its status. input may be nil.
func (s *session) run(script string, input *os.File) (string, error) {
	output, theirs, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer output.Close()
	cmd, m := s.Command(), &link.Exec{Args: []string{"/bin/sh", "-c", "exec 2>&1; " + script}, Streams: [3]link.Stream{link.Null, link.Attached, link.Null}}
	if input == nil {
		err = cmd.Start(m, theirs)
	} else {
		m.Streams[0] = link.Attached
		err = cmd.Start(m, input, theirs)
	}
	if err := errors.Join(err, theirs.Close()); err != nil {
		return "", err
	}
	printed, readErr := io.ReadAll(output)
	_, err = cmd.Wait()
	return strings.TrimSpace(string(printed)), cmp.Or(err, readErr)
}

func (s *session) want(script, want string) {
	s.t.Helper()
	got, err := s.run(script, nil)
	if err != nil {
		s.t.Fatalf("%s: %v", script, s.Explain(err))
	} else if got != want {
		s.t.Errorf("%s\ngot  %q\nwant %q", script, got, want)
	}
}

// wantEnd waits for the sandbox to end, and checks the account of that.
func (s *session) wantEnd(parts ...string) {
	s.t.Helper()
	select {
	case <-s.Link().Done():
	case <-time.After(kubetest.Patience):
		s.t.Fatal("the sandbox has not ended")
	}
	err := s.Explain(link.ErrClosed)
	wantError(s.t, err, parts...)
	s.t.Logf("ended: %v", err)
}

func (s *session) wantKept(name string) {
	s.t.Helper()
	if _, err := os.Stat(filepath.Join(s.workspace, name)); err != nil {
		s.t.Errorf("the sandbox's file has not reached the host: %v", err)
	}
}

// wire is a TCP relay that can be cut.
type wire struct {
	listener net.Listener
	mu       sync.Mutex
	down     bool
	open     []net.Conn
}

func newWire(t *testing.T, target string) *wire {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	w := &wire{listener: listener}
	t.Cleanup(func() {
		_ = listener.Close()
		w.cut(true)
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			w.join(near, target)
		}
	}()
	return w
}

func (w *wire) join(near net.Conn, target string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var far net.Conn
	if !w.down {
		far, _ = net.Dial("tcp", target)
	}
	if far == nil {
		_ = near.Close()
		return
	}
	w.open = append(w.open, near, far)
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			_ = ends[0].Close()
		}()
	}
}

// cut drops every connection, and says whether new ones are dropped too.
func (w *wire) cut(stayDown bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, conn := range w.open {
		_ = conn.Close()
	}
	w.down, w.open = stayDown, nil
}
