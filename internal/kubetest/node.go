// Package kubetest lets a test use the real Kubernetes node that ./node starts:
//
//	go run ./internal/kubetest/node go test ./internal/...
//
// The node has no registry, no DNS and no kube-proxy. A Pod reaches other Pods, the API
// server's Service, and the tests' own loopback at HostAddress.
//
// Its network plugin ignores NetworkPolicy, except in a namespace with EnforceLabel. There the
// node's kernel drops a Pod's new connections in one direction if policies select the Pod for
// that direction and none of them has a rule. Any rule at all opens the direction fully.
package kubetest

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	// Variable names the directory of the node that is up.
	Variable = "PADDOCK_TEST_NODE"
	// HostAddress leads from a Pod to 127.0.0.1 of the tests' network namespace.
	HostAddress = "10.0.2.2"
	// ServiceAddress is that of the Service of the API server.
	ServiceAddress = "10.96.0.1"
	// EnforceLabel marks the namespaces whose policies are enforced.
	EnforceLabel = "paddock.test/enforce"
	// ShellAddress is where the node's machine takes scripts.
	ShellAddress = "127.0.0.1:2222"
	// Patience bounds a wait for the node, which is emulated.
	Patience = 8 * time.Minute
)

// Node is a node that is up, with its control plane.
type Node struct {
	// Dir holds its credentials, its logs and the files that it shares.
	Dir string
}

// Program returns the path of a program that .ci/kubernetes installs.
func Program(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("PADDOCK_TOOLS"), "/opt/paddock-ci"), "kubernetes", "bin", name)
}

// Open returns the node that this process runs beside.
func Open() (*Node, error) {
	dir := os.Getenv(Variable)
	if dir == "" {
		return nil, errors.New("needs the node that make test-kubernetes starts")
	}
	// Anywhere else, the node's ports would be some other program's.
	want, _ := os.ReadFile(filepath.Join(dir, "network"))
	if got, err := os.Readlink("/proc/self/ns/net"); err != nil || got != string(want) {
		return nil, fmt.Errorf("needs to run in the network namespace of the node in %s", dir)
	}
	return &Node{Dir: dir}, nil
}

// Use returns the node, and leaves the test out of a run that has none.
func Use(t testing.TB) *Node {
	t.Helper()
	if os.Getenv(Variable) == "" {
		t.Skip("left out of this pass: make test-kubernetes runs it")
	}
	n, err := Open()
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// Kubeconfig returns the path of an administrator's credentials.
func (n *Node) Kubeconfig() string { return filepath.Join(n.Dir, "kubeconfig") }

// Kubectl runs kubectl as the administrator, and returns its output.
func (n *Node) Kubectl(input string, args ...string) (string, error) {
	return n.run("kubectl", input, args)
}

// Helm runs helm as the administrator, and returns its output.
func (n *Node) Helm(input string, args ...string) (string, error) { return n.run("helm", input, args) }

func (n *Node) run(program, input string, args []string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(Program(program), args...)
	cmd.Env = []string{"HOME=" + filepath.Join(n.Dir, "home"), "KUBECONFIG=" + n.Kubeconfig()}
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

// Namespace makes a namespace with a new name. Its Pods are deleted after the test.
func (n *Node) Namespace(t testing.TB, enforced bool) string {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:8])
	if err := n.CreateNamespace(name, enforced); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _, err := n.Kubectl("", "delete", "namespace", name, "--wait=false"); err != nil {
			t.Error(err)
		}
	})
	return name
}

// CreateNamespace makes a namespace in which a Pod can be made at once.
func (n *Node) CreateNamespace(name string, enforced bool) error {
	_, err := n.Kubectl(fmt.Sprintf(`
{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %[1]q, "labels": {%[2]q: "%[3]t"}}}
{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": %[1]q}}
`, name, EnforceLabel, enforced), "apply", "--server-side", "--validate=false", "--filename=-")
	return err
}

// Shell runs a script as root on the node's machine, and returns what it printed.
func (n *Node) Shell(script string) (string, error) {
	const succeeded = "\nkubetest: done\n"
	conn, err := net.Dial("tcp", ShellAddress)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(Patience)); err != nil {
		return "", err
	}
	if _, err := fmt.Fprintf(conn, "(set -e\n%s\n) </dev/null 2>&1; [ $? = 0 ] && printf %q; exit\n", script, succeeded); err != nil {
		return "", err
	}
	data, err := io.ReadAll(conn)
	out, ok := strings.CutSuffix(string(data), succeeded)
	if !ok {
		return out, errors.Join(fmt.Errorf("on the node, %q failed\n%s", script, out), err)
	}
	return out, nil
}
