package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func policyOf(t *testing.T, toml string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse([]byte("backend = 'kubernetes'\n"+toml), "policy", "test.toml")
	must(t, err)
	return p
}

// offline is a Cluster that can only write specs.
func offline(t *testing.T) *Cluster {
	t.Helper()
	config, err := Config{Namespace: "sandboxes", GuestImage: "guest:1"}.settled()
	must(t, err)
	return &Cluster{config: config, owner: "paddock-owner"}
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]string{
		`"network": "proxy", "probe_address": "10.96.0.1:443", "tolerations": ["a=b:NoSchedule", "c"]`: "",
		`"namespace": ""`:                                   "kubernetes.namespace",
		`"namespace": "../x"`:                               "kubernetes.namespace",
		`"guest_image": ""`:                                 "kubernetes.guest_image",
		`"installation": "a,b"`:                             "kubernetes.installation",
		`"network": "open"`:                                 "kubernetes.network",
		`"network": "proxy"`:                                "kubernetes.probe_address: is needed",
		`"probe_address": "example.test:443"`:               "kubernetes.probe_address",
		`"probe_address": "192.0.2.1:443"`:                  "kubernetes.probe_address",
		`"probe_address": "169.254.0.1:80"`:                 "kubernetes.probe_address",
		`"probe_address": "[fd00:ec2::1]:80"`:               "kubernetes.probe_address",
		`"probe_address": "127.0.0.1:443"`:                  "kubernetes.probe_address",
		`"warm_pods": -1`:                                   "kubernetes.warm_pods",
		`"cpu_request": "lots"`:                             "kubernetes.cpu_request",
		`"memory_request": "256m"`:                          "kubernetes.memory_request",
		`"tolerations": [":NoSchedule"]`:                    "kubernetes.tolerations",
		`"tolerations": ["a:Never"]`:                        "kubernetes.tolerations",
		`"labels": {"paddock.role": "control"}`:             "kubernetes.labels",
		`"annotations": {"k8s.v1.cni.cncf.io/networks":""}`: "kubernetes.annotations",
	} {
		config, err := configFrom([]string{Variable + `={"kubeconfig": "file", "namespace": "sandboxes", "guest_image": "guest:1", ` + written + "}"})
		must(t, err)
		if _, err = config.settled(); want == "" {
			must(t, err)
		} else {
			wantError(t, err, want)
		}
	}
}

func TestRulesThatAPodCannotEnforceAreRefused(t *testing.T) {
	t.Parallel()
	must(t, backend.Check(Backend{}, policyOf(t, "image = 'debian'\nlimits = {cpus = 1, memory = '1G', disk = '1G'}")))
	for toml, want := range map[string]string{
		"limits.pids = 100":           "cannot enforce limits.pids",
		"files.read = ['/opt']":       "cannot enforce files.read",
		"files.write = ['/opt']":      "cannot enforce files.write",
		"files.hide = ['/opt']":       "cannot enforce files.hide",
		"files.readonly = ['/opt']":   "cannot enforce files.readonly",
		"user = 'root'":               "needs the vm back end",
		"image = 'file:/a/image.tar'": "only the vm back end",
	} {
		wantError(t, backend.Check(Backend{}, policyOf(t, toml)), want)
	}
	for _, toml := range []string{"", "image = 'host'"} {
		_, err := Backend{Config: backend.Config{Policy: policyOf(t, toml)}}.Start(nil)
		wantError(t, err, "needs an image")
	}
}

func TestPlansThatAPodCannotShowAreRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, ".env"), nil, 0o600))
	private := plan.Mount{Kind: plan.Bind, Path: "/workspace", Source: dir, Writable: true}
	_, err := newLayout(plan.Plan{Mounts: []plan.Mount{private}, Covers: []plan.Cover{{Kind: plan.Hide, Path: "/workspace/absent"}}})
	must(t, err)
	for want, p := range map[string]plan.Plan{
		"direct workspace":               {Workspace: dir + "/sub", Mounts: []plan.Mount{{Kind: plan.Bind, Path: dir, Source: dir, Writable: true}}},
		"cannot show the host's " + dir:  {Workspace: "/workspace", Mounts: []plan.Mount{private, {Kind: plan.Bind, Path: dir, Source: dir}}},
		"hide or guard /workspace/.env":  {Mounts: []plan.Mount{private}, Covers: []plan.Cover{{Kind: plan.Hide, Path: "/workspace/.env"}}},
		"from being executed":            {Mounts: []plan.Mount{{Kind: plan.Tmpfs, Path: "/scratch", NoExec: true}}},
		"no colon":                       {Mounts: []plan.Mount{{Kind: plan.Bind, Path: "/a:b", Source: dir}}},
		"symbolic link":                  {Mounts: []plan.Mount{{Kind: plan.Symlink, Path: "/a", Source: "b"}}},
		"neither a file nor a directory": {Mounts: []plan.Mount{{Kind: plan.Bind, Path: "/a", Source: os.DevNull}}},
	} {
		_, err := newLayout(p)
		wantError(t, err, want)
	}
}

