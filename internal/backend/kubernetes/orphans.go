package kubernetes

import (
	"context"
	"errors"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/internal/interrupt"
)

// Each process renews a Lease, and labels its Pods with that Lease's name. The database could
// not tell which Pods are orphans: a copy of it, restored elsewhere, would take all for its own.

// announce makes or renews this process's Lease.
func (c *Cluster) announce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, max(c.config.Lease, 10*time.Second))
	defer cancel()
	lease := coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: c.owner, Labels: map[string]string{LabelInstallation: c.config.Installation}, ResourceVersion: c.leaseVersion},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &c.host, RenewTime: new(metav1.NowMicro()),
			LeaseDurationSeconds: new(int32(c.config.orphanAfter / time.Second)),
		},
	}
	var err error
	if c.leaseVersion != "" {
		err = c.client.do(ctx, http.MethodPut, c.client.url(leases, nil, c.owner), lease, &lease)
	}
	if c.leaseVersion == "" || refusedWith(err, http.StatusNotFound) { // a peer has taken this process for dead
		lease.ResourceVersion = ""
		err = c.client.do(ctx, http.MethodPost, c.client.url(leases, nil), lease, &lease)
	}
	if refusedWith(err, http.StatusConflict) { // the answer to an earlier try was lost
		var all coordinationv1.LeaseList
		_ = c.client.list(ctx, leases, c.installation(), &all) // the next try asks again
		for _, found := range all.Items {
			if found.Name == c.owner {
				c.leaseVersion = found.ResourceVersion
			}
		}
	}
	if err == nil {
		c.leaseVersion = lease.ResourceVersion
	}
	return err
}

func (c *Cluster) installation() string { return LabelInstallation + "=" + c.config.Installation }

// renewOften has a goroutine to itself, so that a long collection cannot make this process seem dead.
func (c *Cluster) renewOften() {
	for failing := false; interrupt.Sleep(c.ctx, c.config.Lease/3); {
		err := c.announce(c.ctx)
		if err != nil {
			c.lapses.Add(1)
		}
		if err != nil && !failing && c.ctx.Err() == nil {
			c.config.Log.Warn("cannot renew the Lease that marks this server's Pods as in use", "error", c.explain(err))
		}
		failing = err != nil
	}
}

// sighting is when a Lease was first seen at a version, by this process's clock. No two clocks are compared.
type sighting struct {
	version string
	at      time.Time
}

func (c *Cluster) collectOften() {
	seen, lapses := map[string]sighting{}, c.lapses.Load()
	for {
		// What keeps this process from renewing may keep the others too.
		if now := c.lapses.Load(); now != lapses {
			seen, lapses = nil, now
		}
		var err error
		if seen, err = c.collect(c.ctx, seen); err != nil && c.ctx.Err() == nil {
			c.config.Log.Warn("cannot collect orphaned Pods", "error", c.explain(err))
		}
		if !interrupt.Sleep(c.ctx, c.config.Lease) {
			return
		}
	}
}

// collect deletes this installation's Pods whose owner has died or has lost track of them.
func (c *Cluster) collect(ctx context.Context, before map[string]sighting) (map[string]sighting, error) {
	// The Pods first: an owner makes its Lease before any Pod, so the second list cannot miss it.
	var found metav1.PartialObjectMetadataList
	var owners coordinationv1.LeaseList
	if err := c.client.list(ctx, pods, c.installation()+","+LabelOwner, &found); err != nil {
		return nil, err
	}
	asked := time.Now()
	if err := c.client.list(ctx, leases, c.installation(), &owners); err != nil {
		return nil, err
	}
	seen := map[string]sighting{}
	var failed error
	for _, lease := range owners.Items {
		first := before[lease.Name]
		if first.version != lease.ResourceVersion {
			first = sighting{lease.ResourceVersion, time.Now()}
		}
		if lasts := lease.Spec.LeaseDurationSeconds; lease.Name != c.owner && lasts != nil && asked.Sub(first.at) > time.Duration(*lasts)*time.Second {
			// It fails if the owner has woken since.
			err := c.client.remove(ctx, leases, lease.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &first.version}})
			if err == nil {
				continue
			} else if !refusedWith(err, http.StatusConflict) {
				failed = err
			}
		}
		seen[lease.Name] = first
	}
	for _, pod := range found.Items {
		owner := pod.Labels[LabelOwner]
		_, inUse := seen[owner]
		if owner == c.owner {
			inUse = c.tracks(pod.Name)
		}
		if inUse || pod.DeletionTimestamp != nil {
			continue
		}
		c.config.Log.Info("deleting an orphaned Pod", "pod", pod.Name, "owner", owner)
		failed = errors.Join(failed, c.client.remove(ctx, pods, pod.Name, metav1.DeleteOptions{}))
	}
	return seen, failed
}
