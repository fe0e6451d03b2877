package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/text"
)

// With NetworkProxy only the cluster keeps a Pod from the network, and a cluster accepts a
// NetworkPolicy that nothing enforces. So the policies are read, and then tried.

const (
	// silence is the least time for which a connection must go unanswered. It covers a lost SYN.
	silence = 2500 * time.Millisecond
	// connections are tried at once, since a Service may send some to a server that is down.
	connections = 16
	// settling is how long a network plugin may take to apply the policies to a new Pod.
	settling = 10 * time.Second
	// controlLasts is how long a control speaks for its node.
	controlLasts = 10 * time.Minute
)

func (c *Cluster) networkPolicies(ctx context.Context) ([]networkingv1.NetworkPolicy, error) {
	var all networkingv1.NetworkPolicyList
	if err := c.client.list(ctx, networkPolicies, "", &all); err != nil {
		return nil, c.explain(fmt.Errorf("cannot read the NetworkPolicies: %w", err))
	}
	return all.Items, nil
}

// checkPolicies does nothing with NetworkCapture.
func (c *Cluster) checkPolicies(ctx context.Context, podLabels map[string]string) error {
	if c.config.Network != NetworkProxy {
		return nil
	}
	all, err := c.networkPolicies(ctx)
	if err != nil {
		return err
	}
	return deniesAll(all, c.config.Namespace, podLabels)
}

// deniesAll is nil if the policies close a Pod in both directions. They add up, so one rule anywhere opens it.
func deniesAll(all []networkingv1.NetworkPolicy, namespace string, podLabels labels.Set) error {
	closed := map[networkingv1.PolicyType]bool{}
	for _, p := range all {
		selector, err := metav1.LabelSelectorAsSelector(&p.Spec.PodSelector)
		if err == nil && !selector.Matches(podLabels) {
			continue
		}
		if slices.Contains(p.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) && len(p.Spec.Ingress) > 0 ||
			slices.Contains(p.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) && len(p.Spec.Egress) > 0 {
			return fmt.Errorf("the NetworkPolicy %s in the namespace %s opens sandboxes to the network\nremove it, or make its podSelector leave out %s=%s",
				text.Escape(p.Name), namespace, LabelRole, RoleSandbox)
		}
		for _, direction := range p.Spec.PolicyTypes {
			closed[direction] = closed[direction] || err == nil && p.DeletionTimestamp == nil
		}
	}
	for _, direction := range []networkingv1.PolicyType{networkingv1.PolicyTypeEgress, networkingv1.PolicyTypeIngress} {
		if !closed[direction] {
			return fmt.Errorf("no NetworkPolicy in the namespace %s denies sandboxes all %s\nadd one that selects %s=%s, with the types Ingress and Egress and no rules",
				namespace, direction, LabelRole, RoleSandbox)
		}
	}
	return nil
}

// reviewOften ends the sandboxes that a change to the policies has opened, or may have: the right to
// read them can go together with them, while the execs stand. That gets as long as an unrenewed Lease does.
func (c *Cluster) reviewOften() {
	for known := time.Now(); interrupt.Sleep(c.ctx, min(c.config.Lease, 5*time.Second)); {
		running := c.tracked() // first, so that no Pod is judged by a list that is older than itself
		var all []networkingv1.NetworkPolicy
		var unread error
		if len(running) > 0 {
			ctx, cancel := context.WithTimeout(c.ctx, max(c.config.Lease, 10*time.Second))
			all, unread = c.networkPolicies(ctx)
			cancel()
		}
		if unread == nil {
			known = time.Now()
		} else if time.Since(known) < c.config.orphanAfter || c.ctx.Err() != nil {
			continue
		}
		for _, p := range running {
			now, _ := p.now()
			if err := cmp.Or(unread, deniesAll(all, c.config.Namespace, now.Labels)); err != nil && now.Labels[LabelRole] == RoleSandbox {
				p.update(func(s *state) { s.unfit = cmp.Or(s.unfit, err) })
			}
		}
	}
}