func specFor(t *testing.T, content string, more ...plan.Mount) *corev1.Pod {
	t.Helper()
	l, err := newLayout(plan.Plan{Mounts: append([]plan.Mount{
		{Kind: plan.Tmpfs, Path: "/tmp", Size: 1 << 20},
		{Kind: plan.Bind, Path: "/workspace", Source: t.TempDir(), Writable: true},
		{Kind: plan.File, Path: "/etc/passwd", Data: []byte(content)},
		{Kind: plan.File, Path: plan.RunDir + "/" + content, Data: []byte(content)},
	}, more...)})
	must(t, err)
	return offline(t).sandboxPod(l, policyOf(t, "image = 'debian'\nlimits = {cpus = 0.5, memory = '128M'}"))
}

func TestASpecSaysNothingOfASandboxButItsMountPoints(t *testing.T) {
	t.Parallel()
	one := shapeOf(specFor(t, "first")).key
	if shapeOf(specFor(t, "second")).key != one {
		t.Error("two sandboxes that differ only in their content have different specs")
	}
	if shapeOf(specFor(t, "first", plan.Mount{Kind: plan.Bind, Path: "/workspace/repo", Source: t.TempDir()})).key == one {
		t.Error("another mount point has not changed the spec")
	}
}

func TestChangesByAdmission(t *testing.T) {
	t.Parallel()
	asked := specFor(t, "text")
	sandbox := func(p *corev1.Pod) *corev1.Container { return &p.Spec.Containers[1] }
	for want, change := range map[string]func(*corev1.Pod){
		"": func(p *corev1.Pod) {
			p.Labels["team"], p.Spec.NodeName, p.Spec.ServiceAccountName, p.Spec.RuntimeClassName = "a", "node", "default", new("gvisor")
			p.Spec.Tolerations, p.Spec.SecurityContext.SELinuxOptions = []corev1.Toleration{{Key: "a"}}, &corev1.SELinuxOptions{Level: "s0:c1,c2"}
			sandbox(p).Image = "mirror.test/debian"
			sandbox(p).Resources.Limits["cpu"], sandbox(p).Resources.Limits["ephemeral-storage"] = resource.MustParse("400m"), resource.MustParse("1Gi")
		},
		"the label paddock.role":                     func(p *corev1.Pod) { p.Labels[LabelRole] = RoleControl },
		"the annotation k8s.v1.cni.cncf.io/networks": func(p *corev1.Pod) { p.Annotations = map[string]string{"k8s.v1.cni.cncf.io/networks": "a"} },
		"spec.containers[mesh]": func(p *corev1.Pod) {
			p.Spec.Containers = slices.Insert(p.Spec.Containers, 0, corev1.Container{Name: "mesh"})
		},
		"spec.initContainers[mesh]": func(p *corev1.Pod) {
			p.Spec.InitContainers = append(p.Spec.InitContainers, corev1.Container{Name: "mesh"})
		},
		"spec.volumes[token]":                       func(p *corev1.Pod) { p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "token"}) },
		"spec.volumes[run].hostPath":                func(p *corev1.Pod) { p.Spec.Volumes[0].HostPath = &corev1.HostPathVolumeSource{Path: "/"} },
		"spec.hostNetwork":                          func(p *corev1.Pod) { p.Spec.HostNetwork = true },
		"spec.shareProcessNamespace":                func(p *corev1.Pod) { p.Spec.ShareProcessNamespace = new(true) },
		"spec.automountServiceAccountToken":         func(p *corev1.Pod) { p.Spec.AutomountServiceAccountToken = nil },
		"spec.restartPolicy":                        func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyAlways },
		"spec.securityContext.seLinuxOptions":       func(p *corev1.Pod) { p.Spec.SecurityContext.SELinuxOptions = &corev1.SELinuxOptions{Type: "spc_t"} },
		"spec.containers[sandbox].env[KEY]":         func(p *corev1.Pod) { sandbox(p).Env = append(sandbox(p).Env, corev1.EnvVar{Name: "KEY"}) },
		"spec.containers[sandbox].resources.limits": func(p *corev1.Pod) { sandbox(p).Resources.Limits["memory"] = resource.MustParse("1Gi") },
		"spec.containers[keeper].resources.limits": func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Limits["vendor.test/gpu"] = resource.MustParse("1")
		},

		"spec.containers[sandbox].volumeMounts[run].readOnly": func(p *corev1.Pod) { sandbox(p).VolumeMounts[0].ReadOnly = false },
		"spec.containers[sandbox].securityContext.privileged": func(p *corev1.Pod) { sandbox(p).SecurityContext.Privileged = new(true) },
	} {
		got := asked.DeepCopy()
		if change(got); changed(asked, got) != want {
			t.Errorf("got %q, want %q", changed(asked, got), want)
		}
	}
	strict := asked.DeepCopy()
	strict.Spec.RuntimeClassName = new("gvisor")
	if got := changed(strict, asked); got != "spec.runtimeClassName" {
		t.Errorf("a RuntimeClass that was dropped: got %q", got)
	}
}

