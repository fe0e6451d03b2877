package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/backend/podlink"
	"github.com/paddock/paddock/internal/link/resume"
	"github.com/paddock/paddock/internal/plan"
)

// booted is a Pod whose guest answers, and has no other way out.
type booted struct {
	*podlink.Pod
	pod *pod
	// linked is set once the first execs have succeeded. broken is set by whoever has read the
	// link's end, which may be a moment before Done.
	linked, broken atomic.Bool

	stopping sync.Once
	// cause is what the cluster knows of an end that was not Stop's doing. It may be read after Stop.
	cause error
}

func (c *Cluster) bootSpare(ctx context.Context, want *corev1.Pod) (*booted, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.StartTimeout)
	defer cancel()
	if err := c.checkPolicies(ctx, want.Labels); err != nil {
		return nil, err
	}
	return c.boot(ctx, want, func(string) {})
}

// boot gives the Pod nothing of a sandbox's. ctx has no hold on it afterwards.
func (c *Cluster) boot(ctx context.Context, want *corev1.Pod, progress func(string)) (*booted, error) {
	p, err := c.create(ctx, want)
	if err != nil {
		return nil, err
	}
	b := &booted{pod: p}
	prove := c.config.Network == NetworkProxy && want.Labels[LabelRole] == RoleSandbox
	var wait time.Duration
	now, err := p.awaitStep(ctx, state.scheduled, progress)
	if err == nil && prove {
		wait, err = c.control(ctx, now.Spec.NodeName) // while the Pod starts
	}
	if err == nil {
		_, err = p.awaitStep(ctx, state.running, progress)
	}
	if err == nil {
		err = b.connect(ctx)
	}
	if err != nil {
		p.discard()
		return nil, err
	}
	go b.stopWithPod()
	if prove {
		err = c.proveClosed(ctx, p, b.Probe, wait)
	} else if c.config.Network == NetworkCapture {
		err = b.CloseNetwork(ctx)
	}
	if err != nil {
		return nil, b.fail(ctx, err)
	}
	return b, nil
}

// fail stops a start, and adds to its error why the guest has gone, if it has.
func (b *booted) fail(ctx context.Context, err error) error {
	b.broken.Store(errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed))
	if b.Stop(); b.cause == nil || ctx.Err() != nil {
		return err
	}
	first, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Errorf("%s: %w", first, b.cause)
}

func (b *booted) connect(ctx context.Context) (err error) {
	c := b.pod.cluster
	b.Pod, err = podlink.Open(ctx, podlink.Config{Exec: b.exec, Private: keeperDir, Lease: c.config.Lease})
	b.linked.Store(true)
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if now, _ := b.pod.now(); now.ended() {
		return now.whyEnded()
	}
	if refused, ok := errors.AsType[*refusal](err); ok && refused.code < http.StatusInternalServerError {
		return c.explain(fmt.Errorf("cannot exec in the Pod %s: %w", b.pod.name, refused))
	}
	return fmt.Errorf("%w\ncheck that kubectl exec works in the namespace %s, and that kubernetes.guest_image holds this version of paddock", err, c.config.Namespace)
}

func (b *booted) exec(ctx context.Context, args []string) (io.ReadWriteCloser, error) {
	if now, _ := b.pod.now(); now.over(keeperContainer) {
		return nil, resume.ErrGone
	}
	e, err := b.pod.cluster.client.exec(ctx, b.pod.name, keeperContainer, append([]string{plan.Binary}, args...))
	if err != nil {
		return nil, err
	}
	return attachment{e, b}, nil
}

// attachment tells the link which failures are final.
type attachment struct {
	*execution
	booted *booted
}

func (a attachment) Read(data []byte) (int, error) {
	n, err := a.execution.Read(data)
	// An API server that has just restarted refuses everyone for a moment.
	denied := refusedWith(err, http.StatusForbidden) || refusedWith(err, http.StatusUnauthorized)
	if refusedWith(err, http.StatusNotFound) || denied && !a.booted.linked.Load() {
		err = fmt.Errorf("%w: %w", resume.ErrGone, err)
	}
	return n, err
}

// stopWithPod acts at the first sign of the Pod's end, while a drain still leaves time to fetch its files.
func (b *booted) stopWithPod() {
	ctx, cancel := context.WithCancel(b.pod.ctx)
	defer cancel()
	go func() {
		<-b.Done()
		cancel()
	}()
	if _, ended := b.pod.await(ctx, state.ended); ended || b.unlinked() {
		b.Stop()
	}
}

func (b *booted) usable() bool {
	now, _ := b.pod.now()
	return now.running() && !b.unlinked()
}

func (b *booted) unlinked() bool {
	select {
	case <-b.Done():
		return true
	default:
		return b.broken.Load()
	}
}

// Stop ends the sandbox's processes, fetches its files and deletes the Pod.
func (b *booted) Stop() {
	b.stopping.Do(func() {
		defer b.pod.discard()
		before, _ := b.pod.now()
		unlinked, unreachable := b.unlinked(), b.Err()
		b.Pod.Stop()
		switch {
		case before.unfit != nil || before.DeletionTimestamp != nil:
			b.cause = before.whyEnded()
		case unlinked || before.ended():
			b.cause = b.inquire(unreachable)
		}
		if b.cause != nil {
			b.pod.cluster.config.Log.Warn("a Pod has ended", "pod", b.pod.name, "cause", b.cause)
		}
	})
}

// inquire waits for the kubelet's account of a guest that has gone, which deleting the Pod would spoil.
func (b *booted) inquire(unreachable error) error {
	lease := b.pod.cluster.config.Lease
	ctx, cancel := context.WithTimeout(context.Background(), lease)
	defer cancel()
	now, told := b.pod.await(ctx, func(s state) bool { return s.DeletionTimestamp != nil || s.over(sandboxContainer) })
	if unreachable != nil && (!told || now.orderly()) {
		return fmt.Errorf("the link to the Pod %s could not be restored in %s: %w\ncheck the network between this server, the API server and the node %s",
			now.Name, lease, unreachable, now.Spec.NodeName)
	} else if !told {
		return fmt.Errorf("the guest of the Pod %s has ended, and its node has not said why\nsee %s", now.Name, now.describe())
	}
	return now.whyEnded()
}
