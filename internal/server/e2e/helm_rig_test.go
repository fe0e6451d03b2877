package e2e

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/kubetest"
	"github.com/paddock/paddock/internal/testkit"
)

const (
	chart       = "../../../deploy/helm/paddockd"
	dockerfiles = "../../../deploy/docker"

	// leastValues is all that the chart must be told.
	leastValues = `
image: localhost/paddockd:1
guestImage: localhost/paddock-guest:1
sandboxes: {image: "` + kubetest.HostImage + `"}
secrets: {database: database, masterKey: master, tls: tls}
config: {storage: {url: "s3://bucket/prefix"}}
`
)

// release is the chart in a namespace of a test's own.
type release struct {
	*kubetest.Node
	t                    *testing.T
	namespace, sandboxes string
}

func newRelease(t *testing.T) *release {
	t.Helper()
	node := kubetest.Use(t)
	t.Parallel()
	namespace := node.Namespace(t, false)
	return &release{node, t, namespace, namespace + "-sandboxes"}
}

// helm takes values as YAML, over leastValues.
func (r *release) helm(command, values string, flags ...string) (string, error) {
	least := filepath.Join(r.t.TempDir(), "values.yaml")
	must(r.t, os.WriteFile(least, []byte(leastValues), 0o600))
	return r.Helm(values, append([]string{command, "paddockd", chart, "--namespace", r.namespace, "--values", least, "--values=-"}, flags...)...)
}

func (r *release) install(values string) {
	r.t.Helper()
	r.t.Cleanup(func() {
		if _, err := r.Helm("", "uninstall", "paddockd", "--namespace", r.namespace, "--ignore-not-found"); err != nil {
			r.t.Error(err)
		}
	})
	_, err := r.helm("install", values)
	must(r.t, err)
}

func (r *release) kubectl(namespace string, args ...string) string {
	r.t.Helper()
	out, err := r.Kubectl("", append([]string{"--namespace", namespace}, args...)...)
	must(r.t, err)
	return strings.TrimSpace(out)
}

func (r *release) asServer() string { return "--as=system:serviceaccount:" + r.namespace + ":paddockd" }

func (r *release) secret(name string, data map[string]string) {
	r.t.Helper()
	secret, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": map[string]string{"name": name}, "stringData": data})
	must(r.t, err)
	_, err = r.Kubectl(string(secret), "--namespace", r.namespace, "create", "--validate=false", "--filename=-")
	must(r.t, err)
}

func (r *release) await(what string, holds func() bool) {
	r.t.Helper()
	testkit.Poll(r.t, 2*kubetest.Patience, time.Second, what, holds)
}

// kubeconfig returns one that has only the chart's service account.
func (r *release) kubeconfig() string {
	return fmt.Sprintf(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}], "clusters": %s, "users": [{"name": "u", "user": {"token": %q}}]}`,
		strings.Replace(r.kubectl("default", "config", "view", "--raw", "--output=jsonpath={.clusters}"), `"name":"test"`, `"name":"c"`, 1),
		r.kubectl(r.namespace, "create", "token", "paddockd", "--duration=2h"))
}

// forward returns a plain URL that leads to the release's Service, which must speak TLS.
func (r *release) forward(trust *tls.Config) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), kubetest.Program("kubectl"), "--namespace", r.namespace, "port-forward", "--address=127.0.0.1", "service/paddockd", ":7420")
	cmd.Env = []string{"HOME=" + r.t.TempDir(), "KUBECONFIG=" + r.Kubeconfig()}
	out, err := cmd.StdoutPipe()
	must(r.t, err)
	must(r.t, cmd.Start())
	r.t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	line, err := bufio.NewReader(out).ReadString('\n')
	must(r.t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)})
	// One connection serves all, since kubectl gives up when any is reset.
	proxy.Transport = &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true}
	front := httptest.NewServer(proxy)
	r.t.Cleanup(front.Close)
	return front.URL
}

// build builds deploy/docker's two images with Podman, and loads them. In place of the
// server's base, which is in a registry, there is one with only CA certificates.
func (r *release) build() (server, guest string) {
	r.t.Helper()
	dir := r.t.TempDir()
	certificates, err := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
	must(r.t, err)
	var base bytes.Buffer
	archive := tar.NewWriter(&base)
	must(r.t, archive.WriteHeader(&tar.Header{Name: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644, Size: int64(len(certificates))}))
	_, err = archive.Write(certificates)
	must(r.t, errors.Join(err, archive.Close()))
	from, err := filepath.Abs(dockerfiles)
	must(r.t, err)

	// With mounts of its own, Podman leaves nothing on the machine.
	cmd := exec.Command("unshare", "--mount", "--net", "sh", "-ec", `
		for dir in /run /dev/shm /var/lib; do mount -t tmpfs own $dir; done
		podman() { command podman --root "$PWD/store" --storage-driver vfs --runtime runc --cgroup-manager cgroupfs --events-backend none --network-config-dir /run/cni "$@"; }
		mkdir bin; cp "$2" bin/paddock; cp "$3" bin/paddockd
		podman import - localhost/base
		for name in paddockd guest; do
			podman build --pull-never --layers=false --build-arg BASE=localhost/base --file "$1/$name.Dockerfile" --tag $name bin
			podman image inspect --format '{{json .Config}}' $name >$name.json
			cp -a "$(podman image mount $name)" $name
		done`, "sh", from, binaries.Paddock, binaries.Paddockd)
	cmd.Dir, cmd.Env, cmd.Stdin = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=/usr/sbin:/usr/bin"}, &base
	if out, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("podman: %v\n%s", err, out)
	}
	title := func(name string) string { return "localhost/" + name + ":" + r.namespace }
	images := map[string]kubetest.Image{}
	for _, name := range []string{"paddockd", "guest"} {
		layer, err := r.AddLayer(map[string]string{"/": filepath.Join(dir, name)})
		must(r.t, err)
		config, err := os.ReadFile(filepath.Join(dir, name+".json"))
		image := kubetest.Image{Layers: []string{layer}}
		must(r.t, errors.Join(err, json.Unmarshal(config, &image.Config)))
		images[title(name)] = image
	}
	must(r.t, r.Load(images))
	return title("paddockd"), title("guest")
}