// prober is podlink.Pod's Probe.
type prober func(context.Context, time.Duration, ...link.Target) ([]link.Outcome, error)

// proveClosed has a new guest, which has run nothing yet, try what the control has reached.
func (c *Cluster) proveClosed(ctx context.Context, p *pod, probe prober, wait time.Duration) error {
	for began := time.Now(); ; {
		outcomes, err := probe(ctx, wait, slices.Repeat([]link.Target{{Address: c.config.ProbeAddress}}, connections)...)
		switch {
		case err != nil:
			return err
		case slices.Contains(outcomes, link.Untried):
			return fmt.Errorf("the Pod %s could not try its NetworkPolicy, since it cannot make a socket\ncheck the node's runtime, or set kubernetes.network = %q", p.name, NetworkCapture)
		case !slices.Contains(outcomes, link.Answered):
			return nil
		case time.Since(began) > settling || !interrupt.Sleep(ctx, 500*time.Millisecond):
			now, _ := p.now()
			// Or the next Pod on this open node would pass whenever the address is down.
			c.controls.forget(now.Spec.NodeName)
			return fmt.Errorf("the NetworkPolicy is not enforced on the node %s: the Pod %s has reached %s, so no sandbox runs in it\n"+
				"use a network plugin that enforces policies, or set kubernetes.network = %q", now.Spec.NodeName, now.Name, c.config.ProbeAddress, NetworkCapture)
		}
	}
}

// controls remembers from which nodes the probe's address can be reached. Without that, a
// sandbox's silence might be a missing route.
type controls struct {
	mu     sync.Mutex
	byNode map[string]*control
}

func (all *controls) forget(node string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byNode, node)
}

type control struct {
	began time.Time
	done  chan struct{}
	// took is how long the connection took.
	took time.Duration
	err  error
}

// control returns how long a sandbox on a node must hear nothing, for that to be the policy's doing.
func (c *Cluster) control(ctx context.Context, node string) (time.Duration, error) {
	all := &c.controls
	all.mu.Lock()
	for name, old := range all.byNode {
		if time.Since(old.began) > controlLasts {
			delete(all.byNode, name)
		}
	}
	one := all.byNode[node]
	if one == nil && c.ctx.Err() == nil {
		one = &control{began: time.Now(), done: make(chan struct{})}
		all.byNode[node] = one
		c.work.Go(func() {
			defer close(one.done)
			if one.took, one.err = c.runControl(node); one.err != nil {
				all.forget(node)
			}
		})
	}
	all.mu.Unlock()
	if one == nil {
		return 0, c.ctx.Err()
	}
	select {
	case <-one.done:
		return max(silence, 4*one.took), one.err
	case <-ctx.Done():
		return 0, fmt.Errorf("the control of the NetworkPolicy has not run on the node %s: %w\ncheck that the node has room for another Pod, or raise kubernetes.start_timeout", node, ctx.Err())
	}
}

func (c *Cluster) runControl(node string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(c.ctx, c.config.StartTimeout)
	defer cancel()
	b, err := c.boot(ctx, c.controlPod(node), func(string) {})
	if err != nil {
		return 0, err
	}
	defer b.Stop()
	// A policy that allows the control may come late too.
	for first := time.Now(); ; {
		began := time.Now()
		outcomes, err := b.Probe(ctx, settling, link.Target{Address: c.config.ProbeAddress})
		switch {
		case err != nil:
			return 0, err
		case outcomes[0] == link.Answered:
			return time.Since(began), nil
		case time.Since(first) > settling || !interrupt.Sleep(ctx, 500*time.Millisecond):
			return 0, fmt.Errorf("cannot prove that the NetworkPolicy holds: a Pod outside it cannot reach %s from the node %s either\n"+
				"let Pods with %s=%s reach it, or set kubernetes.probe_address to an address that they can", c.config.ProbeAddress, node, LabelRole, RoleControl)
		}
	}
}
