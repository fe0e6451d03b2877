// Package podtest makes, of namespaces, what a kubelet makes of a Pod: the real keeper and guest, in
// containers of their own, on a network with one other host. It lets tests do without a cluster.
package podtest
