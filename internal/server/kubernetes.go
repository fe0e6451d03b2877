package server

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/kubernetes"
	"github.com/paddock/paddock/internal/policy"
)

// wireKubernetes returns what makes that back end, or nil if sessions use another.
func (s *Server) wireKubernetes(ctx context.Context) (func(backend.Config) backend.Backend, error) {
	if s.config.Sandbox.Backend != policy.BackendKubernetes || s.local != nil {
		return nil, nil
	}
	k := s.config.Kubernetes
	pods, err := kubernetes.Open(ctx, kubernetes.Config{
		Kubeconfig: string(k.Kubeconfig), Context: k.Context, Namespace: k.Namespace, Installation: k.Installation, GuestImage: k.GuestImage,
		Network: k.Network, ProbeAddress: k.ProbeAddress,
		RuntimeClass: k.RuntimeClass, PriorityClass: k.PriorityClass, ImagePullSecrets: k.ImagePullSecrets,
		NodeSelector: k.NodeSelector, Tolerations: k.Tolerations, Labels: k.Labels, Annotations: k.Annotations,
		CPURequest: k.CPURequest, MemoryRequest: k.MemoryRequest, WarmPods: k.WarmPods,
		StartTimeout: time.Duration(k.StartTimeout), Lease: time.Duration(s.config.Cluster.Lease), Log: s.log,
	})
	if err != nil {
		return nil, err
	}
	s.onClose(func() error { pods.Close(); return nil })
	return pods.Backend, nil
}
