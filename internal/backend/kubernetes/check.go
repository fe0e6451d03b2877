package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

const mostWarmPods = 64

// settled fills in the defaults, and refuses what cannot work.
func (c Config) settled() (Config, error) {
	c.Installation, c.Network = cmp.Or(c.Installation, "paddock"), cmp.Or(c.Network, NetworkCapture)
	c.CPURequest, c.MemoryRequest = cmp.Or(c.CPURequest, "100m"), cmp.Or(c.MemoryRequest, "256Mi")
	c.StartTimeout, c.Lease = cmp.Or(c.StartTimeout, 5*time.Minute), cmp.Or(c.Lease, 15*time.Second)
	// There is no hurry: by then the Pods have ended themselves, and hold no memory.
	c.orphanAfter = cmp.Or(c.orphanAfter, max(3*c.Lease, time.Minute))
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if err := cmp.Or(c.checkNames(), c.checkScheduling(), c.checkMetadata(), c.checkNetwork()); err != nil {
		return c, fmt.Errorf("kubernetes.%w", err)
	}
	if c.Network == NetworkProxy && c.ProbeAddress == "" {
		c.ProbeAddress = c.serviceAddress()
	}
	return c, nil
}

func (c Config) checkNames() error {
	switch {
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return errors.New(`namespace: must name the namespace for sandboxes' Pods, such as "paddock-sandboxes"`)
	case len(validation.IsDNS1123Label(c.Installation)) > 0:
		return errors.New("installation: must be at most 63 lower-case letters, digits and inner hyphens")
	case c.GuestImage == "" || strings.ContainsAny(c.GuestImage, " \t\n"):
		return errors.New("guest_image: must name an image that has paddock as its entry point; docs/helm.md says how to build it")
	case c.Context != "" && c.Kubeconfig == "":
		return errors.New("context: needs kubernetes.kubeconfig")
	case c.WarmPods < 0 || c.WarmPods > mostWarmPods:
		return fmt.Errorf("warm_pods: must be from 0 to %d", mostWarmPods)
	}
	return nil
}

func (c Config) checkScheduling() error {
	if amount, err := resource.ParseQuantity(c.CPURequest); err != nil || amount.Sign() < 0 {
		return errors.New(`cpu_request: must be a quantity such as "100m" or "2"`)
	}
	if amount, err := resource.ParseQuantity(c.MemoryRequest); err != nil || amount.Sign() < 0 || amount.Sign() > 0 && amount.Value() < 1<<20 {
		return errors.New(`memory_request: must be a quantity such as "256Mi" or "2Gi"`)
	}
	for _, taint := range c.Tolerations {
		t := toleration(taint)
		if len(validation.IsQualifiedName(t.Key)) > 0 || len(validation.IsValidLabelValue(t.Value)) > 0 ||
			!slices.Contains([]corev1.TaintEffect{"", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}, t.Effect) {
			return fmt.Errorf(`tolerations: %q is not a taint such as "sandboxes=only:NoSchedule"`, taint)
		}
	}
	return nil
}

func toleration(taint string) corev1.Toleration {
	pair, effect, _ := strings.Cut(taint, ":")
	key, value, hasValue := strings.Cut(pair, "=")
	t := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffect(effect)}
	if hasValue {
		t.Operator, t.Value = corev1.TolerationOpEqual, value
	}
	return t
}

func (c Config) checkMetadata() error {
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		if strings.HasPrefix(name, "paddock.") && !strings.Contains(name, "/") {
			return fmt.Errorf("labels: %q is Paddock's own; use another name", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Annotations)) {
		if addsNetwork(name) {
			return fmt.Errorf("annotations: %q would give sandboxes another network; remove it", name)
		}
	}
	return nil
}

func (c Config) checkNetwork() error {
	switch {
	case c.Network != NetworkCapture && c.Network != NetworkProxy:
		return fmt.Errorf("network: must be %s or %s", NetworkCapture, NetworkProxy)
	case c.ProbeAddress == "" && c.Network == NetworkProxy && c.serviceAddress() == "":
		return errors.New(`probe_address: is needed outside the cluster; give the address and port of kubectl get service kubernetes, such as "10.96.0.1:443"`)
	case c.ProbeAddress == "":
		return nil
	}
	// The second range holds AWS's metadata service.
	address, err := netip.ParseAddrPort(c.ProbeAddress)
	if err != nil || address.Port() == 0 || !address.Addr().IsPrivate() || netip.MustParsePrefix("fd00:ec2::/32").Contains(address.Addr().WithZone("")) {
		return errors.New(`probe_address: must be a private IP address of the cluster's own and a port, such as "10.96.0.1:443"`)
	}
	return nil
}

// serviceAddress is the API server's as Pods see it, if this process is in the cluster that it uses.
func (c Config) serviceAddress() string {
	address, err := netip.ParseAddrPort(net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")))
	if err != nil || c.Kubeconfig != "" || !address.Addr().IsGlobalUnicast() {
		return ""
	}
	return address.String()
}
