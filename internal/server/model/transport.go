package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	mostErrorBytes  = 64 << 10
	mostStreamBytes = 128 << 20
)

func newClient(getenv func(string) string) *http.Client {
	either := func(upper, lower string) string {
		if value := getenv(upper); value != "" {
			return value
		}
		return getenv(lower)
	}
	proxy := (&httpproxy.Config{
		HTTPProxy: either("HTTP_PROXY", "http_proxy"), HTTPSProxy: either("HTTPS_PROXY", "https_proxy"), NoProxy: either("NO_PROXY", "no_proxy"),
	}).ProxyFunc()
	return &http.Client{
		// A redirect would take the key elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:       func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
			DialContext: (&net.Dialer{Timeout: 30 * time.Second}).DialContext, TLSHandshakeTimeout: 30 * time.Second,
			ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute},
			MaxIdleConnsPerHost: 256, IdleConnTimeout: 90 * time.Second,
		},
	}
}

// attempt is one request to a provider. It is the SDKs' HTTP client, so that they fail alike.
type attempt struct {
	provider *provider
	key      key
	client   *http.Client
	stall    time.Duration
	// begun is set once the provider has taken the request, which it may then charge for.
	begun bool
}

func (a *attempt) Do(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	body := &watched{ctx: ctx, cancel: cancel, stall: a.stall}
	body.timer = time.AfterFunc(a.stall, func() { cancel(fmt.Errorf("nothing has come for %v", a.stall)) })
	maps.Copy(request.Header, a.provider.header)
	response, err := a.client.Do(request.WithContext(ctx))
	if err != nil {
		defer body.release()
		if failure, is := errors.AsType[*url.Error](err); is {
			err = failure.Err // its path may be a secret
		}
		return nil, body.cause(err)
	}
	body.ReadCloser, response.Body = response.Body, body
	if response.StatusCode != http.StatusOK {
		defer body.Close()
		data, _ := io.ReadAll(io.LimitReader(body, mostErrorBytes)) // the status says enough
		return nil, &refusal{status: response.StatusCode, header: response.Header, body: data}
	}
	a.begun = true
	return response, nil
}

// watched is a response that must neither stall nor go on for ever.
type watched struct {
	io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	stall  time.Duration
	read   int
}

func (w *watched) Read(into []byte) (int, error) {
	w.timer.Reset(w.stall)
	n, err := w.ReadCloser.Read(into)
	w.timer.Stop() // a slow reader is not the provider's fault
	if w.read += n; w.read > mostStreamBytes {
		return 0, &Error{Fault: Malformed, Message: fmt.Sprintf("the model's reply has more than %d MiB", mostStreamBytes>>20)}
	}
	return n, w.cause(err)
}

func (w *watched) cause(err error) error {
	if err != nil && w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	return err
}

func (w *watched) release() {
	w.timer.Stop()
	w.cancel(nil)
}

func (w *watched) Close() error {
	defer w.release()
	return w.ReadCloser.Close()
}