func TestPoliciesAddUp(t *testing.T) {
	t.Parallel()
	const (
		ours    = `"podSelector": {"matchLabels": {"paddock.role": "sandbox"}}, `
		denyAll = `{` + ours + `"policyTypes": ["Ingress", "Egress"]}`
	)
	for specs, want := range map[string]string{
		denyAll: "",
		`{"policyTypes": ["Ingress"]}, {` + ours + `"policyTypes": ["Egress"]}`:                               "",
		denyAll + `, {"podSelector": {"matchLabels": {"a": "b"}}, "policyTypes": ["Egress"], "egress": [{}]}`: "",
		``: "denies sandboxes all Egress",
		`{"podSelector": {"matchLabels": {"a": "b"}}, "policyTypes": ["Ingress", "Egress"]}`:                                                         "denies sandboxes all Egress",
		`{` + ours + `"policyTypes": ["Egress"]}`:                                                                                                    "denies sandboxes all Ingress",
		denyAll + `, {"policyTypes": ["Egress"], "egress": [{"ports": [{"port": 53}]}]}`:                                                             "opens sandboxes",
		denyAll + `, {"podSelector": {"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}, "policyTypes": ["Ingress"], "ingress": [{}]}`: "opens sandboxes",
	} {
		var decoded []networkingv1.NetworkPolicySpec
		must(t, json.Unmarshal([]byte("["+specs+"]"), &decoded))
		var all []networkingv1.NetworkPolicy
		for _, spec := range decoded {
			all = append(all, networkingv1.NetworkPolicy{Spec: spec})
		}
		if err := deniesAll(all, "sandboxes", map[string]string{LabelRole: RoleSandbox}); want == "" {
			must(t, err)
		} else {
			wantError(t, err, want)
		}
	}
}

func TestThePoolFollowsRecentStarts(t *testing.T) {
	t.Parallel()
	for starts, want := range map[string]string{"": "", "a": "aaa", "aaaabcde": "aaa", "aaaabb": "aab", "abcde": "abc", "abbbbbb": "bbb"} {
		var recent []shape
		for _, name := range []byte(starts) {
			recent = append(recent, shape{key: [32]byte{name}})
		}
		got := ""
		for _, s := range apportion(recent, 3) {
			got += string(s.key[:1])
		}
		if got != want {
			t.Errorf("after %q: got %q, want %q", starts, got, want)
		}
	}
}

func TestAPodsEndIsExplained(t *testing.T) {
	t.Parallel()
	ended := func(name string, status int, reason string) string {
		return fmt.Sprintf(`{"name": %q, "state": {"terminated": {"exitCode": %d, "reason": %q}}}`, name, status, reason)
	}
	for status, want := range map[string]string{
		`"containerStatuses": [` + ended("keeper", 0, "Completed") + "," + ended("sandbox", 137, "Error") + "]":     "out of memory",
		`"containerStatuses": [` + ended("keeper", 0, "Completed") + "," + ended("sandbox", 0, "OOMKilled") + "]":   "sandbox of the Pod p has ended with status 0",
		`"containerStatuses": [` + ended("sandbox", 137, "ContainerStatusUnknown") + "]":                            "ContainerStatusUnknown",
		`"containerStatuses": [` + ended("keeper", 137, "OOMKilled") + "]":                                          "keep fewer files",
		`"initContainerStatuses": [` + ended("install", 128, "StartError") + "]":                                    "kubernetes.guest_image",
		`"reason": "Evicted", "message": "low on memory", "containerStatuses": [` + ended("sandbox", 137, "") + "]": "was evicted: low on memory",
		`"reason": "Evicted", "message": "Usage of EmptyDir volume \"written\" exceeds the limit \"3Gi\"."`:         "raise limits.disk",
		`"reason": "OutOfpods", "message": "full\u001b[2J"`:                                                         `OutOfpods: full\x1b[2J`,
	} {
		var pod corev1.Pod
		must(t, json.Unmarshal([]byte(`{"metadata": {"name": "p"}, "status": {`+status+"}}"), &pod))
		err := state{Pod: &pod}.whyEnded()
		if wantError(t, err, want); errors.Is(err, backend.ErrOutOfMemory) != (want == "out of memory") {
			t.Errorf("%v: is wrong about limits.memory", err)
		}
	}
}
