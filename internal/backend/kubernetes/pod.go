package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/internal/interrupt"
)

// pod follows one Pod, from before it is made until this process is done with it.
type pod struct {
	cluster *Cluster
	name    string
	// asked is the Pod before admission.
	asked *corev1.Pod
	// ctx ends with forget.
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	latest  state
	changed chan struct{}
}

// state is what was last seen of a Pod. It is kept once the Pod has gone, and never modified.
type state struct {
	*corev1.Pod
	gone bool
	// unfit says why the Pod, though it may run, must no longer be used.
	unfit error
}

// create makes a Pod. Its name is chosen here, so that it can be deleted even if the answer is lost.
func (c *Cluster) create(ctx context.Context, want *corev1.Pod) (*pod, error) {
	p := &pod{cluster: c, name: uniqueName(c.config.Installation + "-" + want.Labels[LabelRole]), asked: want.DeepCopy(), changed: make(chan struct{})}
	p.asked.Name = p.name
	p.latest.Pod = p.asked
	p.ctx, p.cancel = context.WithCancel(c.ctx)
	c.track(p, true)
	made := new(corev1.Pod)
	err := c.client.do(ctx, http.MethodPost, c.client.url(pods, nil), p.asked, made)
	// Pods that are made at once compete to update a ResourceQuota.
	for tries := 0; refusedWith(err, http.StatusConflict) && tries < 10 && interrupt.Sleep(ctx, 100*time.Millisecond); tries++ {
		err = c.client.do(ctx, http.MethodPost, c.client.url(pods, nil), p.asked, made)
	}
	if _, answered := errors.AsType[*refusal](err); answered {
		p.forget()
		return nil, c.explain(fmt.Errorf("cannot make a Pod: %w", err))
	} else if err != nil {
		p.discard()
		return nil, c.explain(fmt.Errorf("cannot make a Pod: %w", err))
	}
	p.see(made, false)
	if now, _ := p.now(); now.unfit != nil {
		p.discard()
		return nil, now.unfit
	}
	go p.follow(made.ResourceVersion)
	return p, nil
}

// follow keeps latest up to date.
func (p *pod) follow(version string) {
	for k := p.cluster.client; ; {
		p.watch(version)
		for {
			if now, _ := p.now(); now.gone || !interrupt.Sleep(p.ctx, time.Second) {
				return
			}
			var list corev1.PodList
			if k.do(p.ctx, http.MethodGet, k.url(pods, p.selector()), nil, &list) != nil {
				continue
			}
			if version = list.ResourceVersion; len(list.Items) == 0 {
				p.see(nil, true)
				return
			}
			p.see(&list.Items[0], false)
			break
		}
	}
}

func (p *pod) selector() url.Values { return url.Values{"fieldSelector": {"metadata.name=" + p.name}} }

// watch returns when the Pod has gone, or the watch has ended for any reason.
func (p *pod) watch(version string) {
	k, query := p.cluster.client, p.selector()
	query.Set("watch", "true")
	query.Set("resourceVersion", version)
	events, err := k.open(p.ctx, http.MethodGet, k.url(pods, query), nil)
	if err != nil {
		return
	}
	defer events.Close()
	for decoder := json.NewDecoder(events); ; {
		var event struct {
			Type   string
			Object corev1.Pod
		}
		if decoder.Decode(&event) != nil || event.Type == "ERROR" {
			return
		}
		if p.see(&event.Object, event.Type == "DELETED"); event.Type == "DELETED" {
			return
		}
	}
}

// see checks every state, since a label or a container can be added at any time.
func (p *pod) see(found *corev1.Pod, gone bool) {
	p.update(func(s *state) {
		if s.gone = gone; found != nil {
			s.Pod, s.unfit = found, cmp.Or(s.unfit, p.cluster.checkAdmitted(p.asked, found))
		}
	})
}

func (p *pod) update(change func(*state)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.latest)
	close(p.changed)
	p.changed = make(chan struct{})
}

// now also returns a channel that is closed at the next change.
func (p *pod) now() (state, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest, p.changed
}

// await returns the first state that is wanted, or false and the last one.
func (p *pod) await(ctx context.Context, wanted func(state) bool) (state, bool) {
	for {
		now, changed := p.now()
		if wanted(now) {
			return now, true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return now, false
		case <-p.ctx.Done():
			return now, false
		}
	}
}

// awaitStep returns once a start has come so far. progress hears of a Pod that waits for a node.
func (p *pod) awaitStep(ctx context.Context, reached func(state) bool, progress func(string)) (state, error) {
	told := false
	now, settled := p.await(ctx, func(s state) bool {
		if why := s.unschedulable(); why != "" && !told {
			told = true
			progress(fmt.Sprintf("the Pod %s waits for a node: %s", p.name, why))
		}
		return reached(s) || s.ended() || s.cannotStart() != nil
	})
	switch {
	case !settled && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return now, now.late(p.cluster.config.StartTimeout)
	case !settled:
		return now, context.Canceled
	case now.ended():
		return now, now.whyEnded()
	}
	return now, now.cannotStart()
}

// remove has the kubelet kill what still runs. A grace of 0 would only drop the Pod's record.
func (p *pod) remove(ctx context.Context) error {
	return p.cluster.client.remove(ctx, pods, p.name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))})
}

// forget leaves the Pod, if it is still there, to the collection of orphans.
func (p *pod) forget() {
	p.cancel()
	p.cluster.track(p, false)
}

// discard deletes a Pod, and does not wait for it to go.
func (p *pod) discard() {
	defer p.forget()
	ctx, cancel := context.WithTimeout(context.Background(), p.cluster.config.Lease)
	defer cancel()
	if err := p.remove(ctx); err != nil {
		p.cluster.config.Log.Warn("cannot delete a Pod yet", "pod", p.name, "error", p.cluster.explain(err))
	}
}
