package kubernetes

import (
	"log/slog"
	"time"
)

// How a Pod is kept from the network.
const (
	// NetworkCapture gives the guest NET_ADMIN, with which it closes the network and captures traffic.
	NetworkCapture = "capture"
	// NetworkProxy relies on a NetworkPolicy, and gives commands the proxy variables.
	NetworkProxy = "proxy"
)

// Config says where and how Pods run. Its JSON has the names of paddockd's [kubernetes] keys.
type Config struct {
	// Kubeconfig is a file. Without one, this process must itself be in a Pod.
	Kubeconfig string `json:"kubeconfig"`
	// Context is one of that file's, or "" for its current one.
	Context   string `json:"context"`
	Namespace string `json:"namespace"`
	// Installation tells this one's Pods from others in the namespace. The default is "paddock".
	Installation string `json:"installation"`
	// GuestImage has the paddock binary as its entry point.
	GuestImage string `json:"guest_image"`
	// Network is NetworkCapture, which is the default, or NetworkProxy.
	Network string `json:"network"`
	// ProbeAddress is an IP address and port of the cluster's own, which NetworkProxy must keep
	// a sandbox from. Inside a cluster the default is the API server's Service.
	ProbeAddress string `json:"probe_address"`

	RuntimeClass     string            `json:"runtime_class"`
	PriorityClass    string            `json:"priority_class"`
	ImagePullSecrets []string          `json:"image_pull_secrets"`
	NodeSelector     map[string]string `json:"node_selector"`
	// Tolerations are taints, written as for kubectl: "key=value:NoSchedule", or "key" for any.
	Tolerations []string `json:"tolerations"`
	// Labels and Annotations are added to every Pod.
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	// CPURequest and MemoryRequest are what the scheduler sets aside for a sandbox, as
	// Kubernetes quantities. The defaults are "100m" and "256Mi".
	CPURequest    string `json:"cpu_request"`
	MemoryRequest string `json:"memory_request"`

	// WarmPods is how many Pods wait for a sandbox.
	WarmPods int `json:"warm_pods"`
	// StartTimeout bounds a Pod's start, with the pull. The default is 5 minutes.
	StartTimeout time.Duration `json:"-"`
	// Lease is how long a Pod outlives its link. The default is 15 seconds.
	Lease time.Duration `json:"-"`
	// Log may be nil.
	Log *slog.Logger `json:"-"`

	// orphanAfter is how long this process may fail to renew its Lease before another takes its Pods.
	orphanAfter time.Duration
}
