package server

import (
	"context"
	"net/http"

	"github.com/paddock/paddock/internal/server/api"
)

func (s *Server) handler(streaming context.Context) (http.Handler, error) {
	mux := http.NewServeMux()
	router := &api.Router{DB: s.db, Keys: api.StoredKeys(s.db), Log: s.log, Stopping: streaming}
	router.Mount(mux, s.routes)
	return mux, nil
}
