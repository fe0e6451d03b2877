package kubernetes

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/link"
)

// imagined is a sandbox's Pod that no cluster has.
func imagined(t *testing.T, c *Cluster) *pod {
	p := &pod{cluster: c, name: "p", ctx: t.Context(), changed: make(chan struct{})}
	p.latest.Pod = &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}}
	p.latest.Labels = map[string]string{LabelRole: RoleSandbox}
	c.pods = map[string]*pod{p.name: p}
	return p
}

func TestSandboxesEndIfTheirPoliciesStayUnreadable(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		status   int
		patience time.Duration
		ends     bool
	}{
		"they can be read":     {http.StatusOK, time.Nanosecond, false},
		"refused for a moment": {http.StatusForbidden, time.Hour, false},
		"refused for too long": {http.StatusForbidden, time.Nanosecond, true},
	} {
		t.Run(name, func(t *testing.T) {
			c, reads := offline(t), new(atomic.Int32)
			var stop func()
			c.ctx, stop = context.WithCancel(t.Context())
			defer stop()
			api := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
				if reads.Add(1) == 3 {
					stop()
				}
				out.WriteHeader(test.status)
				_, _ = io.WriteString(out, `{"items": [{"spec": {"policyTypes": ["Ingress", "Egress"]}}]}`)
			}))
			defer api.Close()
			address, err := url.Parse(api.URL)
			must(t, err)
			c.client = &client{http: api.Client(), server: address, namespace: c.config.Namespace}
			c.config.Lease, c.config.orphanAfter = time.Millisecond, test.patience
			p := imagined(t, c)
			c.reviewOften()
			if now, _ := p.now(); test.ends {
				wantError(t, now.unfit, "cannot read the NetworkPolicies")
			} else {
				must(t, now.unfit)
			}
		})
	}
}

func TestANodeThatWasFoundOpenNeedsANewControl(t *testing.T) {
	t.Parallel()
	c := offline(t)
	c.controls.byNode = map[string]*control{"node": {began: time.Now()}}
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so that the plugin gets no time to catch up
	prove := func(outcome link.Outcome) error {
		return c.proveClosed(ctx, imagined(t, c), func(_ context.Context, _ time.Duration, targets ...link.Target) ([]link.Outcome, error) {
			return slices.Repeat([]link.Outcome{outcome}, len(targets)), nil
		}, silence)
	}
	if must(t, prove(link.Silent)); c.controls.byNode["node"] == nil {
		t.Error("a proof has used up the control")
	}
	if wantError(t, prove(link.Answered), "is not enforced on the node node"); c.controls.byNode["node"] != nil {
		t.Error("the old control would vouch for the next Pod's silence")
	}
}
