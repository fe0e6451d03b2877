package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/text"
)

// requestLimit leaves time for admission webhooks, which may each take 30 seconds.
const requestLimit = time.Minute

// kind is a resource of the API.
type kind struct{ root, plural string }

var (
	pods            = kind{"api/v1", "pods"}
	leases          = kind{"apis/coordination.k8s.io/v1", "leases"}
	networkPolicies = kind{"apis/networking.k8s.io/v1", "networkpolicies"}
)

// client speaks JSON to one namespace. The typed clientset would link every API that there is.
type client struct {
	config    *rest.Config
	http      *http.Client
	server    *url.URL
	namespace string
}

// newClient never looks for a kubeconfig: the user's own would lead to whatever cluster they last used.
func newClient(c Config) (_ *client, err error) {
	k := &client{namespace: c.Namespace}
	if c.Kubeconfig != "" {
		k.config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
			&clientcmd.ClientConfigLoadingRules{ExplicitPath: c.Kubeconfig}, &clientcmd.ConfigOverrides{CurrentContext: c.Context}).ClientConfig()
		if err != nil {
			return nil, fmt.Errorf("kubernetes.kubeconfig: %w\nname a file that kubectl --kubeconfig can use", err)
		}
	} else if k.config, err = rest.InClusterConfig(); err != nil {
		return nil, fmt.Errorf("cannot find the cluster: %w\nset kubernetes.kubeconfig, or run in a Pod that has a service account's token", err)
	}
	k.config.UserAgent = "paddock"
	if k.server, _, err = rest.DefaultServerUrlFor(k.config); err == nil {
		k.http, err = rest.HTTPClientFor(k.config)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make a client for the cluster: %w\ncheck kubernetes.kubeconfig", err)
	}
	return k, nil
}

func (k *client) url(of kind, query url.Values, names ...string) *url.URL {
	u := k.server.JoinPath(of.root, "namespaces", k.namespace, of.plural).JoinPath(names...)
	u.RawQuery = query.Encode()
	return u
}

// refusal is an answer of the API server's that is no success.
type refusal struct {
	code    int
	message string
}

func (r *refusal) Error() string { return text.Escape(r.message) }

func refusedWith(err error, code int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.code == code
}

// open sends a request, again if the server is only too busy, and returns the body of a success.
func (k *client) open(ctx context.Context, method string, u *url.URL, body []byte) (io.ReadCloser, error) {
	for {
		request, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json")
		answer, err := k.http.Do(request)
		if err != nil {
			return nil, err
		}
		if answer.StatusCode/100 == 2 {
			return answer.Body, nil
		}
		var status metav1.Status
		_ = json.NewDecoder(io.LimitReader(answer.Body, 64<<10)).Decode(&status) // a proxy's answer has no message
		_ = answer.Body.Close()
		if answer.StatusCode != http.StatusTooManyRequests || !interrupt.Sleep(ctx, time.Second) {
			return nil, &refusal{answer.StatusCode, cmp.Or(status.Message, answer.Status)}
		}
	}
}

// do sends in and fills out. Either may be nil.
func (k *client) do(ctx context.Context, method string, u *url.URL, in, out any) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	answer, err := k.open(ctx, method, u, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	if out == nil {
		return nil
	}
	return json.NewDecoder(answer).Decode(out)
}

func (k *client) list(ctx context.Context, of kind, selector string, out any) error {
	return k.do(ctx, http.MethodGet, k.url(of, url.Values{"labelSelector": {selector}}), nil, out)
}

// remove succeeds for what has gone already.
func (k *client) remove(ctx context.Context, of kind, name string, options metav1.DeleteOptions) error {
	if err := k.do(ctx, http.MethodDelete, k.url(of, nil, name), options, nil); !refusedWith(err, http.StatusNotFound) {
		return err
	}
	return nil
}
