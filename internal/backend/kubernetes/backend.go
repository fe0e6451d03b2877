package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

// Backend is the kubernetes back end. Cluster.Backend makes one.
type Backend struct {
	backend.Config
	cluster *Cluster
}

// Name returns "kubernetes".
func (Backend) Name() string { return policy.BackendKubernetes }

// Features leaves out limits.pids: only a kubelet can set that, and for all of its Pods.
func (Backend) Features() backend.Features {
	return backend.Features{FixedMounts: true, Image: true, Limits: backend.Limits{CPUs: true, Memory: true, Disk: true}}
}

// Start takes a warm Pod, or makes one.
func (b Backend) Start(awaitPlan func() (plan.Plan, error)) (backend.Instance, error) {
	l, workspace, err := b.layOut(awaitPlan)
	if err != nil {
		return nil, err
	}
	return b.start(l, workspace)
}

// layOut refuses all that can be refused without a cluster.
func (b Backend) layOut(awaitPlan func() (plan.Plan, error)) (l *layout, workspace string, err error) {
	if b.Policy.Isolation.RootImage() == "" {
		return nil, "", errors.New("the kubernetes back end needs an image, since a Pod cannot see this machine's programs\nset sandbox.image, or image in the policy")
	}
	p, err := awaitPlan()
	if err == nil {
		l, err = newLayout(p)
	}
	return l, p.Workspace, err
}

func (b Backend) start(l *layout, workspace string) (*instance, error) {
	c, began := b.cluster, time.Now()
	want := shapeOf(c.sandboxPod(l, b.Policy))
	pod, warm, err := b.obtain(want)
	if err != nil {
		return nil, err
	}
	now, _ := pod.pod.now()
	// With the labels that admission has added. A large workspace is not held to the start's time.
	var hello *link.Hello
	if err = c.checkPolicies(b.Context(), now.Labels); err == nil {
		hello, err = pod.Enter(b.Context(), l.places, b.expect(l, workspace, now.Spec.RuntimeClassName != nil))
	}
	if err != nil {
		return nil, pod.fail(b.Context(), err)
	}
	c.pool.note(want)
	c.config.Log.Info("a sandbox has a Pod", "sandbox", b.Config.Name, "pod", now.Name, "node", now.Spec.NodeName, "warm", warm, "took", time.Since(began).Round(time.Millisecond))
	return &instance{booted: pod, env: imageEnv(hello.Env)}, nil
}

func (b Backend) obtain(want shape) (pod *booted, warm bool, err error) {
	c := b.cluster
	ctx, cancel := context.WithTimeout(b.Context(), c.config.StartTimeout)
	defer cancel()
	if pod, err = c.pool.take(ctx, want); pod != nil || err != nil {
		return pod, true, err
	}
	if err = c.checkPolicies(ctx, want.pod.Labels); err == nil {
		pod, err = c.boot(ctx, want.pod, b.Progress)
	}
	return pod, false, err
}

// expect leaves out the limits under a RuntimeClass. gVisor and Kata apply them outside the guest's kernel.
func (b Backend) expect(l *layout, workspace string, ownRuntime bool) *link.Expect {
	uid, gid := policy.PodUser()
	want := &link.Expect{UID: uint64(uid), GID: uint64(gid), Umask: 0o022, Workspace: workspace, Mounts: l.expected, Links: l.links}
	if !ownRuntime {
		want.MilliCPUs, want.Memory = uint64(milliCPUs(b.Policy.Limits)), uint64(b.Policy.Limits.Memory.Value)
	}
	return want
}

// imageEnv takes out of the guest's environment what the kubelet, the runtime and the spec have added.
func imageEnv(env []string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "KUBERNETES_SERVICE_") || strings.HasPrefix(name, "KUBERNETES_PORT") || name == "HOSTNAME" || name == "HOME" ||
			slices.ContainsFunc(guestEnv(), func(v corev1.EnvVar) bool { return v.Name == name })
	})
}

type instance struct {
	*booted
	env []string
}

var _ backend.Mirrored = (*instance)(nil)

func (i *instance) ImageEnv() []string { return i.env }

// Restore has nothing to do: a start with a cover has been refused, and the host's files are not inside.
func (*instance) Restore([]plan.Cover) error { return nil }

func (i *instance) Explain(err error) error {
	_, refused := errors.AsType[*link.Failed](err)
	i.broken.Store(!refused)
	if i.Stop(); refused {
		return fmt.Errorf("%w\ncheck the image and kubernetes.runtime_class", err)
	} else if i.cause == nil {
		return err
	}
	return fmt.Errorf("%w: %w", err, i.cause)
}
