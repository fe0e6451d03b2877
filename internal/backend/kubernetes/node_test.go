package kubernetes

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/kubetest"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

const denyAll = `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny-all}
spec: {podSelector: {matchLabels: {paddock.role: sandbox}}, policyTypes: [Ingress, Egress]}
`

func proxied(c *Config) { c.Network = NetworkProxy }

// wantOnlyTheGateway has a server that a Pod could reach directly, and that the policy allows by name.
func (w *world) wantOnlyTheGateway(c *Cluster, toml string) *session {
	w.Helper()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(rw, "served")
	}))
	w.Cleanup(server.Close)
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	s := w.start(c, toml+"\nnetwork = {allow = ['allowed.test:"+port+"'], hosts = {'allowed.test' = '127.0.0.1'}}")
	s.want("wget -qO- http://allowed.test:"+port, "served")
	s.want("timeout 3 wget -Y off -qO- http://"+kubetest.HostAddress+":"+port+" 2>/dev/null", "")
	if n := requests.Load(); n != 1 {
		w.Errorf("the server has had %d requests, want only the one through the gateway", n)
	}
	return s
}

func TestNodeAPodIsClosedAndServesOneSandbox(t *testing.T) {
	w := newWorld(t, false)
	c := w.open(func(c *Config) { c.WarmPods = 1 })
	const limits = "limits = {cpus = 1.5, memory = '160M'}"
	first := w.wantOnlyTheGateway(c, limits)
	uid, _ := policy.PodUser()
	first.want("id -u; whoami; echo $USER; grep CapEff /proc/self/status", fmt.Sprint(uid, "\nagent\nagent\nCapEff:\t0000000000000000"))
	first.want("env | grep -c 'KUBERNETES\\|GOMAXPROCS'; find /run /var -name token 2>/dev/null", "0")
	first.want("cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/memory.max", "150000 100000\n167772160")
	first.want("for f in /new /etc/passwd /run/paddock/paddock /dev/termination-log; do (echo x >>$f) 2>/dev/null && echo $f; done", "")
	first.want("cat /run/paddock/.sealed/file", "cat: can't open '/run/paddock/.sealed/file': Permission denied")
	first.want("echo private-words | tee /workspace/mine /tmp/mine ~/mine", "private-words")
	if logs := w.kubectl("logs", first.pod, "--all-containers"); logs != "" {
		t.Errorf("the Pod's log holds %q", logs)
	}

	// A command lives through the loss of every connection.
	input, feed, err := os.Pipe()
	must(t, err)
	defer input.Close()
	go func() {
		defer feed.Close()
		_, _ = io.WriteString(feed, "before ")
		_, _ = first.run("until [ -e /tmp/begun ]; do sleep 0.1; done", nil)
		w.wire.cut(false)
		_, _ = io.WriteString(feed, "after")
	}()
	if got, err := first.run("touch /tmp/begun; cat", input); err != nil || got != "before after" {
		t.Errorf("got %q, %v", got, err)
	}

	var warm []string
	w.eventually("a warm Pod waits", func() bool {
		warm = slices.DeleteFunc(w.podsOf(c), func(name string) bool { return name == first.pod })
		return len(warm) == 1
	})
	_, _ = first.run("tail /dev/zero", nil)
	first.wantEnd("out of memory", "memory limit of")
	first.wantKept("mine")

	second := w.start(c, limits)
	if second.pod != warm[0] {
		t.Errorf("the sandbox has the Pod %s, want the warm one, %s", second.pod, warm[0])
	}
	second.want("find /workspace /tmp ~ -type f; touch /workspace/late", "")
	_, err = w.node.Kubectl(fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, second.pod),
		"create", "--raw", "/api/v1/namespaces/"+w.config.Namespace+"/pods/"+second.pod+"/eviction", "--filename=-")
	must(t, err)
	second.wantEnd("was evicted")
	second.wantKept("late")

	c.Close()
	if left := w.podsOf(c); len(left) > 0 {
		t.Errorf("these Pods are left: %v", left)
	}
}

