package config

import (
	"errors"
	"time"

	"github.com/paddock/paddock/internal/policy"
)

// Kubernetes says where and how Pods run. The back end's Config explains the keys, and checks the rest.
type Kubernetes struct {
	Kubeconfig       Path              `toml:"kubeconfig"`
	Context          string            `toml:"context"`
	Namespace        string            `toml:"namespace"`
	Installation     string            `toml:"installation"`
	GuestImage       string            `toml:"guest_image"`
	Network          string            `toml:"network"`
	ProbeAddress     string            `toml:"probe_address"`
	RuntimeClass     string            `toml:"runtime_class"`
	PriorityClass    string            `toml:"priority_class"`
	ImagePullSecrets []string          `toml:"image_pull_secrets"`
	NodeSelector     map[string]string `toml:"node_selector"`
	Tolerations      []string          `toml:"tolerations"`
	Labels           map[string]string `toml:"labels"`
	Annotations      map[string]string `toml:"annotations"`
	CPURequest       string            `toml:"cpu_request"`
	MemoryRequest    string            `toml:"memory_request"`
	WarmPods         int               `toml:"warm_pods"`
	StartTimeout     Duration          `toml:"start_timeout"`
}

var defaultKubernetes = Kubernetes{WarmPods: 2, StartTimeout: Duration(5 * time.Minute)}

func (k Kubernetes) check(backend string) error {
	switch {
	case backend != policy.BackendKubernetes && (k.Namespace != "" || k.GuestImage != ""):
		// Whoever wrote this believes that sessions run in Pods.
		return errors.New("kubernetes: is set, but sessions would run on this machine\nset sandbox.backend = \"kubernetes\", or remove the table")
	case k.StartTimeout < Duration(time.Second):
		return errors.New(`kubernetes.start_timeout: must be at least "1s"`)
	}
	return nil
}
