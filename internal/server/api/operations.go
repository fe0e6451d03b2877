package api

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/paddock/paddock/internal/server/store"
)

type health struct {
	Status string `json:"status"`
}

// Operations returns the routes that watch the server. They need no key.
func (r *Router) Operations(metrics prometheus.Gatherer) []Route {
	scrape := promhttp.HandlerFor(metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
	return []Route{
		{Method: http.MethodGet, Path: "/health", Summary: "Say whether the server takes work", Role: Anyone, Out: health{}, Handle: r.health},
		{
			Method: http.MethodGet, Path: "/metrics", Summary: "Give metrics to Prometheus", Role: Anyone, Out: Media("text/plain"),
			Handle: func(request *Request) (any, error) {
				return Raw(func(_ context.Context, out http.ResponseWriter) error {
					scrape.ServeHTTP(out, request.HTTP)
					return nil
				}), nil
			},
		},
	}
}

func (r *Router) health(request *Request) (any, error) {
	if r.draining.Load() {
		return nil, errStopping
	} else if r.Ready != nil {
		if err := r.Ready(); err != nil {
			return nil, err
		}
	}
	return health{"ok"}, r.DB.Read(request.Context(), "", func(tx *store.Tx) error {
		_, err := tx.HasKeys()
		return err
	})
}
