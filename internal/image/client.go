package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// patience is how long a server may stay silent.
const patience = 60 * time.Second

var errNoSuchImage = errors.New("the registry does not have it, or does not show it to you")

// client speaks the distribution API for one repository.
type client struct {
	ref   reference
	http  *http.Client
	login func() (login, error)

	mu sync.Mutex
	// base becomes plain HTTP when a registry on loopback speaks that.
	base          url.URL
	authorization string
}

func (r Request) newClient(ref reference) *client {
	c := &client{ref: ref, base: url.URL{Scheme: "https", Host: ref.host}}
	if ref.host == dockerHub {
		c.base.Host = "registry-1.docker.io"
	}
	c.login = sync.OnceValues(func() (login, error) { return findLogin(r.ctx, r.Host, ref) })
	getenv := state.Getenv(r.Host.Environ)
	variable := func(names ...string) string {
		for _, name := range names {
			if value := strings.TrimSpace(getenv(name)); value != "" {
				return value
			}
		}
		return ""
	}
	proxy := (&httpproxy.Config{
		HTTPSProxy: variable("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"), NoProxy: variable("no_proxy", "NO_PROXY"),
	}).ProxyFunc()
	c.http = &http.Client{
		Transport: &http.Transport{
			Proxy:       func(request *http.Request) (*url.URL, error) { return proxy(request.URL) },
			DialContext: dial, DisableCompression: true, IdleConnTimeout: 5 * time.Second,
		},
		CheckRedirect: c.checkRedirect,
	}
	return c
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: patience / 2}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatient{conn}, nil
}

// impatient fails on silence, and lets a slow download take its time.
type impatient struct{ net.Conn }

func (c impatient) Read(data []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	return c.Conn.Read(data)
}

// checkURL judges an address that the registry has chosen.
func (c *client) checkURL(u *url.URL) error {
	switch home := isLoopback(&url.URL{Host: c.ref.host}); {
	case isLoopback(u) && !home:
		return errors.New("the registry points at this machine's loopback")
	case u.Scheme == "https", u.Scheme == "http" && isLoopback(u):
		return nil
	}
	return fmt.Errorf("the registry points at %.100q without TLS", u.Host)
}

func (c *client) checkRedirect(request *http.Request, via []*http.Request) error {
	if request.URL.Host != via[0].URL.Host {
		// Go would keep it for another port, or a subdomain.
		request.Header.Del("Authorization")
		if request.Method != http.MethodGet {
			return errors.New("the registry sends a login on to another host")
		}
	}
	if len(via) >= 10 {
		return errors.New("the registry redirects too often")
	}
	return c.checkURL(request.URL)
}

// do leaves the URL out of an error, because a signed one is a secret.
func (c *client) do(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "paddock")
	response, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok && !errors.Is(err, http.ErrSchemeMismatch) {
		return nil, fmt.Errorf("%.300s\ncheck the image's name, the network and HTTPS_PROXY", text.Escape(failed.Err.Error()))
	}
	return response, err
}

// get returns the body of a manifest or a blob.
func (c *client) get(ctx context.Context, kind, name string) (io.ReadCloser, error) {
	for answered := false; ; {
		c.mu.Lock()
		target, authorization := c.base, c.authorization
		c.mu.Unlock()
		target.Path = "/v2/" + c.ref.repository + "/" + kind + "/" + name
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Accept", "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "+
			"application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json, */*")
		if authorization != "" {
			request.Header.Set("Authorization", authorization)
		}
		response, err := c.do(request)
		switch {
		case errors.Is(err, http.ErrSchemeMismatch) && target.Scheme == "https" && isLoopback(&target):
			c.mu.Lock()
			c.base.Scheme = "http"
			c.mu.Unlock()
			continue
		case errors.Is(err, http.ErrSchemeMismatch):
			return nil, errors.New("the registry speaks plain HTTP, which is accepted only on loopback\ngive it a certificate, or reach it through a tunnel")
		case err != nil:
			return nil, err
		case response.StatusCode == http.StatusOK:
			return response.Body, nil
		}
		// Only the registry itself may ask for the login, and not a host that it redirects to.
		if response.StatusCode != http.StatusUnauthorized || answered || response.Request.URL.Host != target.Host {
			return nil, c.refusal(response)
		}
		_ = response.Body.Close()
		if authorization, err = c.answer(ctx, response.Header.Values("Www-Authenticate")); err != nil {
			return nil, err
		}
		c.mu.Lock()
		c.authorization, answered = authorization, true
		c.mu.Unlock()
	}
}

func (c *client) refusal(response *http.Response) error {
	defer response.Body.Close()
	switch status := response.StatusCode; status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		return c.notShown(status)
	case http.StatusTooManyRequests:
		return fmt.Errorf("the registry limits how often you may pull\nwait, or log in: docker login %s", c.ref.host)
	default:
		return fmt.Errorf("the registry answered %d %s\ntry again later", status, http.StatusText(status))
	}
}

func (c *client) notShown(status int) error {
	return fmt.Errorf("%w (%d %s)\ncheck the name, or log in: docker login %s", errNoSuchImage, status, http.StatusText(status), c.ref.host)
}
