package kubernetes

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/internal/backend"
)

// Cluster is one process's use of a namespace. Its methods may be called concurrently.
type Cluster struct {
	config Config
	client *client
	// owner names this process's Lease, and host is for people who read it.
	owner, host string
	// leaseVersion is for one announce at a time. lapses counts those that have failed.
	leaseVersion string
	lapses       atomic.Int64
	pool         pool
	controls     controls

	// ctx ends with Close.
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	mu   sync.Mutex
	pods map[string]*pod
}

// Open makes no Pod yet. From now until Close it collects the installation's orphans.
func Open(ctx context.Context, config Config) (_ *Cluster, err error) {
	c := &Cluster{pods: map[string]*pod{}, controls: controls{byNode: map[string]*control{}}}
	if c.config, err = config.settled(); err != nil {
		return nil, err
	}
	if c.client, err = newClient(c.config); err != nil {
		return nil, err
	}
	c.owner = uniqueName(c.config.Installation)
	c.host, _ = os.Hostname() // then it is empty
	if err := c.announce(ctx); err != nil {
		return nil, c.explain(fmt.Errorf("cannot make a Lease in the cluster: %w", err))
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.pool = pool{size: c.config.WarmPods, ctx: c.ctx, boot: c.bootSpare, failed: func(err error) {
		c.config.Log.Warn("cannot start a warm Pod", "error", err)
	}}
	c.work.Go(c.renewOften)
	c.work.Go(c.collectOften)
	if c.config.Network == NetworkProxy {
		c.work.Go(c.reviewOften)
	}
	return c, nil
}

// Backend returns the back end for one sandbox.
func (c *Cluster) Backend(config backend.Config) backend.Backend {
	return Backend{Config: config, cluster: c}
}

// Close deletes the warm Pods and the Lease. The caller has stopped every sandbox.
func (c *Cluster) Close() {
	c.cancel()
	c.pool.wait()
	c.work.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), c.config.Lease)
	defer cancel()
	// Without it, any Pod that is left is an orphan at once.
	if err := c.client.remove(ctx, leases, c.owner, metav1.DeleteOptions{}); err != nil {
		c.config.Log.Warn("cannot delete this server's Lease, which the next one will collect", "error", c.explain(err))
	}
	c.client.http.CloseIdleConnections()
}

// uniqueName fits in a label's value.
func uniqueName(prefix string) string {
	return strings.TrimRight(prefix[:min(len(prefix), 50)], "-") + "-" + strings.ToLower(rand.Text()[:12])
}

// track keeps a Pod of this process's from being collected.
func (c *Cluster) track(p *pod, inUse bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pods[p.name] = p; !inUse {
		delete(c.pods, p.name)
	}
}

func (c *Cluster) tracks(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pods[name] != nil
}

func (c *Cluster) tracked() []*pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.pods))
}
