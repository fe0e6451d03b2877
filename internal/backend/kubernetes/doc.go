// Package kubernetes runs each guest in a Pod of its own.
//
// In its namespace it needs these rights, and none anywhere else:
//
//	pods                                 create, list, watch, delete
//	pods/exec                            create, get
//	leases.coordination.k8s.io           create, list, update, delete
//	networkpolicies.networking.k8s.io    list (only with NetworkProxy)
//
// With NetworkProxy the namespace can be at the restricted level of Pod security, and must hold
// a NetworkPolicy that selects LabelRole=RoleSandbox, has both the Ingress and the Egress type,
// and has no rules. Pods with LabelRole=RoleControl must be able to reach the probe's address.
// NetworkCapture needs NET_ADMIN, which only the privileged level allows.
package kubernetes

// The labels of every Pod. A Lease has the first.
const (
	// LabelInstallation holds Config.Installation.
	LabelInstallation = "paddock.installation"
	// LabelOwner names the Lease of the process that has made the Pod.
	LabelOwner = "paddock.owner"
	// LabelRole is RoleSandbox or RoleControl.
	LabelRole = "paddock.role"
)

// What a Pod is for.
const (
	RoleSandbox = "sandbox"
	// RoleControl runs nothing of a tenant's. It shows what a Pod outside the NetworkPolicy can reach.
	RoleControl = "control"
)