func TestNodeARestrictedPodRunsOnlyWhileItsPolicyHolds(t *testing.T) {
	w := newWorld(t, true)
	w.kubectl("label", "namespace", w.config.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	w.apply(fmt.Sprintf("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: %s}, handler: other}", w.config.Namespace))
	c := w.open(proxied, func(c *Config) { c.RuntimeClass = c.Namespace })
	w.wantRefusal(c, "no NetworkPolicy", "add one")
	w.wantRefusal(w.open(), "violates PodSecurity", `kubernetes.network = "proxy"`)
	w.apply(denyAll)
	s := w.wantOnlyTheGateway(c, "")
	if got := w.kubectl("get", "pod", s.pod, "-o=jsonpath={.spec.runtimeClassName}"); got != w.config.Namespace {
		t.Errorf("the Pod has the RuntimeClass %q", got)
	}
	w.apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: dns}, spec: {policyTypes: [Egress], egress: [{ports: [{port: 53}]}]}}")
	s.wantEnd("the NetworkPolicy dns", "opens sandboxes")
	w.wantRefusal(c, "the NetworkPolicy dns")
}

func TestNodeAPolicyThatIsNotEnforcedIsFoundOut(t *testing.T) {
	w := newWorld(t, false)
	w.apply(denyAll)
	c := w.open(proxied)
	w.wantRefusal(c, "the NetworkPolicy is not enforced on the node localhost")
	w.eventually("no Pod is left", func() bool { return len(w.podsOf(c)) == 0 })
}

func TestNodeSilenceWithoutAControlProvesNothing(t *testing.T) {
	w := newWorld(t, true)
	w.apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: everyone}, spec: {policyTypes: [Ingress, Egress]}}")
	_, err := w.open(proxied).control(t.Context(), "localhost")
	wantError(t, err, "cannot prove that the NetworkPolicy holds", "paddock.role=control")
}

func TestNodeAPodThatIsCutOffEndsItselfAndIsDeleted(t *testing.T) {
	w := newWorld(t, false)
	c := w.open(func(c *Config) { c.Lease = 90 * time.Second })
	s := w.start(c, "")
	w.wire.cut(true)
	w.eventually("the Pod has ended", func() bool { return w.kubectl("get", "pod", s.pod, "-o=jsonpath={.status.phase}") == "Failed" })
	w.wire.cut(false)
	s.wantEnd("the link to the Pod", "could not be restored")
	w.eventually("the Pod has been deleted", func() bool { return w.kubectl("get", "pods", "-o=name") == "" })
}

