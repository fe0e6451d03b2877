package kubernetes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/text"
)

// killed goes by the status of SIGKILL: a runtime may miss a kill for memory, or remember one of a mere
// command. The kubelet also gives that status to a container that it has lost.
func killed(c corev1.ContainerStatus) bool {
	return c.State.Terminated.ExitCode == 128+9 && c.State.Terminated.Reason != "ContainerStatusUnknown"
}

func (s state) containers() []corev1.ContainerStatus {
	return slices.Concat(s.Status.InitContainerStatuses, s.Status.ContainerStatuses)
}

func (s state) scheduled() bool { return s.Spec.NodeName != "" }

// over is true once one container has ended.
func (s state) over(container string) bool {
	return s.empty() || slices.ContainsFunc(s.failed(), func(c corev1.ContainerStatus) bool { return c.Name == container })
}

func (s state) running() bool {
	return len(s.Status.ContainerStatuses) == len(s.Spec.Containers) && !s.ended() &&
		!slices.ContainsFunc(s.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running == nil })
}

// ended is true once a part that a sandbox needs has ended, or is about to.
func (s state) ended() bool {
	return s.unfit != nil || s.empty() || s.DeletionTimestamp != nil || len(s.failed()) > 0
}

// empty is true once nothing runs in the Pod.
func (s state) empty() bool {
	return s.gone || s.Status.Phase == corev1.PodFailed || s.Status.Phase == corev1.PodSucceeded
}

// failed lists the containers that have ended, apart from an init container that has done its work.
func (s state) failed() (ended []corev1.ContainerStatus) {
	for n, c := range s.containers() {
		if end := c.State.Terminated; end != nil && (end.ExitCode != 0 || n >= len(s.Status.InitContainerStatuses)) {
			ended = append(ended, c)
		}
	}
	return ended
}

func (s state) condition(name corev1.PodConditionType, status corev1.ConditionStatus) string {
	for _, c := range s.Status.Conditions {
		if c.Type == name && c.Status == status {
			return brief(cmp.Or(c.Message, c.Reason))
		}
	}
	return ""
}

func (s state) unschedulable() string { return s.condition(corev1.PodScheduled, corev1.ConditionFalse) }

func (s state) describe() string {
	return fmt.Sprintf("kubectl --namespace %s get events --field-selector involvedObject.name=%s", s.Namespace, s.Name)
}

// cannotStart finds what no waiting will mend.
func (s state) cannotStart() error {
	for _, c := range s.containers() {
		waiting := cmp.Or(c.State.Waiting, new(corev1.ContainerStateWaiting))
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			if strings.Contains(waiting.Message, "QPS exceeded") { // the kubelet's own limit, in a burst of starts
				continue
			}
			key := "kubernetes.guest_image"
			if c.Name == sandboxContainer {
				key = "the image's name"
			}
			return fmt.Errorf("the node cannot pull the image %s: %s\ncheck %s, and kubernetes.image_pull_secrets if its registry needs a login",
				text.Escape(c.Image), brief(cmp.Or(waiting.Message, waiting.Reason)), key)
		case "CreateContainerConfigError":
			return fmt.Errorf("the node cannot make the container %s: %s\nsee %s", c.Name, brief(waiting.Message), s.describe())
		}
	}
	return nil
}

// late says what a Pod was still waiting for.
func (s state) late(limit time.Duration) error {
	switch why := s.unschedulable(); {
	case why != "":
		return fmt.Errorf("no node has taken the Pod %s in %s: %s\nadd a node, or check cpu_request, memory_request, node_selector and tolerations in [kubernetes]", s.Name, limit, why)
	case !s.scheduled():
		return fmt.Errorf("no node has taken the Pod %s in %s\ncheck that the cluster's scheduler runs", s.Name, limit)
	}
	doing := ""
	for _, c := range s.containers() {
		if waiting := c.State.Waiting; waiting != nil && doing == "" {
			doing = ": " + brief(cmp.Or(waiting.Message, waiting.Reason))
		}
	}
	return fmt.Errorf("the Pod %s has not started on %s in %s%s\nraise kubernetes.start_timeout if its image is large, or see %s", s.Name, s.Spec.NodeName, limit, doing, s.describe())
}

// whyEnded explains a state that has ended. What the cluster has done comes before what that did to a container.
func (s state) whyEnded() error {
	switch disrupted := s.condition(corev1.DisruptionTarget, corev1.ConditionTrue); {
	case s.unfit != nil:
		return s.unfit
	case s.Status.Reason == "Evicted" && strings.Contains(s.Status.Message, "exceeds the"):
		return fmt.Errorf("the Pod %s was evicted for the size of its files: %s\nraise limits.disk", s.Name, brief(s.Status.Message))
	case s.Status.Reason == "Evicted" || disrupted != "":
		return fmt.Errorf("the Pod %s was evicted: %s\nstart it again; if this is frequent, raise kubernetes.memory_request or set kubernetes.priority_class",
			s.Name, cmp.Or(brief(s.Status.Message), disrupted))
	case s.Status.Reason != "":
		return fmt.Errorf("the node has ended the Pod %s: %s\nsee %s", s.Name, brief(s.Status.Reason+": "+s.Status.Message), s.describe())
	case s.gone || s.DeletionTimestamp != nil:
		return fmt.Errorf("the Pod %s was deleted\nstart it again, and check what deletes Pods in the namespace %s", s.Name, s.Namespace)
	}
	failed := s.failed()
	for _, c := range failed {
		if !killed(c) {
			continue
		} else if c.Name == sandboxContainer {
			return fmt.Errorf("%w: the kernel has ended the Pod %s\nraise limits.memory", backend.ErrOutOfMemory, s.Name)
		}
		return fmt.Errorf("the container %s of the Pod %s was killed, as happens when it runs out of memory\nif nobody has killed it on its node, keep fewer files in the sandbox", c.Name, s.Name)
	}
	if len(failed) == 0 {
		return fmt.Errorf("the Pod %s has ended\nsee %s", s.Name, s.describe())
	}
	slices.Reverse(failed) // the sandbox's is listed last
	c := slices.MaxFunc(failed, func(a, b corev1.ContainerStatus) int {
		return cmp.Compare(a.State.Terminated.ExitCode, b.State.Terminated.ExitCode)
	})
	advice := "see " + s.describe()
	if c.Name == installContainer {
		advice = "check that kubernetes.guest_image has this version of paddock as its entry point, for the node's processor"
	}
	return fmt.Errorf("the container %s of the Pod %s has ended with status %d: %s\n%s",
		c.Name, s.Name, c.State.Terminated.ExitCode, brief(cmp.Or(c.State.Terminated.Message, c.State.Terminated.Reason)), advice)
}

// brief makes one safe line of the cluster's words, which may quote a guest's.
func brief(message string) string {
	const most = 600
	if message = strings.Join(strings.Fields(message), " "); len(message) > most {
		message = strings.ToValidUTF8(message[:most], "") + "..."
	}
	return text.Escape(message)
}

// orderly is true if the cluster has done nothing to the Pod, and the kernel has killed nothing in it.
func (s state) orderly() bool {
	return !s.gone && s.DeletionTimestamp == nil && s.Status.Reason == "" && s.condition(corev1.DisruptionTarget, corev1.ConditionTrue) == "" &&
		!slices.ContainsFunc(s.failed(), killed)
}
