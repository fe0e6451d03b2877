package kubernetes

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/paddock/paddock/internal/text"
)

// checkAdmitted refuses a Pod that the cluster has changed, unless the change is known to be
// harmless. A webhook that adds a mesh's proxy or a cloud's token knows nothing of strangers' code.
func (c *Cluster) checkAdmitted(asked, got *corev1.Pod) error {
	if change := changed(asked, got); change != "" {
		return fmt.Errorf("the cluster has changed %s in the Pod %s, so it cannot be a sandbox\n"+
			"exempt the namespace %s from the admission webhook or policy that does this; kubernetes.labels and kubernetes.annotations may turn it off",
			text.Escape(change), got.Name, c.config.Namespace)
	}
	return nil
}

// changed names the first change that matters, or returns "".
func changed(asked, got *corev1.Pod) string {
	for _, label := range []string{LabelInstallation, LabelOwner, LabelRole} {
		if got.Labels[label] != asked.Labels[label] {
			return "the label " + label
		}
	}
	for _, name := range slices.Sorted(maps.Keys(got.Annotations)) {
		if addsNetwork(name) {
			return "the annotation " + name
		}
	}
	spec := got.Spec.DeepCopy()
	forgivePod(&asked.Spec, spec)
	return difference("spec", reflect.ValueOf(asked.Spec), reflect.ValueOf(*spec))
}

// addsNetwork is true for the annotations of Multus, to whose interfaces no NetworkPolicy applies.
func addsNetwork(annotation string) bool {
	return annotation == "k8s.v1.cni.cncf.io/networks" || annotation == "v1.multus-cni.io/default-network"
}

// forgivePod undoes in got what is the cluster's to choose: where and when the Pod runs, and more confinement.
func forgivePod(asked, got *corev1.PodSpec) {
	got.NodeSelector, got.Affinity, got.Tolerations, got.TopologySpreadConstraints = asked.NodeSelector, asked.Affinity, asked.Tolerations, nil
	got.SchedulerName, got.SchedulingGates, got.SchedulingGroup, got.ReadinessGates, got.Overhead = "", nil, nil, nil, nil
	got.PriorityClassName, got.Priority, got.PreemptionPolicy = asked.PriorityClassName, nil, nil
	got.ActiveDeadlineSeconds, got.TerminationGracePeriodSeconds = asked.ActiveDeadlineSeconds, asked.TerminationGracePeriodSeconds
	got.ImagePullSecrets, got.DNSConfig = asked.ImagePullSecrets, asked.DNSConfig
	got.ServiceAccountName, got.DeprecatedServiceAccount = "", "" // its token would be a volume
	if asked.NodeName == "" {
		got.NodeName = ""
	}
	if asked.RuntimeClassName == nil {
		got.RuntimeClassName = nil
	}
	got.HostUsers = nil // true is the default
	if security := got.SecurityContext; security != nil {
		security.SELinuxOptions = withoutLevel(security.SELinuxOptions)
	}
	for n := range min(len(asked.InitContainers), len(got.InitContainers)) {
		forgiveContainer(&asked.InitContainers[n], &got.InitContainers[n])
	}
	for n := range min(len(asked.Containers), len(got.Containers)) {
		forgiveContainer(&asked.Containers[n], &got.Containers[n])
	}
}

func forgiveContainer(asked, got *corev1.Container) {
	// Many clusters send every pull to a mirror, or pin a tag to its digest.
	got.Image, got.ImagePullPolicy = asked.Image, asked.ImagePullPolicy
	got.ResizePolicy, got.Resources.Requests = nil, asked.Resources.Requests
	for name, limit := range got.Resources.Limits {
		most, wasAsked := asked.Resources.Limits[name]
		switch {
		case wasAsked && limit.Sign() > 0 && limit.Cmp(most) <= 0:
			got.Resources.Limits[name] = most
		case !wasAsked && slices.Contains([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}, name):
			delete(got.Resources.Limits, name) // any other would be a device
		}
	}
	if security := got.SecurityContext; security != nil {
		security.SELinuxOptions = withoutLevel(security.SELinuxOptions)
	}
}

func withoutLevel(options *corev1.SELinuxOptions) *corev1.SELinuxOptions {
	if options != nil && *options == (corev1.SELinuxOptions{Level: options.Level}) {
		return nil
	}
	return options
}

// difference returns the path, as the JSON has it, of the first place where two values differ.
func difference(path string, asked, got reflect.Value) string {
	switch {
	case equality.Semantic.DeepEqual(asked.Interface(), got.Interface()):
		return ""
	case asked.Kind() == reflect.Pointer && !asked.IsNil() && !got.IsNil():
		return difference(path, asked.Elem(), got.Elem())
	case asked.Kind() == reflect.Slice:
		return sliceDifference(path, asked, got)
	case asked.Kind() == reflect.Struct:
		for n := range asked.NumField() {
			field, inner := asked.Type().Field(n), path
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				inner += "." + name
			}
			if !field.IsExported() {
				break
			} else if found := difference(inner, asked.Field(n), got.Field(n)); found != "" {
				return found
			}
		}
	}
	return path
}

// sliceDifference names an element by its name, and looks first for one that is new.
func sliceDifference(path string, asked, got reflect.Value) string {
	names := func(list reflect.Value) (names []string) {
		for _, element := range list.Seq2() {
			if element.Kind() == reflect.Struct && element.FieldByName("Name").Kind() == reflect.String {
				names = append(names, element.FieldByName("Name").String())
			}
		}
		return names
	}
	before, after := names(asked), names(got)
	for _, name := range after {
		if !slices.Contains(before, name) {
			return path + "[" + name + "]"
		}
	}
	if slices.Equal(before, after) {
		for n, name := range before {
			if found := difference(path+"["+name+"]", asked.Index(n), got.Index(n)); found != "" {
				return found
			}
		}
	}
	return path
}
