package api

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/paddock/paddock/internal/server/keys"
)

// A key is easily given in place of its ID.
var keyInPath = regexp.MustCompile(keys.Prefix + `\w+`)

type meters struct {
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	streams  prometheus.Gauge
}

func newMeters(registry prometheus.Registerer) meters {
	with := promauto.With(registry)
	return meters{
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "paddockd_http_requests_total", Help: "Requests that have ended.",
		}, []string{"route", "status"}),
		seconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "paddockd_http_request_duration_seconds", Help: "How long requests take, apart from event streams.",
			Buckets: []float64{.001, .005, .025, .1, .5, 2.5, 10},
		}, []string{"route"}),
		streams: with.NewGauge(prometheus.GaugeOpts{Name: "paddockd_http_streams", Help: "Event streams that are open."}),
	}
}

// finish is deferred. It answers a panic with a 500, and logs and counts the request.
func (r *Router) finish(x *exchange, route Route, in *http.Request) {
	defer r.record(x, route, in)
	defer x.close()
	switch cause := recover(); cause {
	case nil:
	case http.ErrAbortHandler:
		panic(cause)
	default:
		r.fail(x, in, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
	}
}

func (r *Router) record(x *exchange, route Route, in *http.Request) {
	// Labels come from the routes, and never from a client.
	name, status, took := in.Pattern, cmp.Or(x.status, http.StatusOK), time.Since(x.began)
	if route.Method == "" {
		name = "unknown"
	}
	r.meters.requests.WithLabelValues(name, strconv.Itoa(status)).Inc()
	if x.streaming {
		r.meters.streams.Dec()
	} else {
		r.meters.seconds.WithLabelValues(name).Observe(took.Seconds())
	}
	level := slog.LevelInfo
	if route.Needs() == Anyone && status == http.StatusOK {
		level = slog.LevelDebug
	}
	r.Log.Log(in.Context(), level, "request", "request_id", x.id, "route", name,
		"path", fmt.Sprintf("%.200s", keyInPath.ReplaceAllLiteralString(in.URL.Path, keys.Prefix+"...")), "status", status,
		"ms", float64(took.Microseconds())/1000, "workspace", x.caller.Workspace, "key_id", x.caller.KeyID, "remote", in.RemoteAddr)
}