func TestNodeOrphansAreCollectedAndNoOthers(t *testing.T) {
	w := newWorld(t, false)
	// No node takes these Pods, so none ends itself.
	waiting := func(installation string, lease time.Duration) (*Cluster, string) {
		c := w.open(func(c *Config) {
			c.Installation, c.orphanAfter, c.NodeSelector = installation, lease, map[string]string{"no": "node"}
		})
		l, err := newLayout(plan.Plan{})
		must(t, err)
		p, err := c.create(t.Context(), c.sandboxPod(l, policyOf(t, "image = 'none'")))
		must(t, err)
		return c, p.name
	}
	die := func(c *Cluster) {
		c.cancel()
		c.work.Wait()
	}
	_, live := waiting("ours", time.Hour)
	dead, orphan := waiting("ours", time.Second)
	stranger, strangers := waiting("theirs", time.Second)
	die(stranger)
	die(dead)
	w.kubectl("run", "users", "--image=none", "--labels=paddock.installation=ours", `--overrides={"spec": {"nodeSelector": {"no": "node"}}}`)

	collector := w.open(func(c *Config) { c.Installation, c.Lease = "ours", time.Second })
	w.eventually("the orphan has gone", func() bool { return !slices.Contains(w.podsOf(collector), orphan) })
	if got, want := w.podsOf(collector), []string{live, strangers, "users"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := w.kubectl("get", "leases", "-o=name"); strings.Contains(got, dead.owner) || !strings.Contains(got, stranger.owner) {
		t.Errorf("got the Leases %s", got)
	}
	// Renewing keeps a Lease, however long ago it was first seen.
	long := map[string]sighting{collector.owner: {"an older version", time.Now().Add(-24 * time.Hour)}}
	judge := w.open(func(c *Config) { c.Installation = "ours" })
	seen, err := judge.collect(t.Context(), long)
	if _, kept := seen[collector.owner]; err != nil || !kept {
		t.Errorf("a Lease that is being renewed was taken: %v", err)
	}
	// One that was only frozen carries on.
	must(t, dead.announce(t.Context()))
}

func TestNodeWhatAClusterRefusesIsExplained(t *testing.T) {
	w := newWorld(t, false)
	c := w.open()
	w.wantRefusal(w.open(func(c *Config) { c.GuestImage = "localhost:1/missing:1" }), "cannot pull the image localhost:1/missing:1", "kubernetes.guest_image")
	w.wantRefusal(w.open(func(c *Config) { c.RuntimeClass = "missing" }), `"missing" not found`, "kubernetes.runtime_class")
	huge := w.open(func(c *Config) { c.MemoryRequest, c.StartTimeout = "1Ti", 2*time.Second })
	w.eventually("the scheduler has had its say in time", func() bool {
		_, err := w.try(huge, "")
		wantError(t, err, "no node has taken")
		return strings.Contains(err.Error(), "Insufficient memory")
	})

	w.kubectl("create", "quota", "none", "--hard=pods=0")
	w.eventually("the quota is counted", func() bool { return w.kubectl("get", "quota", "none", "-o=jsonpath={.status.hard.pods}") == "0" })
	w.wantRefusal(c, "exceeded quota", "raise the ResourceQuota")
	if left := w.podsOf(c); len(left) > 0 {
		t.Errorf("these Pods are left: %v", left)
	}

	elsewhere := w.config
	elsewhere.Namespace = "default"
	_, err := Open(t.Context(), elsewhere)
	wantError(t, err, `cannot create resource "leases"`, "grant that in a Role")
	elsewhere.Kubeconfig, elsewhere.Namespace = w.node.Kubeconfig(), "missing"
	_, err = Open(t.Context(), elsewhere)
	wantError(t, err, "kubernetes.namespace")
}

func TestNodeAMissingRightToExecIsExplained(t *testing.T) {
	w := newWorld(t, false)
	w.apply(strings.Replace(rights, "pods/exec", "pods/log", 1))
	// The API server refuses before it looks at the Pod, so no node need take it.
	c := w.open(func(c *Config) { c.NodeSelector = map[string]string{"no": "node"} })
	p, err := c.create(t.Context(), c.controlPod(""))
	must(t, err)
	defer p.discard()
	ctx, cancel := context.WithTimeout(t.Context(), kubetest.Patience)
	defer cancel()
	wantError(t, (&booted{pod: p}).connect(ctx), `resource "pods/exec"`, "grant that in a Role")
	if ctx.Err() != nil {
		t.Error("the refusal was tried again until the time was up")
	}
}

func TestNodeAPodThatAWebhookHasChangedIsRefused(t *testing.T) {
	w := newWorld(t, false)
	var patch atomic.Value
	hook := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var review struct{ Request struct{ UID string } }
		_ = json.NewDecoder(r.Body).Decode(&review)
		_, _ = fmt.Fprintf(rw, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, "allowed": true, "patchType": "JSONPatch", "patch": %q}}`,
			review.Request.UID, base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `[{"op": "add", %s}]`, patch.Load())))
	}))
	defer hook.Close()
	w.apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: change.paddock.test
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  clientConfig: {url: %q, caBundle: %s}
`, w.config.Namespace, hook.URL, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw}))))
	defer w.kubectl("delete", "mutatingwebhookconfiguration", w.config.Namespace)

	// No node takes these Pods.
	c := w.open(func(c *Config) { c.NodeSelector = map[string]string{"no": "node"} })
	patch.Store(`"path": "/metadata/labels/seen", "value": "yes"`)
	w.eventually("a harmless change is accepted", func() bool {
		l, err := newLayout(plan.Plan{})
		must(t, err)
		p, err := c.create(t.Context(), c.sandboxPod(l, policyOf(t, "image = 'none'")))
		must(t, err)
		defer p.discard()
		now, _ := p.now()
		return now.Labels["seen"] == "yes" && now.Status.Phase == corev1.PodPending
	})
	for want, change := range map[string]string{
		"spec.containers[mesh]": `"path": "/spec/containers/-", "value": {"name": "mesh", "image": "none"}`,
		"spec.volumes[token]":   `"path": "/spec/volumes/-", "value": {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}`,
		"spec.hostPID":          `"path": "/spec/hostPID", "value": true`,
	} {
		patch.Store(change)
		w.wantRefusal(c, "the cluster has changed "+want, "exempt the namespace")
	}
	if left := w.podsOf(c); len(left) > 0 {
		t.Errorf("these Pods are left: %v", left)
	}
}
