package gateway

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"
)

// headStart is how long one address has before the next is tried beside it.
const headStart = 250 * time.Millisecond

// dialFirst tries routes in order, overlapping slow ones, and returns the first
// that connects.
func (g *Gateway) dialFirst(ctx context.Context, routes []route) (net.Conn, route, error) {
	type attempt struct {
		conn  net.Conn
		route route
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	results := make(chan attempt)
	pending := 0
	defer func() {
		cancel()
		for range pending {
			if late := <-results; late.err == nil {
				_ = late.conn.Close()
			}
		}
	}()

	var failure error
	for len(routes) > 0 || pending > 0 {
		var slow <-chan time.Time
		if len(routes) > 0 {
			next := routes[0]
			routes, slow = routes[1:], time.After(headStart)
			pending++
			go func() {
				conn, err := g.dialRoute(ctx, next)
				results <- attempt{conn, next, err}
			}()
		}
		select {
		case <-slow:
		case result := <-results:
			pending--
			if result.err == nil {
				return result.conn, result.route, nil
			}
			// That the host lacks IPv6 says less than whatever IPv4 met.
			if failure == nil || lacksFamily(failure) {
				failure = result.err
			}
		}
	}
	return nil, route{}, failure
}

func lacksFamily(err error) bool {
	return errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT)
}

func (g *Gateway) dialRoute(ctx context.Context, r route) (net.Conn, error) {
	if r.via != nil {
		return r.via.connect(ctx, g.opts.Dialer, r)
	}
	return g.opts.Dialer.DialContext(ctx, "tcp", joinPort(r.host, r.port))
}

func dialFailure(err error, fix string) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	return failed(cause(err), fix)
}

// cause words a network error without the addresses in it, so that repeats are
// counted as one.
func cause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if errors.Is(err, context.Canceled) {
		return "no answer before the sandbox ended"
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return "no answer in time"
	}
	return show(err.Error())
}
