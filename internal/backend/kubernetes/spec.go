package kubernetes

import (
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock/paddock/internal/guest"
	"github.com/paddock/paddock/internal/keeper"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

// A Pod's containers. Package keeper says what each does.
const (
	installContainer = "install"
	keeperContainer  = "keeper"
	sandboxContainer = "sandbox"
)

// helperMemory bounds each container but the sandbox's. The keeper holds a list of every file.
const helperMemory = 512 << 20

// guestEnv is for the guest, which is a Go program in an image that may have settings for its own.
func guestEnv() []corev1.EnvVar {
	return []corev1.EnvVar{{Name: "GOMAXPROCS", Value: "2"}, {Name: "GODEBUG"}}
}

// sandboxPod holds nothing that tells one sandbox from another with the same mount points.
func (c *Cluster) sandboxPod(l *layout, p *policy.Policy) *corev1.Pod {
	// The keeper's watch comes first, and keeps the files. The kubelet's eviction does not.
	var backstop uint64
	if limit := uint64(p.Limits.Disk.Value); limit > 0 {
		backstop = 2*min(limit, 1<<60) + 1<<30
	}
	pod := c.basePod(RoleSandbox, l, backstop)
	sandbox := &pod.Spec.Containers[1]
	sandbox.Image, sandbox.TerminationMessagePath = p.Isolation.RootImage(), keeper.Sealed(plan.Binary)
	switch p.Isolation.Container.Pull.Value {
	case "always":
		sandbox.ImagePullPolicy = corev1.PullAlways
	case "never":
		sandbox.ImagePullPolicy = corev1.PullNever
	}
	sandbox.Resources = resources(resource.MustParse(c.config.CPURequest), resource.MustParse(c.config.MemoryRequest), milliCPUs(p.Limits), int64(p.Limits.Memory.Value))
	if c.config.Network == NetworkCapture {
		// Only root starts with the capabilities that are added. The guest gives both up.
		security := sandbox.SecurityContext
		security.RunAsUser, security.RunAsGroup, security.RunAsNonRoot = new(int64(0)), new(int64(0)), new(false)
		security.Capabilities.Add = []corev1.Capability{"NET_ADMIN", "SETPCAP", "SETUID", "SETGID"}
	}
	return pod
}

// controlPod is like a sandbox's on the same node, but for the label that the NetworkPolicy selects.
func (c *Cluster) controlPod(node string) *corev1.Pod {
	l, _ := newLayout(plan.Plan{}) // there is nothing to refuse
	pod := c.basePod(RoleControl, l, 0)
	pod.Spec.NodeName = node
	return pod
}

// basePod passes the restricted level of Pod security. It spells out the API server's defaults, so
// that what admission has changed stands out.
func (c *Cluster) basePod(role string, l *layout, mostWritten uint64) *corev1.Pod {
	volumes := append([]corev1.Volume{emptyDir(runVolume, 0), emptyDir(keeperVolume, 0), emptyDir(givenVolume, 0), emptyDir(writtenVolume, mostWritten)}, l.tmpfs...)
	all := []corev1.VolumeMount{{Name: runVolume, MountPath: plan.RunDir}}
	for _, volume := range volumes[1:] {
		all = append(all, corev1.VolumeMount{Name: volume.Name, MountPath: volumesDir + volume.Name})
	}
	install := c.container(installContainer, all, keeper.InstallArgs(plan.Binary, l.dirs, l.files))
	install.Command = nil // the image's entry point
	uid, gid := policy.PodUser()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: c.config.Namespace, Annotations: c.config.Annotations,
			Labels: map[string]string{LabelInstallation: c.config.Installation, LabelOwner: c.owner, LabelRole: role},
		},
		Spec: corev1.PodSpec{
			Volumes: volumes, InitContainers: []corev1.Container{install},
			Containers: []corev1.Container{
				c.container(keeperContainer, all[:len(all)-len(l.tmpfs)], keeper.Args(keeperDir, c.config.Lease, c.config.StartTimeout)),
				c.container(sandboxContainer, l.mounts, []string{guest.RolePod}), // last, since it waits for the keeper
			},
			RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(30)),
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			DNSPolicy: corev1.DNSNone, DNSConfig: &corev1.PodDNSConfig{Nameservers: []string{"127.0.0.1"}}, Hostname: hostname(),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsUser: new(int64(uid)), RunAsGroup: new(int64(gid)), RunAsNonRoot: new(true),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				Sysctls:        []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"}},
			},
			OS: &corev1.PodOS{Name: corev1.Linux}, NodeSelector: c.config.NodeSelector, PriorityClassName: c.config.PriorityClass,
		},
	}
	maps.Copy(pod.Labels, c.config.Labels)
	if c.config.RuntimeClass != "" {
		pod.Spec.RuntimeClassName = &c.config.RuntimeClass
	}
	for _, name := range c.config.ImagePullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	for _, taint := range c.config.Tolerations {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration(taint))
	}
	return pod
}

// container runs the installed guest, with no privilege.
func (c *Cluster) container(name string, mounts []corev1.VolumeMount, args []string) corev1.Container {
	args = slices.Clone(args)
	for n, arg := range args {
		args[n] = strings.ReplaceAll(arg, "$", "$$") // the kubelet expands $(NAME)
	}
	return corev1.Container{
		Name: name, Image: c.config.GuestImage, ImagePullPolicy: corev1.PullIfNotPresent,
		Command: []string{plan.Binary}, Args: args, WorkingDir: "/", Env: guestEnv(), VolumeMounts: mounts,
		// A ResourceQuota on limits refuses a Pod in which any container lacks one.
		Resources:              resources(resource.MustParse("10m"), resource.MustParse("32Mi"), 1000, helperMemory),
		TerminationMessagePath: corev1.TerminationMessagePathDefault, TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

// resources sets no limit that is 0, and asks for no more than a limit allows.
func resources(cpu, memory resource.Quantity, mostMilliCPUs, mostMemory int64) corev1.ResourceRequirements {
	r := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory}, Limits: corev1.ResourceList{}}
	for name, most := range map[corev1.ResourceName]*resource.Quantity{
		corev1.ResourceCPU: resource.NewMilliQuantity(mostMilliCPUs, resource.DecimalSI), corev1.ResourceMemory: resource.NewQuantity(mostMemory, resource.BinarySI),
	} {
		if most.IsZero() {
			continue
		}
		if r.Limits[name] = *most; most.Cmp(r.Requests[name]) < 0 {
			r.Requests[name] = *most
		}
	}
	return r
}

func milliCPUs(l policy.Limits) int64 { return int64(math.Ceil(l.CPUs.Value * 1000)) }

// hostname is one that /etc/hosts names inside.
func hostname() string {
	if name, err := os.Hostname(); err == nil && len(validation.IsDNS1123Label(name)) == 0 {
		return name
	}
	return "localhost"
}
