package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// explain adds the fix to an error of the client's.
func (c *Cluster) explain(err error) error {
	refused, answered := errors.AsType[*refusal](err)
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case !answered:
		return fmt.Errorf("%w\ncheck that the API server at %s can be reached from here", err, c.client.server.Host)
	}
	return fmt.Errorf("%w\n%s", err, c.config.advice(refused))
}

// advice goes by the message, since every one of admission's refusals has the same reason.
func (c Config) advice(r *refusal) string {
	says := func(part string) bool { return strings.Contains(r.message, part) }
	switch {
	case r.code == http.StatusUnauthorized:
		return "renew the credentials in kubernetes.kubeconfig, or the service account's token"
	case says("violates PodSecurity") && c.Network == NetworkCapture:
		return fmt.Sprintf("capture needs NET_ADMIN: set kubernetes.network = %q, or label the namespace %s with pod-security.kubernetes.io/enforce=privileged", NetworkProxy, c.Namespace)
	case says("violates PodSecurity"):
		return "remove what it names from kubernetes.annotations, or from the admission rule that adds it"
	case says("exceeded quota"):
		return "raise the ResourceQuota, or lower the limits or kubernetes.warm_pods, since warm Pods count too"
	case says("failed quota"):
		return "set limits.cpus and limits.memory in the sessions' policy, or give the namespace a LimitRange with defaults"
	case says(" usage per ") || says("limit to request ratio") || says("must be less than or equal to"):
		return "fit the limits, kubernetes.cpu_request and kubernetes.memory_request to the namespace's LimitRange"
	case says("RuntimeClass"):
		return "check kubernetes.runtime_class against kubectl get runtimeclasses"
	case says("PriorityClass"):
		return "check kubernetes.priority_class against kubectl get priorityclasses"
	case r.code == http.StatusNotFound && says("namespaces"), says("is being terminated"):
		return "make the namespace, or correct kubernetes.namespace"
	case r.code == http.StatusForbidden && says(" cannot ") && says(" resource "):
		return "grant that in a Role of the namespace " + c.Namespace + "; docs/kubernetes.md lists the rights"
	case r.code >= http.StatusInternalServerError:
		return "check the cluster's API server and its admission webhooks, and try again"
	}
	return "check [kubernetes], and the admission rules of the namespace " + c.Namespace
}
